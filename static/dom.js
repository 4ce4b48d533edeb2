/**
 * Finds an element that the page is known to have.
 * @template {Element} T
 * @param {string} id
 * @param {new () => T} type
 * @param {Document} [page]
 * @returns {T}
 */
export function byId(id, type, page = document) {
  const element = page.getElementById(id)
  if (!(element instanceof type)) throw new Error(`the page has no #${id}`)
  return element
}
