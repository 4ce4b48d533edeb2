// A task's own data on a map, drawn from its vector tiles.

import { fetchJSON } from './basemap.js'
import { style } from './data-style.js'
import { Loader } from './loader.js'
import { addStatus, describe } from './popup.js'

const PATIENCE_MS = 500 // before the map says that it is being prepared
const REACH_PIXELS = 6 // of a click

/** @typedef {import('protomaps-leaflet').PickedFeature} Picked */
/** @typedef {L.GridLayer & {queryTileFeaturesDebug(lng: number, lat: number, reach: number): Map<string, Picked[]>}} TileLayer */

const dark = matchMedia('(prefers-color-scheme: dark)')

export class DataLayer {
  /** @type {TileLayer | undefined} the one on show */
  #shown
  /** @type {TileLayer | undefined} a newer one, which replaces it once it is drawn */
  #next
  #url = ''
  #version = ''
  #loader = new Loader(() => this.#url && `${this.#url} ${this.#version} ${dark.matches}`, () => this.#load(this.#url))
  #map
  #status

  /** @param {L.Map} map */
  constructor(map) {
    this.#map = map
    this.#status = addStatus(map)
    map.createPane('data')
    map.on('click', ({ latlng }) => this.#pick(latlng))
    // Enter stands for a click in the middle.
    map.on('keydown', ({ originalEvent: { key, target } }) => key === 'Enter' && target === map.getContainer() && this.#pick(map.getCenter()))
    dark.addEventListener('change', () => void this.#loader.update())
  }

  /**
   * @param {string} url of the TileJSON; empty while there is no data
   * @param {string} version
   */
  async show(url, version) {
    this.#url = url
    this.#version = version
    await this.#loader.update()
  }

  /**
   * The TileJSON comes only once tiles can be made, so no request for one waits long.
   * @param {string} url
   */
  async #load(url) {
    const slow = setTimeout(() => (this.#status.textContent ||= 'Preparing the map…'), PATIENCE_MS)
    const tiles = /** @type {{maxzoom: number} | undefined} */ (await fetchJSON(url))
    clearTimeout(slow)
    this.#status.textContent = tiles ? '' : 'The map’s data could not be loaded. Trying again…'
    if (!tiles) return false
    this.#replace(url.replace(/\.json$/, '/{z}/{x}/{y}.mvt'), tiles.maxzoom)
    return true
  }

  /**
   * @param {string} url
   * @param {number} maxDataZoom
   */
  #replace(url, maxDataZoom) {
    const options = { url, maxDataZoom, pane: 'data', attribution: '', ...style(dark.matches) }
    const layer = /** @type {TileLayer} */ (/** @type {unknown} */ (protomapsL.leafletLayer(options)))
    this.#next?.remove()
    this.#next = layer.addTo(this.#map).once('load', () => {
      const [old, fadeMs] = [this.#shown, 250]
      setTimeout(() => old?.remove(), fadeMs)
      this.#shown = layer
      this.#next = undefined
    })
  }

  /** @param {L.LatLng} at */
  #pick(at) {
    const { lng, lat } = at.wrap()
    const found = [...(this.#shown?.queryTileFeaturesDebug(lng, lat, REACH_PIXELS).values() ?? [])].flat()
    const props = found.sort((a, b) => rank(a) - rank(b))[0]?.feature.props
    if (!props) return
    const { osm_type: type, osm_id: id, other_tags: others, ...columns } = props
    const tags = { ...JSON.parse(String(others ?? '{}')), ...columns }
    const content = describe(tags.name ?? '', { osm_type: String(type), osm_id: Number(id) }, ['Tag', 'Value'], Object.entries(tags).sort())
    this.#map.openPopup(content, at)
  }
}

/**
 * A click means a point before a line, and a small area before the large one around it.
 * @param {Picked} picked
 */
function rank({ layerName, feature: { geomType, bbox } }) {
  const size = (bbox.maxX - bbox.minX) * (bbox.maxY - bbox.minY)
  return layerName === 'boundaries' ? Infinity : geomType < 3 ? geomType : 3 + size
}
