// Presses the task form's Search and Check buttons as the user types, without
// leaving the page. The server reads every format; none is parsed here.

import { byId } from './dom.js'

const PAUSE_MS = 300

const form = byId('task-form', HTMLFormElement)
const query = byId('q', HTMLInputElement)
const regions = byId('regions', HTMLElement)
const coverage = byId('coverage', HTMLTextAreaElement)
const file = byId('file', HTMLInputElement)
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

const check = submitter(estimate, (page, sent) => {
  const checked = byId('coverage', HTMLTextAreaElement, page)
  if (sent.file) coverage.value = checked.value
  coverage.ariaInvalid = checked.ariaInvalid
  for (const id of ['coverage-help', 'estimate', 'picture']) adopt(page, id)
  form.dispatchEvent(new Event('checked'))
})

/** @param {number} [pause] */
function checkText(pause) {
  check({ intent: 'check', coverage: coverage.value, sources: sources.value }, pause)
}

/** @param {File | undefined} chosen */
function checkFile(chosen) {
  if (chosen) check({ intent: 'check', coverage: coverage.value, sources: sources.value, file: chosen })
}

/** @param {string} id */
function choose(id) {
  coverage.value = id
  query.value = ''
  search({ intent: 'search' })
  coverage.focus()
  coverage.dispatchEvent(new Event('input'))
}

query.removeAttribute('name') // or Enter in another field would be taken for a search
query.addEventListener('input', () => search({ intent: 'search', q: query.value }, PAUSE_MS))
query.addEventListener('keydown', (event) => {
  if (event.key !== 'Enter') return
  event.preventDefault()
  byId('search', HTMLButtonElement).click()
})
for (const field of [coverage, sources]) field.addEventListener('input', () => checkText(PAUSE_MS))

file.addEventListener('change', () => {
  checkFile(file.files?.[0])
  file.value = '' // its text is in the form now, and may be changed there
})
addEventListener('dragover', (event) => event.dataTransfer?.types.includes('Files') && event.preventDefault())
addEventListener('drop', (event) => {
  if (!event.dataTransfer?.files.length) return
  event.preventDefault()
  checkFile(event.dataTransfer.files[0])
})

form.addEventListener('submit', (event) => {
  const button = /** @type {HTMLButtonElement | null} */ (event.submitter)
  if (button?.id === 'search') search({ intent: 'search', q: query.value })
  else if (button?.id === 'check') checkText()
  else if (button?.name === 'region') choose(button.value)
  else return
  event.preventDefault()
})
