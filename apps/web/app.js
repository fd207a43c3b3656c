// Joins the parts: which chat is open, which replies are running, and what each action does to them.
import { addVersion, apiMessages, lastFork, newChat, shownTurns, titleFrom, toMarkdown } from "./chat.js";
import { Composer } from "./composer.js";
import { element, find } from "./dom.js";
import { hostApp } from "./host_app.js";
import { chosenModel, doubtModels, refreshModels } from "./model_picker.js";
import { announce, notify } from "./notice.js";
import { streamReply } from "./reply.js";
import { SavedChats } from "./saved_chats.js";
import { openSettings, requestSettings, systemPrompt } from "./settings.js";
import { Sidebar } from "./sidebar.js";
import { tabStore } from "./storage.js";
import { Transcript } from "./transcript.js";

/** @import { Chat, Fork, Message } from "./chat.js" */

/** @type {Map<string, {message: Message, controller: AbortController}>} By chat. A reply goes on when another is opened. */
const running = new Map();
const saved = new SavedChats(
  (id) => running.has(id),
  (id) => {
    if (id === chat.id) chat = saved.get(id) ?? newChat();
    draw();
  },
);
let chat = newChat();

const composer = new Composer({ send, stop: () => stop(chat), editLast: () => transcript.editLast() });
const transcript = new Transcript({ ask, regenerate, choose, focusComposer: () => composer.focus() });
const sidebar = new Sidebar({ open, rename, remove, isBusy: ({ id }) => running.has(id) });

function draw() {
  document.title = chat.title ? `${chat.title} – Tovrin` : "Tovrin";
  find("export", HTMLElement).hidden = !chat.title;
  composer.showBusy(running.has(chat.id));
  transcript.show(chat, running.get(chat.id)?.message);
  sidebar.show(saved.newestFirst(), chat.id);
}

/** @param {Chat} other */
function open(other) {
  chat = other;
  tabStore.write("open", chat.id);
  composer.showDraft(chat.title ? chat.id : "");
  sidebar.closeDrawer();
  draw();
  transcript.goToEnd();
  composer.focus();
}

/**
 * @param {Chat} target
 * @param {string} title
 */
function rename(target, title) {
  target.title = title;
  saved.save(target);
  draw();
}

/** @param {Chat} target */
function remove(target) {
  stop(target);
  saved.remove(target);
  if (target === chat) open(newChat());
  else draw();
  const run = () => {
    saved.save(target);
    open(target);
  };
  notify("Chat deleted.", { label: "Undo", run });
}

/** @param {Chat} target */
function stop(target) {
  running.get(target.id)?.controller.abort();
}

/**
 * @param {string} text
 * @param {string[]} images
 */
function send(text, images = []) {
  const isNew = !chat.title;
  chat.title ||= titleFrom(text) || "Image";
  if (isNew) open(chat);
  ask(lastFork(chat), text, images);
}

/**
 * @param {Fork} fork
 * @param {string} text
 * @param {string[]} images
 */
function ask(fork, text, images) {
  regenerate(addVersion(fork, "user", text, images).next);
}

/**
 * Answers at `fork` of the open chat, in place of any reply that is running there.
 * @param {Fork} fork
 */
async function regenerate(fork) {
  const target = chat;
  stop(target);
  const message = addVersion(fork, "assistant", "");
  const controller = new AbortController();
  const fields = { messages: apiMessages(target, systemPrompt()), ...requestSettings() };
  const request = chosenModel().then((model) => {
    message.model = model;
    return { model, ...fields };
  });
  running.set(target.id, { message, controller });
  target.updated = Date.now();
  saved.save(target);
  draw();
  transcript.goToEnd();
  composer.focus();
  announce("Replying");

  await streamReply(message, request, controller.signal, () => transcript.progress());
  controller.abort(); // after an unreadable chunk, the server is still writing
  if (message.error) doubtModels();
  if (running.get(target.id)?.message === message) running.delete(target.id);
  if (saved.get(target.id) === target) saved.save(target);
  draw();
  if (target === chat) announce(message.error ?? message.content);
}

/**
 * @param {Fork} fork
 * @param {number} version
 */
function choose(fork, version) {
  fork.chosen = version;
  saved.save(chat);
  draw();
  transcript.focusVersions(fork);
}

function exportChat() {
  if (hostApp) return hostApp.saveFile(`${chat.title}.md`, toMarkdown(chat));
  const href = URL.createObjectURL(new Blob([toMarkdown(chat)], { type: "text/markdown" }));
  element("a", { href, download: `${chat.title}.md` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/**
 * @param {KeyboardEvent} event
 * @returns {(() => void) | undefined}
 */
function shortcut({ key, ctrlKey, metaKey, shiftKey, altKey }) {
  if (key === "Escape") return () => sidebar.closeDrawer() || stop(chat);
  if (!(ctrlKey || metaKey) || altKey) return undefined;
  const last = shownTurns(chat).at(-1);
  return {
    "Shift+enter": last && (() => regenerate(last.fork)),
    "Shift+o": () => open(newChat()),
    k: () => sidebar.search(),
    ",": openSettings,
  }[(shiftKey ? "Shift+" : "") + key.toLowerCase()];
}

addEventListener("keydown", (event) => {
  if (event.isComposing || document.querySelector("dialog[open]")) return;
  const action = shortcut(event);
  if (action && event.key !== "Escape") event.preventDefault(); // Escape also clears the search
  action?.();
});

// A phone may end a hidden page without another event.
document.addEventListener("visibilitychange", () => {
  for (const busy of saved.newestFirst()) {
    if (running.has(busy.id)) saved.save(busy);
  }
});

find("new-chat", HTMLElement).onclick = () => open(newChat());
find("export", HTMLElement).onclick = exportChat;
for (const button of find("suggestions", HTMLElement).querySelectorAll("button")) {
  button.onclick = () => send(button.innerText);
}

open(saved.get(tabStore.read("open")) ?? chat);
refreshModels().catch((error) => notify(error.message));
