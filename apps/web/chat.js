// A chat is a tree, so editing and regenerating lose nothing: each adds a sibling. One path through it is shown.

/**
 * @typedef {object} Speed
 * @property {number} [tokensPerSecond]
 * @property {boolean} [estimated] By the page's clock, until the server gives its own figure.
 * @property {number} [tokens]
 * @property {number} [promptTokens]
 * @property {number} [cachedTokens]
 * @property {number} [promptTokensPerSecond]
 *
 * @typedef {object} Fork
 * @property {Message[]} versions Of the message that comes next.
 * @property {number} chosen
 *
 * @typedef {object} Message
 * @property {"user" | "assistant"} role
 * @property {string} content
 * @property {Fork} next
 * @property {string[]} [images] Data URLs.
 * @property {string} [reasoning]
 * @property {number} [reasoningSeconds]
 * @property {string} [model]
 * @property {Speed} [speed]
 * @property {string} [finish] The API's reason, or "stopped". Missing while it runs, or if the page was closed then.
 * @property {string} [error]
 *
 * @typedef {{id: string, title: string, updated: number, first: Fork}} Chat
 * @typedef {{fork: Fork, message: Message}} Turn
 */

const TITLE_CHARACTERS = 60;

/** @returns {Chat} */
export function newChat() {
  // crypto.randomUUID is missing over plain HTTP.
  const id = crypto.getRandomValues(new Uint32Array(2)).join("-");
  return { id, title: "", updated: Date.now(), first: { versions: [], chosen: 0 } };
}

/** @param {string} text */
export function titleFrom(text) {
  const characters = [...text.trim().replace(/\s+/g, " ")];
  return characters.slice(0, TITLE_CHARACTERS).join("") + (characters.length > TITLE_CHARACTERS ? "…" : "");
}

/** @param {Chat} chat */
export function shownTurns(chat) {
  /** @type {Turn[]} */
  const turns = [];
  for (let fork = chat.first; fork.versions.length > 0; fork = fork.versions[fork.chosen].next) {
    turns.push({ fork, message: fork.versions[fork.chosen] });
  }
  return turns;
}

/** @param {Chat} chat */
export const lastFork = (chat) => shownTurns(chat).at(-1)?.message.next ?? chat.first;

/**
 * Adds a version and chooses it. It replaces one that came to nothing.
 * @param {Fork} fork
 * @param {Message["role"]} role
 * @param {string} content
 * @param {string[]} images
 */
export function addVersion(fork, role, content, images = []) {
  /** @type {Message} */
  const message = { role, content, next: { versions: [], chosen: 0 } };
  if (images.length > 0) message.images = images;
  fork.versions = fork.versions.filter((old) => old.content || old.reasoning || old.next.versions.length > 0);
  fork.chosen = fork.versions.push(message) - 1;
  return message;
}

/**
 * The shown messages, as the API takes them. Some templates demand that roles alternate, so the questions on either
 * side of an empty reply are joined.
 * @param {Chat} chat
 * @param {string} system
 */
export function apiMessages(chat, system) {
  /** @type {{role: string, text: string, images: string[]}[]} */
  const messages = system.trim() ? [{ role: "system", text: system, images: [] }] : [];
  for (const { role, content, images = [] } of shownTurns(chat).map((turn) => turn.message)) {
    const last = messages.at(-1);
    if (last?.role === role) {
      last.text += `\n\n${content}`;
      last.images.push(...images);
    } else if (content || images.length > 0) messages.push({ role, text: content, images: [...images] });
  }
  return messages.map(({ role, text, images }) => {
    const parts = images.map((url) => ({ type: "image_url", image_url: { url } }));
    return { role, content: parts.length > 0 ? [...parts, { type: "text", text }] : text };
  });
}

/** @param {Chat} chat */
export function toMarkdown(chat) {
  const sections = shownTurns(chat).map(
    ({ message }) => `## ${message.role === "user" ? "You" : message.model || "Assistant"}\n\n${message.content}\n`,
  );
  return [`# ${chat.title}\n`, ...sections].join("\n");
}

/**
 * @param {any} fork
 * @returns {boolean}
 */
function isFork(fork) {
  return (
    Array.isArray(fork?.versions) &&
    (fork.versions.length === 0 || Boolean(fork.versions[fork.chosen])) &&
    fork.versions.every((/** @type {any} */ message) => typeof message?.content === "string" && isFork(message.next))
  );
}

/**
 * @param {any} value
 * @returns {value is Chat}
 */
export function isChat(value) {
  return typeof value?.id === "string" && typeof value.title === "string" && isFork(value.first);
}
