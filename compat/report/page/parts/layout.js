// What the views are made of: headings, sections, tables, notes and empty states.

import { element, hasContent, tag } from "./dom.js";
import { fold } from "./folds.js";

/** @typedef {import("./dom.js").Content} Content */

/**
 * @param {Content} title
 * @param {Content} [subtitle]
 * @param {Content} [actions]
 */
export function heading(title, subtitle, actions) {
  return tag(
    "div.heading",
    tag("div", tag("h2", title), hasContent(subtitle) && tag("p.subtitle", subtitle)),
    actions && tag("div.actions", actions),
  );
}

/**
 * @param {Content} title
 * @param {Content} content A section without any is left out.
 */
export function section(title, content) {
  return hasContent(content) && tag("section.card", tag("h3", title), tag("div.body", content));
}

/**
 * A wide and a narrow column, which stand one under the other on a phone.
 * @param {Content} main
 * @param {Content} side
 */
export function columns(main, side) {
  return tag("div.columns", tag("div", main), tag("div", side));
}

/**
 * A table that scrolls sideways where it must.
 * @param {string} selector
 * @param {string} name
 * @param {Content[]} heads
 * @param {Content} rows
 */
export function table(selector, name, heads, rows) {
  const cells = heads.map((head) => (head && typeof head === "string" ? columnHead(head) : head));
  const attributes = { "aria-label": name, style: { "--columns": heads.length } };
  const made = element(selector, attributes, tag("thead", tag("tr", cells)), tag("tbody", rows));
  return element("div.scroller", { role: "region", "aria-label": name, tabindex: 0 }, made);
}

/**
 * @param {Content} content
 * @param {string} [selector]
 */
export function columnHead(content, selector = "th") {
  return element(selector, { scope: "col" }, content);
}

/**
 * The note with a capital, unless it starts with a name such as exact_match or stats.json.
 * @param {string} note
 */
export function capitalized(note) {
  return note.replace(/^[a-z]+(?=[ ,])/, (word) => word[0].toUpperCase() + word.slice(1));
}

/** @param {string} note */
export function sentence(note) {
  const text = capitalized(note);
  const parts = (/[.?]$/.test(text) ? text : `${text}.`).split("`");
  return parts.map((part, place) => (place % 2 ? tag("code", part) : part));
}

/**
 * @param {string} selector
 * @param {Content[]} items Those that are absent are left out, and so is a list without any.
 */
export function bullets(selector, items) {
  const lines = items.filter(hasContent).map((item) => tag("li", item));
  return lines.length > 0 && tag(selector, lines);
}

/**
 * How the numbers of a view were made, folded away.
 * @param {string[]} notes
 */
export function methods(notes) {
  const items = [...new Set(notes)].filter(Boolean).map(sentence);
  return fold("methods", "Methods and notes", bullets("ul.notes", items));
}

/**
 * @param {string} what
 * @param {Content} why
 */
export function emptyState(what, why) {
  return tag("div.empty", tag("p", tag("strong", what)), tag("p", why));
}

/** @param {string} noun */
export function notFound(noun) {
  return [
    heading("Not found"),
    emptyState(
      `This report has no such ${noun}.`,
      "The link may be incomplete, or may have been made for another report.",
    ),
  ];
}
