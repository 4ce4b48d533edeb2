// Keeps a map's position in the address, as #map=zoom/latitude/longitude, so that a link shares it.

const POSITION = /^#map=(\d+)\/(-?[\d.]+)\/(-?[\d.]+)$/

/**
 * @param {L.Map} map
 * @returns {boolean} whether the address has a position
 */
function read(map) {
  const [zoom, lat, lon] = (POSITION.exec(location.hash) ?? []).slice(1).map(Number)
  const found = Number.isFinite(zoom + lat + lon)
  if (found) map.setView([lat, lon], zoom, { animate: false })
  return found
}

/** @param {L.Map} map */
function write(map) {
  const { lat, lng } = map.getCenter()
  history.replaceState(history.state, '', `#map=${map.getZoom()}/${lat.toFixed(5)}/${lng.toFixed(5)}`)
}

/**
 * @param {L.Map} map
 * @returns {boolean} whether the address has placed the map
 */
export function followFragment(map) {
  const container = map.getContainer()
  // Until the user has touched the map, the address stays as it was.
  const follow = () => map.off('moveend', save).on('moveend', save)
  const save = () => write(map)
  for (const type of ['pointerdown', 'wheel', 'keydown']) container.addEventListener(type, follow, { passive: true })
  addEventListener('hashchange', () => read(map) && container.scrollIntoView({ block: 'nearest' }))
  document.addEventListener('click', ({ target }) => {
    const link = target instanceof Element && target.closest('a.chip')
    if (link instanceof HTMLAnchorElement && POSITION.test(location.hash)) link.hash = location.hash
  })
  return read(map)
}
