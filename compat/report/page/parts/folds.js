// Parts that open and close. Each has a name, by which it stays open from one instance to the next.

import { redraw } from "../route.js";
import { element, hasContent, tag } from "./dom.js";
import { counted } from "./numbers.js";

/** @typedef {import("./dom.js").Content} Content */

/** @type {Map<string, boolean>} */
const openFolds = new Map();

/** @param {string} name */
export function isOpen(name) {
  return openFolds.get(name) ?? false;
}

/**
 * @param {string} name
 * @param {Content} title
 * @param {Content} content A fold without any is left out.
 * @param {boolean} [isOpenAtFirst]
 */
export function fold(name, title, content, isOpenAtFirst = false) {
  /** @param {MouseEvent} event */
  function onclick({ currentTarget }) {
    openFolds.set(name, !(/** @type {Element} */ (currentTarget).closest("details")?.open));
  }
  const attributes = { key: name, open: openFolds.get(name) ?? isOpenAtFirst };
  const summary = element("summary", { onclick }, title);
  return hasContent(content) && element("details", attributes, summary, tag("div.body", content));
}

/**
 * The button under a long text.
 * @param {string} name
 * @param {number} length
 */
export function showAllButton(name, length) {
  function onclick() {
    openFolds.set(name, !isOpen(name));
    redraw();
  }
  const text = isOpen(name) ? "Show less" : `Show all ${counted(length, "character")}`;
  const attributes = { type: "button", "aria-expanded": String(isOpen(name)), onclick };
  return element("button.more", attributes, text);
}
