// What the fields for writing and for editing a message share.

/** There, Enter makes a new line, and focusing a field brings up a keyboard over the reply. */
export const isTouchScreen = () => matchMedia("(pointer: coarse)").matches;

/** @param {HTMLTextAreaElement} field */
export function fitHeight(field) {
  field.style.height = "auto";
  field.style.height = `${field.scrollHeight}px`;
}

/** @param {HTMLTextAreaElement} field Grows with its text, and submits its form on Enter. */
export function makeMessageField(field) {
  field.addEventListener("input", () => fitHeight(field));
  field.addEventListener("keydown", (event) => {
    // Safari ends a composition before it reports the Enter that ended it, but marks that with code 229.
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.keyCode === 229) return;
    if (isTouchScreen() && !event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    field.form?.requestSubmit();
  });
}
