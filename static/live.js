// Keeps a page up to date over a websocket, and adds copy buttons. The server
// sends the whole page whenever it has changed, and morph touches only what differs.

const SILENCE_MS = 25_000
const LONGEST_WAIT_MS = 2000
const SIGNED_OUT = 1008 // the socket's close code

/**
 * @param {Node} node
 * @returns {string} what a node must share with the one that it replaces
 */
function keyOf(node) {
  return node instanceof Element ? `${node.nodeName}#${node.id}` : node.nodeName
}

/**
 * Makes a node like another, but for what the user or another script is working on.
 * @param {Node} old
 * @param {Node} fresh
 */
function morph(old, fresh) {
  if (!(old instanceof Element && fresh instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue
  } else if (old.matches('[data-keep], input, select, textarea, script')) {
    copyAttributes(old, fresh, (name) => name.startsWith('data-'))
  } else if (!old.isEqualNode(fresh)) {
    copyAttributes(old, fresh, (name) => name !== 'open' && (name !== 'tabindex' || old !== document.activeElement))
    morphChildren(old, fresh)
  }
}

/**
 * @param {Element} old
 * @param {Element} fresh
 * @param {(name: string) => boolean} wanted
 */
function copyAttributes(old, fresh, wanted) {
  for (const { name, value } of fresh.attributes) {
    if (wanted(name) && old.getAttribute(name) !== value) old.setAttribute(name, value)
  }
  if (old.hasAttribute('data-keep')) return
  for (const name of old.getAttributeNames()) {
    if (wanted(name) && !fresh.hasAttribute(name)) old.removeAttribute(name)
  }
}

/**
 * @param {Element} old
 * @param {Element} fresh
 */
function morphChildren(old, fresh) {
  const spare = Map.groupBy(old.childNodes, keyOf)
  const children = [...fresh.childNodes].map((child) => {
    const match = spare.get(keyOf(child))?.shift()
    if (match) morph(match, child)
    return match ?? adopt(child)
  })
  for (const unused of [...spare.values()].flat()) unused.remove()
  // Moving a node takes the focus from it, so the others move around that one.
  let next = old.firstChild
  for (const child of children) {
    if (child === next || child.contains(document.activeElement)) next = child.nextSibling
    else old.insertBefore(child, next)
  }
}

/**
 * A parsed script never runs, so one that is new to the page is made afresh.
 * @param {ChildNode} node
 * @returns {ChildNode}
 */
function adopt(node) {
  if (node instanceof HTMLScriptElement) {
    const script = document.createElement('script')
    copyAttributes(script, node, () => true)
    return script
  }
  if (node instanceof Element) {
    for (const script of node.querySelectorAll('script')) script.replaceWith(adopt(script))
  }
  return node
}

/**
 * Lists where the focus may go if its element goes, best first: a link in a nearby
 * row, or what held the element. Never a button, which Enter would then press.
 * @param {Element} focused
 * @returns {(Element | null)[]}
 */
function fallbacksOf(focused) {
  const row = focused.closest('tr, li')
  const rows = [...(row?.parentElement?.children ?? [])]
  const at = row ? rows.indexOf(row) : 0
  const fallbacks = [...rows.slice(at), ...rows.slice(0, at).reverse()].map((each) => /** @type {Element | null} */ (each.querySelector('a[href]')))
  for (let holder = focused.parentElement; holder; holder = holder.parentElement) fallbacks.push(holder)
  return fallbacks
}

/** @param {string} html */
function show(html) {
  const page = new DOMParser().parseFromString(html, 'text/html')
  const [old, fresh] = [document, page].map((each) => each.getElementById('page'))
  const focused = document.activeElement ?? document.body
  const fallbacks = fallbacksOf(focused)
  if (old && fresh) morph(old, fresh)
  const next = focused.isConnected ? undefined : fallbacks.find((each) => each?.isConnected)
  if (next instanceof HTMLElement) {
    if (next.tabIndex < 0) next.tabIndex = -1
    next.focus({ preventScroll: true })
  }
  if (document.title !== page.title) document.title = page.title
}

let hasBeenLive = false

/**
 * Loads the page again, as a guest sees it. If the page was let in and its socket
 * never was, that could go on for ever, so the user is asked instead.
 * @param {HTMLElement} indicator
 */
function showSignedOut(indicator) {
  if (hasBeenLive) return location.reload()
  indicator.dataset.state = 'lost'
  indicator.replaceChildren('Not live: ', Object.assign(document.createElement('a'), { href: indicator.dataset.signIn, textContent: 'sign in' }))
}

/**
 * @param {HTMLElement} indicator
 * @param {number} wait before the next attempt, should this one fail
 */
function connect(indicator, wait) {
  const url = new URL(indicator.dataset.socket ?? '', location.href)
  url.protocol = url.protocol.replace('http', 'ws')
  const token = new URLSearchParams(location.search).get('apikey') // the page was opened with it, and has no session
  if (token) url.searchParams.set('apikey', token)
  const socket = new WebSocket(url)

  /** @type {(state: string, text: string) => void} */
  const say = (state, text) => {
    if (indicator.dataset.state === state) return
    indicator.dataset.state = state
    indicator.textContent = text
  }
  const lose = () => {
    clearTimeout(silence)
    socket.onclose = socket.onmessage = null
    socket.close()
    say('lost', 'Not live: reconnecting…')
    setTimeout(() => connect(indicator, Math.min(2 * wait, LONGEST_WAIT_MS)), wait * (0.5 + Math.random() / 2))
  }
  let silence = setTimeout(lose, SILENCE_MS)

  socket.onclose = ({ code }) => {
    if (code !== SIGNED_OUT) return lose()
    clearTimeout(silence)
    showSignedOut(indicator)
  }
  socket.onmessage = ({ data }) => {
    clearTimeout(silence)
    silence = setTimeout(lose, SILENCE_MS)
    wait = 250
    hasBeenLive = true
    say('live', 'Live')
    if (data) show(data)
  }
}

/** @param {HTMLElement} button that follows the text to copy */
async function copy(button) {
  const text = button.previousElementSibling
  if (!text) return
  // Only a secure page may use the clipboard. On any other, the selection does.
  getSelection()?.selectAllChildren(text)
  await navigator.clipboard?.writeText(text.textContent ?? '')
  button.textContent = navigator.clipboard ? 'Copied' : 'Selected'
  setTimeout(() => (button.textContent = 'Copy'), 1500)
}

document.documentElement.classList.add('scripted')
document.addEventListener('click', ({ target }) => {
  if (target instanceof HTMLElement && target.matches('button.copy')) void copy(target)
})

const indicator = document.getElementById('connection')
if (indicator) connect(indicator, 250)

// By the second click of a double click, the page may show another button in the same place.
document.addEventListener('click', (event) => {
  if (event.detail > 1 && event.target instanceof Element && event.target.matches('form[id^="/"] > button')) event.preventDefault()
})
