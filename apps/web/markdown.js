// Markdown to elements, with two defences: marked reads no HTML, and DOMPurify keeps only what Markdown can make.
import { copyButton } from "./clipboard.js";
import { element } from "./dom.js";
import hljs from "./vendor/highlight.js";
import { Marked } from "./vendor/marked.js";
import purify from "./vendor/purify.js";

// An open block is highlighted again at every update, which gets slow beyond this.
const MOST_HIGHLIGHTED_CHARACTERS = 30000;

const marked = new Marked({
  breaks: true,
  tokenizer: { html() {}, tag() {} },
  renderer: {
    checkbox: (/** @type {{checked: boolean}} */ { checked }) => (checked ? "☑ " : "☐ "),
    /**
     * Loading an image would tell its host whatever the model put in the address, so it becomes a link.
     * @this {{link(token: object): string}}
     * @param {{href: string, text: string}} token
     */
    image(token) {
      const text = `Image: ${token.text || token.href}`;
      return this.link({ ...token, text, tokens: [{ type: "text", raw: text, text }] });
    },
  },
});

const TAGS = "a blockquote br code del em h1 h2 h3 h4 h5 h6 hr li ol p pre strong table tbody td th thead tr ul";
const PROSE = {
  ALLOWED_TAGS: TAGS.split(" "),
  ALLOWED_ATTR: ["align", "class", "href", "start", "title"],
  ADD_URI_SAFE_ATTR: ["align", "start"],
  ALLOWED_URI_REGEXP: /^(https?:\/\/|mailto:)/i,
  ALLOW_ARIA_ATTR: false,
  ALLOW_DATA_ATTR: false,
  RETURN_DOM_FRAGMENT: true,
};
const CODE = { ...PROSE, ALLOWED_TAGS: ["span"], ALLOWED_ATTR: ["class"] };

/** @param {Element} plain marked's `code`, whose class names the language. */
function codeBlock(plain) {
  const text = (plain.textContent ?? "").replace(/\n$/, "");
  const language = plain.className.replace("language-", "");
  const code = element("code", {}, text);
  if (text.length <= MOST_HIGHLIGHTED_CHARACTERS && hljs.getLanguage(language)) {
    code.replaceChildren(purify.sanitize(hljs.highlight(text, { language, ignoreIllegals: true }).value, CODE));
  }
  const caption = element("figcaption", {}, element("span", {}, language || "text"), copyButton("Copy code", text));
  return element("figure", { className: "code", dir: "ltr" }, caption, element("pre", { tabIndex: 0 }, code));
}

/** @param {import("./vendor/marked.js").Token} token */
function renderBlock(token) {
  const block = element("div", { dir: "auto" }, purify.sanitize(marked.parser([token]), PROSE));
  for (const code of block.querySelectorAll("pre > code")) code.parentElement?.replaceWith(codeBlock(code));
  for (const link of block.querySelectorAll("a")) {
    if (link.href) Object.assign(link, { target: "_blank", rel: "noopener noreferrer", title: link.href });
    else link.replaceWith(...link.childNodes);
  }
  return block;
}

/** Shows a text as it grows. Blocks that have not changed keep their elements, and so the reader's selection. */
export class MarkdownView {
  root = element("div", { className: "markdown" });
  #text = "";
  /** @type {string[]} What each child of `root` was made from. */
  #sources = [];

  /** @param {string} text */
  show(text) {
    if (text === this.#text) return;
    this.#text = text;
    try {
      const tokens = marked.lexer(text);
      const links = JSON.stringify(tokens.links); // a late definition changes earlier blocks
      const blocks = tokens.filter(({ type }) => type !== "space" && type !== "def");
      const sources = blocks.map(({ raw }) => links + raw.trimEnd());
      let kept = 0;
      while (kept < sources.length && sources[kept] === this.#sources[kept]) kept++;
      while (this.root.children.length > kept) this.root.lastChild?.remove();
      this.root.append(...blocks.slice(kept).map(renderBlock));
      this.#sources = sources;
    } catch {
      // Deep nesting overflows marked's stack.
      this.root.replaceChildren(element("div", { className: "plain" }, text));
      this.#sources = [];
    }
  }
}
