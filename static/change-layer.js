// The changes of a task on a map. It asks only for those in view, and again when the view moves.

import { fetchJSON } from './basemap.js'
import { Loader } from './loader.js'
import { addStatus, describe } from './popup.js'

const MOST_SHOWN = 2000
const DOT_PIXELS = 7 // a smaller shape gets a dot
const WIDE_PIXELS = 300 // a larger shape takes clicks only on its edge, and leaves the rest to what lies in it

const TONES = { created: 'created', entered: 'created', modified: 'modified', deleted: 'deleted', left: 'deleted' }

/** @typedef {import('./popup.js').Tags} Tags */
/** @typedef {{osm_type: string, osm_id: number, action: keyof typeof TONES, tags: Tags | null, oldTags: Tags | null, oldGeometry: GeoJSON.Geometry | null}} Properties */
/** @typedef {GeoJSON.Feature<GeoJSON.Geometry | null, Properties>} Change */

export class ChangeLayer {
  #shapes = L.layerGroup()
  #url = ''
  #loader = new Loader(() => this.#url && `${this.#url}&limit=${MOST_SHOWN}&bbox=${this.#box()}`, (url) => this.#load(url))
  #map
  #status
  /** @type {Promise<unknown>} A shape that is replaced while the button is down on it gets no click. */
  #released = Promise.resolve()

  /** @param {L.Map} map */
  constructor(map) {
    this.#map = map
    this.#status = addStatus(map)
    this.#shapes.addTo(map)
    map.on('moveend', () => void this.#loader.update())
    map.getContainer().addEventListener('pointerdown', ({ button }) => button === 0 && (this.#released = afterRelease()))
  }

  /** @param {string} url of the list; empty for none */
  async show(url) {
    this.#url = url
    await this.#loader.update()
  }

  /** @param {string} url of the changes in view */
  async #load(url) {
    const list = /** @type {{features: Change[], numberMatched: number} | undefined} */ (await fetchJSON(url))
    if (!list) {
      this.#status.textContent = 'The changes could not be loaded. Trying again…'
      return false
    }
    const [shown, all] = [list.features.length, list.numberMatched].map((n) => n.toLocaleString('en'))
    this.#status.textContent = shown === all ? '' : `Showing ${shown} of the ${all} changes here. Zoom in for the rest.`
    await this.#released
    this.#draw(list.features)
    return true
  }

  /** A view across the antimeridian takes in all longitudes. */
  #box() {
    const view = this.#map.getBounds().pad(0.1)
    const wraps = view.getWest() < -180 || view.getEast() > 180
    return wraps ? [-180, view.getSouth(), 180, view.getNorth()].join() : view.toBBoxString()
  }

  /**
   * Large shapes go beneath small ones, so that each can be clicked.
   * @param {Change[]} changes
   */
  #draw(changes) {
    const shapes = changes.flatMap(({ geometry, properties }) => {
      const moved = properties.action === 'modified' && JSON.stringify(geometry) !== JSON.stringify(properties.oldGeometry)
      return [...this.#shape(moved ? properties.oldGeometry : null, 'former', properties), ...this.#shape(geometry, TONES[properties.action], properties)]
    })
    this.#shapes.clearLayers()
    for (const { layer } of shapes.sort((a, b) => b.pixels - a.pixels)) this.#shapes.addLayer(layer)
  }

  /**
   * @param {GeoJSON.Geometry | null} geometry
   * @param {string} tone
   * @param {Properties} properties
   * @returns {{layer: L.Layer, pixels: number}[]}
   */
  #shape(geometry, tone, properties) {
    if (!geometry) return []
    const bounds = L.geoJSON(geometry).getBounds()
    const pixels = this.#map.project(bounds.getNorthWest()).distanceTo(this.#map.project(bounds.getSouthEast()))
    const size = pixels < DOT_PIXELS ? 'dot' : pixels > WIDE_PIXELS ? 'wide' : ''
    const options = { className: `change ${tone} ${size}`.trim(), bubblingMouseEvents: false }
    const layer = size === 'dot' ? L.circleMarker(bounds.getCenter(), { ...options, radius: DOT_PIXELS / 2 }) : L.geoJSON(geometry, { style: options })
    // The popup is the map's, so that it stays when the shapes are drawn again.
    layer.on('click', (event) => this.#map.openPopup(describeChange(properties), event.latlng))
    return [{ layer, pixels }]
  }
}

/** Resolves once the pointer is up, and its click has been handled. */
function afterRelease() {
  const done = new AbortController()
  return new Promise((resolve) => {
    for (const type of ['pointerup', 'pointercancel']) addEventListener(type, () => setTimeout(resolve), { signal: done.signal })
  }).finally(() => done.abort())
}

/** @param {Properties} properties */
function describeChange(properties) {
  const [before, after] = [properties.oldTags, properties.tags].map((tags) => new Map(Object.entries(tags ?? {})))
  const keys = [...new Set([...before.keys(), ...after.keys()])].filter((key) => before.get(key) !== after.get(key)).sort()
  const action = properties.action === 'modified' ? 'changed' : properties.action
  const title = [after.get('name') ?? before.get('name'), action].filter(Boolean).join(', ')
  return describe(title, properties, ['Tag', 'Before', 'After'], keys.map((key) => [key, before.get(key) ?? '', after.get(key) ?? '']))
}
