// Previews the task form as the user types, and presses its Search and Check buttons
// without leaving the page. The server reads every format; none is parsed here.
// Only a button may reach the geocoder, so typing sends the intent "preview".

import { byId } from './dom.js'

const PAUSE_MS = 300

const form = byId('task-form', HTMLFormElement)
const query = byId('q', HTMLInputElement)
const regions = byId('regions', HTMLElement)
const coverage = byId('coverage', HTMLTextAreaElement)
const file = byId('file', HTMLInputElement)
const simplified = byId('simplified', HTMLInputElement)
const margin = byId('margin', HTMLInputElement)
const sources = byId('sources', HTMLInputElement)
const estimate = byId('estimate', HTMLElement)

/**
 * Returns a function that submits some fields. A new call cancels the one before.
 * @param {HTMLElement} output is marked busy meanwhile, and shows a failure
 * @param {(page: Document, sent: Record<string, string | File>) => void} show
 * @returns {(fields: Record<string, string | File>, pause?: number) => void}
 */
function submitter(output, show) {
  let latest = new AbortController()
  return async (fields, pause = 0) => {
    latest.abort()
    const { signal } = (latest = new AbortController())
    output.ariaBusy = 'true'
    await new Promise((resolve) => setTimeout(resolve, pause))
    try {
      show(await submit(fields, signal), fields)
    } catch (error) {
      if (signal.aborted) return
      const textContent = `This could not be checked: ${error instanceof Error ? error.message : error}`
      output.replaceChildren(Object.assign(document.createElement('p'), { className: 'bad', textContent }))
    }
    output.ariaBusy = 'false'
  }
}

/**
 * @param {Record<string, string | File>} fields
 * @param {AbortSignal} signal
 * @returns {Promise<Document>}
 */
async function submit(fields, signal) {
  const body = new FormData()
  for (const [name, value] of Object.entries(fields)) body.set(name, value)
  const reply = await fetch(form.action, { method: 'POST', body, signal })
  if (reply.status === 401) throw new Error('you are signed out. Send the form to sign in; what you typed is kept.')
  if (!reply.ok) throw new Error((await reply.json()).message)
  return new DOMParser().parseFromString(await reply.text(), 'text/html')
}

/**
 * Gives an element the attributes and content that it has on another page.
 * @param {Document} page
 * @param {string} id
 */
function adopt(page, id) {
  const [ours, theirs] = [document.getElementById(id), page.getElementById(id)]
  if (!ours || !theirs) return
  for (const name of ours.getAttributeNames()) if (!theirs.hasAttribute(name)) ours.removeAttribute(name)
  for (const { name, value } of theirs.attributes) ours.setAttribute(name, value)
  ours.replaceChildren(...theirs.childNodes)
}

const search = submitter(regions, (page) => adopt(page, 'regions'))

const sendCheck = submitter(estimate, (page, sent) => {
  const checked = byId('coverage', HTMLTextAreaElement, page)
  // A file that was read is an outline in the text now. One that was refused stays, so that Save refuses it too.
  if (sent.file && checked.value) {
    coverage.value = checked.value
    simplified.value = byId('simplified', HTMLInputElement, page).value
    file.value = ''
    sessionStorage.setItem(simplified.id, simplified.value)
  }
  for (const field of [coverage, margin]) field.ariaInvalid = byId(field.id, HTMLElement, page).ariaInvalid
  for (const id of ['coverage-help', 'margin-help', 'estimate', 'picture']) adopt(page, id)
  form.dispatchEvent(new Event('checked'))
})

/**
 * Checks what Save would send: the file if one is chosen, and else the text.
 * @param {'check' | 'preview'} intent
 */
function check(intent) {
  const chosen = file.files?.[0]
  /** @type {Record<string, string | File>} */
  const area = chosen ? { file: chosen } : { coverage: coverage.value, simplified: simplified.value }
  sendCheck({ intent, ...area, margin: margin.value, sources: sources.value }, intent === 'preview' ? PAUSE_MS : 0)
}

/** Save refuses a search that is left open, so giving the area in any way ends it. */
function endSearch() {
  if (!query.value) return
  query.value = ''
  search({ intent: 'preview' })
}

function checkFile() {
  endSearch()
  check('check')
}

/** After Back, the browser fills in the fields again, but for the hidden ones, under an estimate and a map that know nothing of it. */
function checkRestored() {
  if (coverage.value !== coverage.defaultValue) simplified.value = sessionStorage.getItem(simplified.id) ?? '' // it counts only for its own outline
  if (file.value || [coverage, margin, sources].some((field) => field.value !== field.defaultValue)) check('preview')
}

/** @param {string} picked a region's id, or a place's relation or box */
function choose(picked) {
  coverage.value = picked
  file.value = ''
  endSearch()
  coverage.focus()
  check('check')
}

addEventListener('pageshow', () => setTimeout(checkRestored))
query.addEventListener('input', () => search({ intent: 'preview', q: query.value }, PAUSE_MS))
query.addEventListener('keydown', (event) => {
  if (event.key !== 'Enter') return
  event.preventDefault()
  byId('search', HTMLButtonElement).click()
})
coverage.addEventListener('input', () => {
  file.value = ''
  endSearch()
})
for (const field of [coverage, margin, sources]) field.addEventListener('input', () => check('preview'))

file.addEventListener('change', checkFile)
addEventListener('dragover', (event) => event.dataTransfer?.types.includes('Files') && event.preventDefault())
addEventListener('drop', (event) => {
  if (!event.dataTransfer?.files.length) return
  event.preventDefault()
  const first = new DataTransfer()
  first.items.add(event.dataTransfer.files[0])
  file.files = first.files
  checkFile()
})

form.addEventListener('submit', (event) => {
  const button = /** @type {HTMLButtonElement | null} */ (event.submitter)
  if (button?.id === 'search') search({ intent: 'search', q: query.value })
  else if (button?.id === 'check') check('check')
  else if (button?.name === 'region') choose(button.value)
  else return
  event.preventDefault()
})
