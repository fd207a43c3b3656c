// Buttons that copy.
import { element, icon, iconButton } from "./dom.js";
import { notify } from "./notice.js";

/**
 * A page that came over plain HTTP from another machine has no navigator.clipboard, and a WebView may refuse it.
 * @param {string} text
 */
async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    const field = document.body.appendChild(element("textarea", { className: "unseen", readOnly: true, value: text }));
    field.select();
    const copied = document.execCommand("copy");
    field.remove();
    return copied;
  }
}

/**
 * @param {string} label
 * @param {string} text
 */
export function copyButton(label, text) {
  const button = iconButton("copy", label, async () => {
    const copied = await copy(text);
    button.focus();
    if (!copied) return notify("The browser did not allow copying.");
    button.replaceChildren(icon("check"));
    setTimeout(() => button.replaceChildren(icon("copy")), 1500);
  });
  return button;
}
