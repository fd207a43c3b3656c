// One message of the transcript.
import { copyButton } from "./clipboard.js";
import { element, icon, iconButton } from "./dom.js";
import { thumbnails } from "./images.js";
import { MarkdownView } from "./markdown.js";
import { fitHeight, makeMessageField } from "./text_field.js";

/** @import { Fork, Message, Speed, Turn } from "./chat.js" */
/**
 * @typedef {object} MessageActions
 * @property {(fork: Fork, text: string, images: string[]) => void} ask
 * @property {(fork: Fork) => void} regenerate
 * @property {(fork: Fork, version: number) => void} choose
 * @property {() => void} focusComposer
 */

/** @param {Speed} speed */
function describeSpeed({ tokensPerSecond, estimated, tokens, promptTokens, cachedTokens, promptTokensPerSecond }) {
  const parts = [];
  if (tokensPerSecond) parts.push(`${estimated ? "≈ " : ""}${Number(tokensPerSecond).toFixed(1)} tokens/s`);
  if (tokens) parts.push(`${tokens} ${tokens === 1 ? "token" : "tokens"}`);
  if (promptTokens) {
    const cached = cachedTokens ? ` (${cachedTokens} cached)` : "";
    parts.push(
      `prompt ${promptTokens}${cached}${promptTokensPerSecond ? ` at ${Math.round(promptTokensPerSecond)}/s` : ""}`,
    );
  }
  return parts;
}

/** @param {Message} message One that has ended. */
function describeEnd({ error, finish, content }) {
  if (error) return error;
  if (finish === "stopped") return "Stopped.";
  if (finish === "length") return "Cut short: the reply reached the limit on tokens, or the end of the context.";
  if (!finish) return "This reply is unfinished.";
  return content.trim() ? "" : "The model gave no answer.";
}

/**
 * @param {Fork} fork
 * @param {MessageActions} actions
 */
function versionPicker(fork, actions) {
  if (fork.versions.length < 2) return [];
  const previous = iconButton("previous", "Previous version", () => actions.choose(fork, fork.chosen - 1));
  const next = iconButton("next", "Next version", () => actions.choose(fork, fork.chosen + 1));
  previous.disabled = fork.chosen === 0;
  next.disabled = fork.chosen === fork.versions.length - 1;
  return [element("span", { className: "versions" }, previous, `${fork.chosen + 1} / ${fork.versions.length}`, next)];
}

export class QuestionView {
  root = element("article", { className: "question", ariaLabel: "You" });

  /**
   * @param {Turn} turn
   * @param {MessageActions} actions
   */
  constructor(turn, actions) {
    this.turn = turn;
    this.actions = actions;
    this.#showText();
  }

  #showText() {
    const { fork, message } = this.turn;
    const buttons = [copyButton("Copy", message.content), iconButton("edit", "Edit", () => this.edit())];
    this.root.replaceChildren(
      thumbnails(message.images ?? []),
      element("div", { className: "bubble plain", dir: "auto", hidden: !message.content }, message.content),
      element("div", { className: "tools" }, ...buttons, ...versionPicker(fork, this.actions)),
    );
  }

  edit() {
    const { fork, message } = this.turn;
    const field = element("textarea", { value: message.content, rows: 1, dir: "auto", ariaLabel: "Edited message" });
    const close = () => {
      this.#showText();
      this.actions.focusComposer();
    };
    const cancel = element("button", { type: "button", onclick: close }, "Cancel");
    const buttons = element(
      "div",
      { className: "buttons" },
      cancel,
      element("button", { className: "primary" }, "Send"),
    );
    const images = [...(message.images ?? [])];
    const pictures = thumbnails(images, () => field.focus());
    const form = element("form", { className: "editor" }, pictures, field, buttons);
    form.onsubmit = (event) => {
      event.preventDefault();
      if (!field.value.trim() && images.length === 0) return;
      close();
      this.actions.ask(fork, field.value.trimEnd(), images);
    };
    form.onkeydown = (event) => {
      if (event.key !== "Escape" || event.isComposing) return;
      event.stopPropagation(); // or it would stop the reply too
      close();
    };
    this.root.replaceChildren(form);
    makeMessageField(field);
    fitHeight(field);
    field.focus();
  }
}

export class ReplyView {
  root = element("article", { className: "reply", ariaLabel: "Reply" });
  #thoughtLabel = element("span");
  #thoughtGlimpse = element("span", { className: "glimpse", ariaHidden: "true" });
  #thoughts = new MarkdownView();
  #fold = element("details", { className: "thoughts" });
  #answer = new MarkdownView();
  #footer = element("div");

  /**
   * @param {Turn} turn
   * @param {MessageActions} actions
   */
  constructor(turn, actions) {
    this.turn = turn;
    this.actions = actions;
    this.#fold.append(
      element("summary", {}, icon("next"), this.#thoughtLabel, this.#thoughtGlimpse),
      this.#thoughts.root,
    );
    this.#fold.ontoggle = () => this.#thoughts.show(turn.message.reasoning ?? "");
    this.#answer.root.classList.add("answer");
    this.root.append(this.#fold, this.#answer.root, this.#footer);
  }

  /** @param {boolean} running */
  update(running) {
    const { content, reasoning = "", reasoningSeconds = 0, speed = {}, model = "" } = this.turn.message;
    const thinking = running && !content;
    this.#fold.hidden = !reasoning.trim();
    this.#thoughtLabel.textContent = thinking
      ? "Thinking…"
      : `Thought for ${Math.max(1, Math.round(reasoningSeconds))} s`;
    this.#thoughtGlimpse.textContent = thinking ? reasoning.slice(-120) : "";
    if (this.#fold.open) this.#thoughts.show(reasoning);
    this.#answer.show(content);

    const figures = describeSpeed(speed).map((part) => element("span", {}, part));
    const speedLine = element("span", { className: "speed", title: model }, ...figures);
    if (!running) this.#showEnd(speedLine);
    else if (this.root.ariaBusy === "true") this.#footer.querySelector(".speed")?.replaceWith(speedLine);
    else
      this.#footer.replaceChildren(
        element("div", { className: "tools" }, element("span", { className: "pulse" }), speedLine),
      );
    this.root.ariaBusy = String(running);
  }

  /** @param {HTMLElement} speedLine */
  #showEnd(speedLine) {
    const { fork, message } = this.turn;
    const regenerate = () => this.actions.regenerate(fork);
    const tools = element("div", { className: "tools" }, ...versionPicker(fork, this.actions));
    if (message.content) tools.append(copyButton("Copy", message.content));
    if (!message.error) tools.append(iconButton("regenerate", "Regenerate", regenerate));
    tools.append(speedLine);

    const end = describeEnd(message);
    const note = element("div", { className: message.error ? "error" : "note" }, element("span", {}, end));
    if (message.error) note.append(element("button", { onclick: regenerate }, "Try again"));
    this.#footer.replaceChildren(...(end ? [note] : []), tools);
  }
}
