// The API key: from the address, from storage, or from the user.
import { find } from "./dom.js";
import { browserStore } from "./storage.js";

const dialog = find("key", HTMLDialogElement);
const input = find("key-input", HTMLInputElement);
let key = String(browserStore.read("key") ?? "");
/** @type {Promise<boolean> | undefined} One question serves every request that waits. */
let question;

export const apiKey = () => key;

/** @param {string} value */
export function setApiKey(value) {
  key = value;
  browserStore.write("key", value || null);
}

/** @returns {Promise<boolean>} False if the user declines. */
export function askForKey() {
  question ??= new Promise((resolve) => {
    find("key-hint", HTMLElement).textContent = key
      ? "The server refused that key. Try another."
      : "Enter the API key that it was started with. This browser will remember it.";
    dialog.returnValue = "";
    dialog.onclose = () => {
      question = undefined;
      if (dialog.returnValue) setApiKey(input.value.trim());
      input.value = "";
      resolve(Boolean(dialog.returnValue));
    };
    dialog.showModal();
  });
  return question;
}

/** URLSearchParams would turn the "+" of a base64 key into a space. */
function takeKeyFromAddress() {
  const given = /^#key=(.*)/.exec(location.hash)?.[1];
  if (given === undefined) return;
  history.replaceState(null, "", location.pathname + location.search);
  try {
    input.value = decodeURIComponent(given);
  } catch {
    input.value = given;
  }
  setApiKey(input.value);
  if (dialog.open) dialog.close("use");
  else input.value = "";
}

find("key-cancel", HTMLElement).onclick = () => dialog.close();
addEventListener("hashchange", takeKeyFromAddress);
takeKeyFromAddress();
