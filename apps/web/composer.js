// The field for the next message. Each chat keeps its own draft, for as long as the tab lives.
import { find } from "./dom.js";
import { shrunk, thumbnails } from "./images.js";
import { notify } from "./notice.js";
import { tabStore } from "./storage.js";
import { fitHeight, isTouchScreen, makeMessageField } from "./text_field.js";

export class Composer {
  #field = find("draft", HTMLTextAreaElement);
  #send = find("send", HTMLButtonElement);
  #stop = find("stop", HTMLButtonElement);
  #draftName = "";
  /** @type {string[]} */
  #images = [];

  /** @param {{send(text: string, images: string[]): void, stop(): void, editLast(): void}} actions */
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
      if (this.#send.disabled || this.#send.hidden) return;
      const images = this.#images.splice(0);
      this.#field.value = "";
      this.#showImages();
      actions.send(text.trimEnd(), images);
      this.focus();
    };
    this.#acceptImages();
  }

  // Picked, pasted or dropped.
  #acceptImages() {
    const picker = find("picker", HTMLInputElement);
    find("attach", HTMLButtonElement).onclick = () => picker.click();
    picker.onchange = () => {
      this.#attach([...(picker.files ?? [])]);
      picker.value = "";
    };
    this.#field.onpaste = ({ clipboardData }) => {
      if (!clipboardData?.getData("text/plain")) this.#attach([...(clipboardData?.files ?? [])]);
    };
    for (const name of /** @type {const} */ (["dragover", "drop"])) {
      addEventListener(name, (event) => {
        if (!event.dataTransfer?.types.includes("Files")) return;
        event.preventDefault();
        if (name === "drop") this.#attach([...event.dataTransfer.files]);
      });
    }
  }

  /** @param {File[]} files */
  async #attach(files) {
    for (const file of files) {
      try {
        this.#images.push(await shrunk(file));
      } catch {
        notify(`${file.name} is not an image that this browser can read.`);
      }
      this.#showImages();
    }
  }

  #showImages() {
    find("attached", HTMLElement).replaceChildren(thumbnails(this.#images, () => this.#changed()));
    this.#changed();
  }

  #changed() {
    this.#send.disabled = !this.#field.value.trim() && this.#images.length === 0;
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
