// The list of saved chats: a column on a wide screen, a drawer on a narrow one.
import { shownTurns, titleFrom } from "./chat.js";
import { element, find, iconButton } from "./dom.js";

/** @import { Chat } from "./chat.js" */

const narrow = matchMedia("(max-width: 760px)"); // as in layout.css

/** @param {number} time */
function period(time) {
  const daysBack = Math.ceil((new Date().setHours(0, 0, 0, 0) - time) / 86_400_000);
  return daysBack <= 0 ? "Today" : daysBack === 1 ? "Yesterday" : daysBack < 7 ? "Last 7 days" : "Earlier";
}

/**
 * @param {Chat} chat
 * @param {string} query In lower case.
 */
function mentions(chat, query) {
  const texts = [chat.title, ...shownTurns(chat).map(({ message }) => message.content)];
  return texts.some((text) => text.toLowerCase().includes(query));
}

export class Sidebar {
  #list = find("chat-list", HTMLElement);
  #search = find("search", HTMLInputElement);
  #menu = find("menu", HTMLElement);
  /** @type {Chat[]} */
  #chats = [];
  #openId = "";

  /**
   * @param {object} actions
   * @param {(chat: Chat) => void} actions.open
   * @param {(chat: Chat, title: string) => void} actions.rename
   * @param {(chat: Chat) => void} actions.remove
   * @param {(chat: Chat) => boolean} actions.isBusy
   */
  constructor(actions) {
    this.actions = actions;
    this.#search.oninput = () => this.#draw();
    this.#search.onkeydown = (event) => {
      if (event.key === "Enter" && !event.isComposing) {
        event.preventDefault();
        this.#list.querySelector("button")?.click();
      }
    };
    this.#menu.onclick = () => {
      this.#setVisible(this.#menu.ariaExpanded !== "true");
      if (narrow.matches) this.#list.querySelector("button")?.focus();
    };
    find("scrim", HTMLElement).onclick = () => this.closeDrawer();
    narrow.onchange = () => this.#setVisible(!narrow.matches);
    this.#setVisible(!narrow.matches);
  }

  /** @param {boolean} visible */
  #setVisible(visible) {
    document.body.dataset.sidebar = visible ? "open" : "closed";
    this.#menu.ariaExpanded = String(visible);
    find("main", HTMLElement).inert = visible && narrow.matches;
  }

  /** @returns {boolean} Whether it was open. */
  closeDrawer() {
    if (!narrow.matches || this.#menu.ariaExpanded !== "true") return false;
    this.#setVisible(false);
    this.#menu.focus();
    return true;
  }

  search() {
    this.#setVisible(true);
    this.#search.focus();
    this.#search.select();
  }

  /**
   * @param {Chat[]} chats Newest first.
   * @param {string} openId
   */
  show(chats, openId) {
    this.#chats = chats;
    this.#openId = openId;
    if (!this.#list.querySelector("input")) this.#draw(); // or when the renaming ends
  }

  #draw() {
    const query = this.#search.value.trim().toLowerCase();
    const rows = [];
    let heading = "";
    for (const chat of this.#chats.filter((chat) => !query || mentions(chat, query))) {
      if (heading !== period(chat.updated)) {
        heading = period(chat.updated);
        rows.push(element("h2", {}, heading));
      }
      rows.push(this.#row(chat));
    }
    if (rows.length === 0)
      rows.push(element("p", {}, query ? "No chat mentions that." : "Your chats will appear here."));
    const focused = document.activeElement?.closest(".chat")?.id;
    this.#list.replaceChildren(...rows);
    if (focused) this.#focusRow(focused);
  }

  /** @param {string} id */
  #focusRow(id) {
    document.getElementById(id)?.querySelector("button")?.focus();
  }

  /** @param {Chat} chat */
  #row(chat) {
    const name = element("button", { className: "name", title: chat.title, dir: "auto" }, chat.title);
    name.onclick = () => this.actions.open(chat);
    name.ariaCurrent = String(chat.id === this.#openId);
    const row = element("div", { id: chat.id, className: "chat" }, name);
    if (this.actions.isBusy(chat)) row.append(element("span", { className: "pulse" }));
    row.append(
      iconButton("edit", "Rename chat", () => this.#rename(chat, row)),
      iconButton("delete", "Delete chat", () => this.actions.remove(chat)),
    );
    return row;
  }

  /**
   * @param {Chat} chat
   * @param {HTMLElement} row
   */
  #rename(chat, row) {
    const field = element("input", { value: chat.title, ariaLabel: "Title" });
    field.onblur = () => {
      field.onblur = null;
      if (field.value.trim()) this.actions.rename(chat, titleFrom(field.value));
      this.#draw();
    };
    field.onkeydown = (event) => {
      if (event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
      event.stopPropagation();
      event.preventDefault();
      if (event.key === "Escape") field.value = "";
      field.blur();
      this.#focusRow(chat.id);
    };
    row.replaceChildren(field);
    field.focus();
    field.select();
  }
}
