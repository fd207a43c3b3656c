// The model's name in the header, which is a choice if the server has several.
import { listModels } from "./api.js";
import { find } from "./dom.js";
import { browserStore } from "./storage.js";

const select = find("model", HTMLSelectElement);
const label = find("model-name", HTMLElement);
/** @type {Promise<void> | undefined} */
let loading;
let doubted = false;

/**
 * Without the owner, which would fill a phone's header, unless only that tells two models apart.
 * @param {string[]} ids
 */
function shortNames(ids) {
  const names = ids.map((id) => id.slice(id.lastIndexOf("/") + 1));
  return new Set(names).size === ids.length ? names : ids;
}

async function load() {
  try {
    const models = await listModels();
    doubted = false;
    const wanted = select.value || browserStore.read("model");
    const names = shortNames(models);
    select.replaceChildren(...models.map((id, index) => new Option(names[index], id, false, id === wanted)));
    select.hidden = models.length < 2;
    label.hidden = !select.hidden;
    label.textContent = names[0] ?? "No models";
  } catch (error) {
    label.textContent ||= "Not connected";
    throw error;
  } finally {
    loading = undefined;
  }
}

export function refreshModels() {
  loading ??= load();
  return loading;
}

/** Asks the server if no model is known yet. */
export async function chosenModel() {
  if (loading || doubted || !select.value) await refreshModels();
  if (!select.value) throw new Error("The server has no model. Get one with “tovrin pull”.");
  return select.value;
}

/** The server may have restarted with other models, so the next request looks again. */
export function doubtModels() {
  doubted = true;
}

select.onchange = () => browserStore.write("model", select.value);
