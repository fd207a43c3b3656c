// The field for the next message. Each chat keeps its own draft, for as long as the tab lives.
import { find } from "./dom.js";
import { tabStore } from "./storage.js";
import { fitHeight, isTouchScreen, makeMessageField } from "./text_field.js";

export class Composer {
  #field = find("draft", HTMLTextAreaElement);
  #send = find("send", HTMLButtonElement);
  #stop = find("stop", HTMLButtonElement);
  #draftName = "";

  /** @param {{send(text: string): void, stop(): void, editLast(): void}} actions */
  constructor(actions) {
    makeMessageField(this.#field);
    this.#field.oninput = () => this.#changed();
    this.#field.onkeydown = (event) => {
      if (event.key !== "ArrowUp" || this.#field.value) return;
      event.preventDefault();
      actions.editLast();
    };
    this.#stop.onclick = () => {
      actions.stop();
      this.focus();
    };
    find("composer", HTMLFormElement).onsubmit = (event) => {
      event.preventDefault();
      const text = this.#field.value;
      if (!text.trim() || this.#send.hidden) return;
      this.#field.value = "";
      this.#changed();
      actions.send(text.trimEnd());
      this.focus();
    };
  }

  #changed() {
    this.#send.disabled = !this.#field.value.trim();
    tabStore.write(this.#draftName, this.#field.value || null);
    fitHeight(this.#field);
  }

  /** @param {string} chatId Empty for a chat that has not begun. */
  showDraft(chatId) {
    this.#draftName = `draft:${chatId}`;
    this.#field.value = tabStore.read(this.#draftName) ?? "";
    this.#changed();
  }

  /** @param {boolean} busy */
  showBusy(busy) {
    this.#send.hidden = busy;
    this.#stop.hidden = !busy;
  }

  focus() {
    if (!isTouchScreen()) this.#field.focus();
  }
}
