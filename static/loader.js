const RETRY_MS = 3000

/** Loads one thing at a time, and then whichever is wanted by then. It tries again after a failure. */
export class Loader {
  #loaded = ''
  #loading = false
  #wanted
  #load

  /**
   * @param {() => string} wanted gives the key of what should be on show; empty for nothing
   * @param {(key: string) => Promise<boolean>} load reports whether it succeeded
   */
  constructor(wanted, load) {
    this.#wanted = wanted
    this.#load = load
  }

  /** Call it whenever what is wanted may have changed. */
  async update() {
    const key = this.#wanted()
    if (!key || this.#loading || key === this.#loaded) return
    this.#loading = true
    if (await this.#load(key)) {
      this.#loaded = key
    } else {
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS))
    }
    this.#loading = false
    await this.update()
  }
}
