// The settings live in their controls, and are saved by the controls' names. The sampler's names are the API's.
import { find } from "./dom.js";
import { apiKey, setApiKey } from "./key.js";
import { browserStore, watchOtherTabs } from "./storage.js";

const dialog = find("settings", HTMLDialogElement);
const form = find("settings-form", HTMLFormElement);
const forgetKey = find("forget-key", HTMLElement);
const theme = find("theme", HTMLSelectElement);
const system = find("system", HTMLTextAreaElement);
const thinking = find("thinking", HTMLSelectElement);
const sampler = [...find("sampler", HTMLElement).querySelectorAll("input")];
const controls = [theme, system, thinking, ...sampler];

function load() {
  const saved = browserStore.read("settings") ?? {};
  for (const control of controls) control.value = saved[control.name] ?? "";
  theme.value ||= "system";
  thinking.value ||= "auto";
  document.documentElement.dataset.theme = theme.value;
}

function save() {
  const valid = controls.filter((control) => control.validity.valid);
  browserStore.write("settings", Object.fromEntries(valid.map(({ name, value }) => [name, value])));
  document.documentElement.dataset.theme = theme.value;
}

export const systemPrompt = () => system.value;

/** Only what the user has set, so that the server's defaults for the model decide the rest. */
export function requestSettings() {
  const given = sampler.filter((input) => input.value !== "" && input.validity.valid);
  return {
    ...Object.fromEntries(given.map((input) => [input.name, input.valueAsNumber])),
    ...(thinking.value !== "auto" && { chat_template_kwargs: { enable_thinking: thinking.value === "on" } }),
  };
}

export function openSettings() {
  forgetKey.hidden = !apiKey();
  dialog.showModal();
}

for (const control of controls) control.oninput = save;
find("open-settings", HTMLElement).onclick = openSettings;
find("reset-sampler", HTMLElement).onclick = () => {
  for (const input of sampler) input.value = "";
  save();
};
forgetKey.onclick = () => {
  setApiKey("");
  forgetKey.hidden = true;
};
// The form fills the dialog, so only a press on the backdrop has the dialog as its target.
dialog.addEventListener("mousedown", (event) => {
  if (event.target === dialog) form.requestSubmit();
});
dialog.addEventListener("cancel", (event) => {
  if (!form.reportValidity()) event.preventDefault();
});
watchOtherTabs((name) => name === "settings" && load());
load();
