// The chats in storage. Each has its own entry, so tabs with different chats do not overwrite each other.
import { isChat } from "./chat.js";
import { notify } from "./notice.js";
import { browserStore, watchOtherTabs } from "./storage.js";

/** @import { Chat } from "./chat.js" */

const PREFIX = "chat:";

export class SavedChats {
  /** @type {Map<string, Chat>} */
  #chats = new Map();

  /**
   * @param {(id: string) => boolean} isBusy A chat that this tab is writing ignores other tabs.
   * @param {(id: string) => void} onChangeElsewhere
   */
  constructor(isBusy, onChangeElsewhere) {
    for (const name of browserStore.names()) {
      if (name.startsWith(PREFIX)) this.#load(name.slice(PREFIX.length));
    }
    watchOtherTabs((name) => {
      const id = name.slice(PREFIX.length);
      if (!name.startsWith(PREFIX) || isBusy(id)) return;
      this.#load(id);
      onChangeElsewhere(id);
    });
  }

  /** @param {string} id */
  #load(id) {
    const chat = browserStore.read(PREFIX + id);
    if (isChat(chat)) this.#chats.set(id, chat);
    else this.#chats.delete(id);
  }

  /** @param {string} id */
  get(id) {
    return this.#chats.get(id);
  }

  newestFirst() {
    return [...this.#chats.values()].sort((a, b) => b.updated - a.updated);
  }

  /** @param {Chat} chat */
  save(chat) {
    this.#chats.set(chat.id, chat);
    if (!browserStore.write(PREFIX + chat.id, chat)) {
      notify("This chat is not saved: the browser's storage is full or turned off.");
    }
  }

  /** @param {Chat} chat */
  remove(chat) {
    this.#chats.delete(chat.id);
    browserStore.write(PREFIX + chat.id, null);
  }
}
