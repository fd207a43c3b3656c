// The messages of the open chat. It follows a growing reply until the reader scrolls away.
import { shownTurns } from "./chat.js";
import { find } from "./dom.js";
import { QuestionView, ReplyView } from "./message_view.js";

/** @import { Chat, Fork, Message } from "./chat.js" */

const NEAR_END_PIXELS = 24;
// The model often shares the processor with this page, so drawing gets at most about a tenth of the time.
const LEAST_PAUSE_MS = 50;
const PAUSE_PER_DRAWING_MS = 9;

export class Transcript {
  #list = find("transcript", HTMLElement);
  #scroller = find("scroller", HTMLElement);
  #toEnd = find("to-end", HTMLElement);
  /** @type {(QuestionView | ReplyView)[]} */
  #views = [];
  /** @type {ReplyView | undefined} */
  #running;
  #following = true;
  #lastTop = 0;
  #drawingIsDue = false;
  #pauseMs = LEAST_PAUSE_MS;

  /** @param {import("./message_view.js").MessageActions} actions */
  constructor(actions) {
    this.actions = actions;
    this.#scroller.onscroll = () => this.#noteScroll();
    this.#toEnd.onclick = () => this.goToEnd();
    new ResizeObserver(() => this.#follow()).observe(this.#scroller);
  }

  #noteScroll() {
    const { scrollTop, scrollHeight, clientHeight } = this.#scroller;
    const gap = scrollHeight - clientHeight - scrollTop;
    // Text that shrinks moves the view up too, but leaves it at the end.
    if (scrollTop < this.#lastTop && gap > 1) this.#following = false;
    else if (gap <= 1 || (scrollTop > this.#lastTop && gap < NEAR_END_PIXELS)) this.#following = true;
    this.#lastTop = scrollTop;
    this.#toEnd.hidden = this.#following;
  }

  #follow() {
    if (this.#following && this.#views.length > 0) this.#scroller.scrollTop = this.#scroller.scrollHeight;
    this.#lastTop = this.#scroller.scrollTop;
  }

  goToEnd() {
    this.#following = true;
    this.#toEnd.hidden = true;
    this.#follow();
  }

  /**
   * Keeps the views of the messages that were already shown, with their open folds and editors.
   * @param {Chat} chat
   * @param {Message | undefined} running
   */
  show(chat, running) {
    this.#noteScroll();
    const turns = shownTurns(chat);
    let kept = 0;
    while (kept < turns.length && this.#views[kept]?.turn.message === turns[kept].message) kept++;
    for (const view of this.#views.splice(kept)) view.root.remove();
    for (const turn of turns.slice(kept)) {
      const view = new (turn.message.role === "user" ? QuestionView : ReplyView)(turn, this.actions);
      this.#views.push(view);
      this.#list.append(view.root);
    }
    const wasRunning = this.#running;
    this.#running = undefined;
    for (const [index, view] of this.#views.entries()) {
      if (!(view instanceof ReplyView)) continue;
      if (view.turn.message === running) this.#running = view;
      if (index >= kept || view === wasRunning) view.update(view === this.#running);
    }
    find("welcome", HTMLElement).hidden = turns.length > 0;
    this.#follow();
  }

  /** Draws the running reply soon. */
  progress() {
    if (this.#drawingIsDue) return;
    this.#drawingIsDue = true;
    setTimeout(() => {
      const start = performance.now();
      this.#drawingIsDue = false;
      this.#noteScroll();
      this.#running?.update(true);
      this.#follow();
      this.#pauseMs = Math.max(LEAST_PAUSE_MS, PAUSE_PER_DRAWING_MS * (performance.now() - start));
    }, this.#pauseMs);
  }

  editLast() {
    this.#views.findLast((view) => view instanceof QuestionView)?.edit();
  }

  /** @param {Fork} fork Its buttons are new after a change of version, so the keyboard lost its place. */
  focusVersions(fork) {
    const button = this.#views.find((view) => view.turn.fork === fork)?.root.querySelector(".versions :enabled");
    if (button instanceof HTMLElement) button.focus();
  }
}
