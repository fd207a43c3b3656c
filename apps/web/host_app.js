// What an app that shows the page may supply, as the Android app does. Its server has another port at each start, and a
// browser would keep chats apart for each.

/**
 * @typedef {object} HostApp
 * @property {(key: string) => string | null | undefined} getItem
 * @property {(key: string, value: string) => void} setItem
 * @property {(key: string) => void} removeItem
 * @property {() => string} keys A JSON array.
 * @property {(name: string, text: string) => void} saveFile
 */

/** @type {HostApp | undefined} */
export const hostApp = Reflect.get(window, "tovrinHost");
