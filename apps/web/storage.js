// JSON in the browser's storage, which may be full or forbidden. The page works without it.

import { hostApp } from "./host_app.js";

// Servers behind one proxy share an origin, and must not share a key.
const PREFIX = `tovrin:${new URL(".", location.href).pathname}:`;

class Store {
  /** @param {() => Storage} area Merely reading `localStorage` throws where it is forbidden. */
  constructor(area) {
    this.area = () => hostApp ?? area();
  }

  /**
   * @param {string} name
   * @returns {any} null if it is missing or damaged.
   */
  read(name) {
    try {
      return JSON.parse(this.area().getItem(PREFIX + name) ?? "null");
    } catch {
      return null;
    }
  }

  /**
   * @param {string} name
   * @param {unknown} value null removes it.
   * @returns {boolean} Whether it worked.
   */
  write(name, value) {
    try {
      if (value === null) this.area().removeItem(PREFIX + name);
      else this.area().setItem(PREFIX + name, JSON.stringify(value));
      return true;
    } catch {
      return false;
    }
  }

  names() {
    try {
      /** @type {string[]} */
      const keys = hostApp ? JSON.parse(hostApp.keys()) : Object.keys(this.area());
      return keys.flatMap((key) => (key.startsWith(PREFIX) ? key.slice(PREFIX.length) : []));
    } catch {
      return [];
    }
  }
}

export const browserStore = new Store(() => localStorage);
export const tabStore = new Store(() => sessionStorage);

/** @param {(name: string) => void} listener Told of what another tab writes to `browserStore`. */
export function watchOtherTabs(listener) {
  addEventListener("storage", ({ key }) => {
    if (key?.startsWith(PREFIX)) listener(key.slice(PREFIX.length));
  });
}
