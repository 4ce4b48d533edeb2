// The ground that areas are drawn on: tiles, or the outlines of countries.

const CREDIT = '© <a href="https://www.openstreetmap.org/copyright">OpenStreetMap</a> contributors'
const CLOSEST_FIT = 16

/**
 * Longitudes run from -360 to 360, so that an area across the antimeridian is one piece.
 * @param {HTMLElement} element with data-base and data-tiles
 * @returns {L.Map}
 */
export function createMap(element) {
  const map = L.map(element, { center: [25, 10], zoom: 2, maxZoom: 19, zoomSnap: 0.5, trackResize: false, maxBounds: [[-90, -360], [90, 360]] })
  map.attributionControl.setPrefix(false).addAttribution(CREDIT)
  new ResizeObserver(() => map.invalidateSize()).observe(element)
  const showCountries = () => void addCountries(map, element.dataset.base ?? '')
  if (element.dataset.tiles) {
    L.tileLayer(element.dataset.tiles, { maxZoom: 19 }).once('tileerror', showCountries).addTo(map)
  } else {
    showCountries()
  }
  return map
}

/**
 * @param {L.Map} map
 * @param {L.LatLngBounds} bounds
 */
export function fit(map, bounds) {
  if (bounds.isValid()) map.fitBounds(bounds, { padding: [32, 32], maxZoom: CLOSEST_FIT, animate: false })
}

/**
 * Fetches JSON, or gives undefined while the server is away.
 * @param {string} url
 * @returns {Promise<unknown>}
 */
export function fetchJSON(url) {
  return fetch(url).then((reply) => (reply.ok ? reply.json() : undefined)).catch(() => undefined)
}

/**
 * The countries go beneath the tiles, so they show only where a tile is missing.
 * @param {L.Map} map
 * @param {string} base
 */
async function addCountries(map, base) {
  const world = /** @type {import('topojson-specification').Topology | undefined} */ (await fetchJSON(`${base}/static/lib/countries-50m.json`))
  if (!world || !map.getPane('mapPane')) return
  const { features } = /** @type {GeoJSON.FeatureCollection<GeoJSON.Polygon | GeoJSON.MultiPolygon>} */ (topojson.feature(world, world.objects.countries))
  const rings = features.flatMap(({ geometry }) => (geometry.type === 'Polygon' ? geometry.coordinates : geometry.coordinates.flat())).map(flatten)
  const beyond = rings.map((ring) => ring.map(({ lat, lng }) => L.latLng(lat, lng - 360 * Math.sign(ring[0].lng))))
  map.createPane('countries')
  L.polygon([...rings, ...beyond], { pane: 'countries', className: 'countries', interactive: false, fillRule: 'nonzero', pmIgnore: true, snapIgnore: true }).addTo(map)
  map.attributionControl.addAttribution('Natural Earth')
}

/**
 * The atlas is drawn on a sphere, where Chukotka and Fiji step across the
 * antimeridian and Antarctica's coast goes all the way round.
 * @param {GeoJSON.Position[]} ring
 * @returns {L.LatLng[]}
 */
function flatten(ring) {
  let last = ring[0][0]
  const points = ring.map(([lon, lat]) => L.latLng(lat, (last = lon + 360 * Math.round((last - lon) / 360))))
  return Math.abs(last - ring[0][0]) < 180 ? points : [...points, L.latLng(-90, last), L.latLng(-90, ring[0][0])]
}
