// <area-map> shows the areas of tasks, or one with its data and changes. The server keeps its
// data-* attributes current, and it follows them without moving the view.

import { createMap, fetchJSON, fit } from './basemap.js'
import { ChangeLayer } from './change-layer.js'
import { DataLayer } from './data-layer.js'
import { Loader } from './loader.js'
import { followFragment } from './position.js'

const DOT_PIXELS = 10 // a smaller area gets a dot
const MOST_TAB_STOPS = 20 // with more areas, the table is the way for a keyboard

/** @typedef {GeoJSON.Feature<GeoJSON.Polygon | GeoJSON.MultiPolygon, {name: string}>} Feature */

/** One task on the map. */
class Area {
  shade = ''

  /**
   * @param {Feature} feature
   * @param {string} url of its page, or empty
   */
  constructor(feature, url) {
    this.name = feature.properties.name
    this.url = url
    this.geometry = JSON.stringify(feature.geometry)
    const depth = feature.geometry.type === 'Polygon' ? 1 : 2
    // The area of a single task is the ground that its data is drawn on.
    const options = { className: 'area', interactive: url !== '', pane: url ? 'overlayPane' : 'area' }
    this.outline = L.polygon(L.GeoJSON.coordsToLatLngs(feature.geometry.coordinates, depth), options)
    this.bounds = this.outline.getBounds()
    this.dot = L.circleMarker(this.bounds.getCenter(), { ...options, className: 'area dot', radius: DOT_PIXELS / 2 })
    if (url) [this.outline, this.dot].forEach((layer) => this.link(layer))
  }

  /** @param {L.Path} layer */
  link(layer) {
    layer.bindTooltip(() => Object.assign(document.createElement('span'), { textContent: this.label() }), { sticky: true })
    layer.on('click', () => location.assign(this.url))
    layer.on('keydown', ({ originalEvent }) => originalEvent.key === 'Enter' && location.assign(this.url))
  }

  label() {
    return `${this.name}: ${this.shade}`
  }

  /** @param {L.Map} map */
  pixels(map) {
    return map.project(this.bounds.getNorthWest()).distanceTo(map.project(this.bounds.getSouthEast()))
  }

  /**
   * @param {L.Map} map
   * @param {string} shade empty for a task that is not on show
   * @param {boolean} tabStop
   */
  draw(map, shade, tabStop) {
    const [shown, hidden] = this.pixels(map) < DOT_PIXELS ? [this.dot, this.outline] : [this.outline, this.dot]
    if (!shade) return this.remove()
    if (shade === this.shade && map.hasLayer(shown)) return
    hidden.remove()
    this.shade = shade
    const path = shown.addTo(map).getElement()
    const asLink = this.url ? { role: 'link', 'aria-label': this.label(), tabindex: tabStop ? '0' : '-1' } : {}
    for (const [name, value] of Object.entries({ 'data-shade': shade, ...asLink })) path?.setAttribute(name, value)
  }

  remove() {
    this.outline.remove()
    this.dot.remove()
  }
}

class AreaMap extends HTMLElement {
  static observedAttributes = ['data-source', 'data-shading', 'data-tilejson', 'data-version', 'data-changes']

  /** @type {L.Map | undefined} */
  #map
  /** @type {Map<string, Area>} by task id, the largest first so that none hides another */
  #areas = new Map()
  /** @type {DataLayer | undefined} */
  #data
  /** @type {ChangeLayer | undefined} */
  #changes
  #loader = new Loader(() => (this.#map && this.isConnected ? (this.dataset.source ?? '') : ''), (url) => this.#load(url))
  #fitted = false

  connectedCallback() {
    this.#map ??= this.#create()
    this.attributeChangedCallback()
  }

  attributeChangedCallback() {
    this.#draw()
    void this.#loader.update()
    void this.#data?.show(this.dataset.tilejson ?? '', this.dataset.version ?? '')
    void this.#changes?.show(this.dataset.changes ?? '')
  }

  #create() {
    const map = createMap(this).on('zoomend', () => this.#draw())
    if ('tilejson' in this.dataset) {
      map.options.zoomSnap = 1 // tiles are drawn sharp at whole zooms only
      map.createPane('area')
      this.#fitted = followFragment(map)
      this.#data = new DataLayer(map)
      this.#changes = new ChangeLayer(map)
    }
    return map
  }

  /** @param {string} url */
  async #load(url) {
    const collection = /** @type {{features: Feature[]} | undefined} */ (await fetchJSON(url))
    if (!collection || !this.#map) return false
    this.#replace(this.#map, collection.features)
    return true
  }

  /**
   * An area that is unchanged stays as it is, with its focus and its tooltip.
   * @param {L.Map} map
   * @param {Feature[]} features
   */
  #replace(map, features) {
    const old = this.#areas
    /** @type {[string, Area][]} */
    const areas = features.map((feature) => {
      const id = String(feature.id)
      const url = 'links' in this.dataset ? `${this.dataset.base}/tasks/${id}` : ''
      const known = old.get(id)
      return [id, known?.url === url && known.geometry === JSON.stringify(feature.geometry) ? known : new Area(feature, url)]
    })
    this.#areas = new Map(areas.sort(([, a], [, b]) => b.pixels(map) - a.pixels(map)))
    old.forEach((area, id) => this.#areas.get(id) === area || area.remove())
    if (!this.#fitted && areas.length > 0) this.#fit(map)
    this.#draw()
    if (areas.some(([id, area]) => old.size > 0 && old.get(id) !== area)) {
      this.#areas.forEach((area) => [area.outline, area.dot].forEach((layer) => map.hasLayer(layer) && layer.bringToFront()))
    }
  }

  /** @param {L.Map} map */
  #fit(map) {
    const bounds = L.latLngBounds([])
    this.#shades().forEach((_, id) => bounds.extend(this.#areas.get(id)?.bounds ?? bounds))
    fit(map, bounds)
    this.#fitted = bounds.isValid()
  }

  #draw() {
    const map = this.#map
    const shades = this.#shades()
    if (map) this.#areas.forEach((area, id) => area.draw(map, shades.get(id) ?? '', shades.size <= MOST_TAB_STOPS))
  }

  /** Reads "ready,1,4 failing,2" into a shade for each id. */
  #shades() {
    return new Map((this.dataset.shading ?? '').split(' ').flatMap((group) => {
      const [shade, ...ids] = group.split(',')
      return ids.map((id) => [id, shade])
    }))
  }
}

customElements.define('area-map', AreaMap)
