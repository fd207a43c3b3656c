// Short messages that float above the page.
import { element, find } from "./dom.js";

const SHOWN_MS = 8000;
const notice = find("notice", HTMLElement);
let timer = 0;

/**
 * @param {string} text
 * @param {{label: string, run: () => void}} [action]
 */
export function notify(text, action) {
  const hide = () => notice.replaceChildren();
  notice.replaceChildren(element("span", {}, text));
  if (action) {
    const onclick = () => {
      hide();
      action.run();
    };
    notice.append(element("button", { onclick }, action.label));
  }
  clearTimeout(timer);
  timer = setTimeout(hide, SHOWN_MS);
}

/** @param {string} text For screen readers only. */
export function announce(text) {
  find("announcer", HTMLElement).textContent = text;
}
