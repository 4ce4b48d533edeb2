// The task form's map. The form's text is the area: the map shows what the
// server made of that text, and drawing rewrites it.

import { createMap, fit } from './basemap.js'
import { byId } from './dom.js'

const MOST_HANDLES = 300 // an outline with more corners is too slow and dense to edit by hand
const STYLE = { className: 'area shade-building' }
const MARGIN_OPTIONS = { style: { className: 'area margin shade-building' }, interactive: false, pmIgnore: true }
const HINTS = {
  none: 'Or drop a file anywhere on this page.',
  Polygon: 'Click each corner, then the first again. Esc cancels.',
  Rectangle: 'Click two opposite corners. Esc cancels.',
  editable: 'Drag a corner to move it.',
  fixed: 'This outline is too detailed to edit here.',
  unfinished: 'Nothing is saved yet. Finish the drawing, or press its button again to cancel it.'
}

// A corner cannot be moved by keyboard; the text can.
L.Marker.mergeOptions({ keyboard: false })

const form = byId('task-form', HTMLFormElement)
const hint = byId('hint', HTMLElement)
const coverage = byId('coverage', HTMLTextAreaElement)
const tools = byId('tools', HTMLElement)
const buttons = [...tools.querySelectorAll('button')]
tools.hidden = false
const map = createMap(byId('editor', HTMLElement))

/** @type {L.Polygon | undefined} */
let shape
/** @type {string | undefined} the text that was last written from the shape */
let written
/** @type {L.GeoJSON | undefined} the area with its margin, which cannot be edited */
let widened
/** Whether a drawing has a corner, and is not yet in the text. */
let unfinished = false

/** @param {L.Polygon | undefined} next */
function setShape(next) {
  shape?.remove()
  shape = next?.addTo(map).on('pm:edit', write)
  if (shape && shape.getLatLngs().flat(2).length <= MOST_HANDLES) {
    shape.pm.enable({ snappable: false, removeLayerBelowMinVertexCount: false })
  }
  showMode()
}

/** @param {'Polygon' | 'Rectangle'} [drawing] */
function showMode(drawing) {
  for (const button of buttons) button.ariaPressed = String(button.value === drawing)
  const resting = shape?.pm.enabled() ? 'editable' : 'fixed'
  hint.className = ''
  hint.textContent = HINTS[drawing ?? (shape ? resting : 'none')]
}

/** Shows the area that the server last read, unless it was drawn here. */
function read() {
  const { dataset } = byId('estimate', HTMLElement)
  widened?.remove()
  widened = dataset.widened ? L.geoJSON(JSON.parse(dataset.widened), MARGIN_OPTIONS).addTo(map) : undefined
  if (coverage.value === written) return
  written = undefined
  setShape(dataset.shape ? toLayer(JSON.parse(dataset.shape)) : undefined)
  if (shape) fit(map, (widened ?? shape).getBounds())
}

/**
 * @param {GeoJSON.Polygon | GeoJSON.MultiPolygon} geometry
 * @returns {L.Polygon}
 */
function toLayer({ type, coordinates }) {
  const polygon = L.polygon(L.GeoJSON.coordsToLatLngs(coordinates, type === 'Polygon' ? 1 : 2), STYLE)
  const isBox = /^[-+\d.,;\s]+$/.test(coverage.value)
  return isBox ? L.rectangle(polygon.getBounds(), STYLE) : polygon
}

function write() {
  if (!shape) return
  coverage.value = written = toText(shape)
  coverage.dispatchEvent(new Event('input'))
}

/**
 * Writes a box or WKT, moved back onto the world if it was drawn on a copy beside it.
 * @param {L.Polygon} layer
 * @returns {string}
 */
function toText(layer) {
  const bounds = layer.getBounds()
  const shift = 360 * Math.round(bounds.getCenter().lng / 360)
  /** @type {(lon: number, lat: number) => number[]} */
  const position = (lon, lat) => [lon - shift, lat].map((degrees) => Number(degrees.toFixed(7)))
  if (layer instanceof L.Rectangle) {
    return [position(bounds.getWest(), bounds.getSouth()), position(bounds.getEast(), bounds.getNorth())].join()
  }
  /** @typedef {GeoJSON.Position | Nested[]} Nested */
  /** @type {(item: Nested) => string} */
  const wkt = (item) => (typeof item[0] === 'number' ? position(item[0], Number(item[1])).join(' ') : `(${/** @type {Nested[]} */ (item).map(wkt).join(', ')})`)
  const { type, coordinates } = layer.toGeoJSON(false).geometry
  return type.toUpperCase() + wkt(coordinates)
}

/** @param {HTMLButtonElement} button */
function toggle(button) {
  const wasOn = button.ariaPressed === 'true'
  map.pm.disableDraw()
  if (wasOn) return
  const tool = /** @type {'Polygon' | 'Rectangle'} */ (button.value)
  shape?.pm.disable()
  map.pm.enableDraw(tool, { snappable: false, tooltips: false, pathOptions: STYLE, templineStyle: STYLE, hintlineStyle: { ...STYLE, dashArray: '4 4' } })
  showMode(tool)
}

/**
 * Save would send the area as it was before the drawing began.
 * @param {SubmitEvent} event
 */
function refuseUnfinished(event) {
  if (!unfinished || event.submitter?.hasAttribute('name')) return // only Save has no name
  event.preventDefault()
  hint.className = 'bad'
  hint.textContent = HINTS.unfinished
  tools.scrollIntoView({ block: 'nearest' })
}

for (const button of buttons) button.addEventListener('click', () => toggle(button))
addEventListener('keydown', (event) => event.key === 'Escape' && map.pm.disableDraw())
map.on('click', () => (unfinished = map.pm.globalDrawModeEnabled()))
map.on('pm:drawend', () => {
  unfinished = false
  setShape(shape?.off('pm:edit', write))
})
map.on('pm:create', ({ layer }) => {
  setShape(/** @type {L.Polygon} */ (layer))
  write()
})
form.addEventListener('submit', refuseUnfinished)
form.addEventListener('checked', read)
read()
