// What a map shows of an object that was clicked. Tags are users' text, so none becomes HTML.

/** @typedef {Record<string, string>} Tags */

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} name
 * @param {Partial<HTMLElementTagNameMap[K]>} properties
 * @param {(Node | string)[]} children
 */
function element(name, properties, ...children) {
  const made = Object.assign(document.createElement(name), properties)
  made.append(...children)
  return made
}

/**
 * @param {string} title
 * @param {{osm_type: string, osm_id: number}} object
 * @param {string[]} headings
 * @param {string[][]} rows a key and its values
 * @returns {HTMLElement}
 */
export function describe(title, { osm_type: type, osm_id: id }, headings, rows) {
  const link = element('a', { href: `https://www.openstreetmap.org/${type}/${id}` }, `${type} ${id}`)
  const head = element('tr', {}, ...headings.map((text) => element('th', {}, text)))
  const body = rows.map(([key, ...values]) => element('tr', {}, element('th', { scope: 'row' }, key), ...values.map((text) => element('td', {}, text))))
  const table = element('table', { className: 'tags' }, element('thead', {}, head), element('tbody', {}, ...body))
  return element('div', { className: 'object', tabIndex: 0 }, element('b', {}, title), ' ', link, rows.length > 0 ? table : '')
}

/**
 * Adds a place for a short message to a map.
 * @param {L.Map} map
 * @returns {HTMLElement}
 */
export function addStatus(map) {
  const status = element('p', { className: 'map-status', role: 'status' })
  const control = new L.Control({ position: 'topright' })
  control.onAdd = () => status
  control.addTo(map)
  return status
}
