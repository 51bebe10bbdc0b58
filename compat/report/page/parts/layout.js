// What the views are made of: headings, sections, tables, notes and empty states.

import { element, tag } from "./dom.js";

/** @typedef {import("./dom.js").Content} Content */

/**
 * @param {Content} title
 * @param {Content} [subtitle]
 * @param {Content} [actions]
 */
export function heading(title, subtitle, actions) {
  return tag(
    "div.heading",
    tag("div", tag("h2", title), subtitle && tag("p.subtitle", subtitle)),
    actions && tag("div.actions", actions),
  );
}

/**
 * @param {Content} title
 * @param {Content} content A section without any is left out.
 */
export function section(title, content) {
  const body = tag("div.body", content);
  return body.hasChildNodes() && tag("section.card", tag("h3", title), body);
}

/**
 * @param {Content} title
 * @param {Content} content
 * @param {boolean} [open]
 */
export function disclosure(title, content, open = false) {
  const body = tag("div.body", content);
  return body.hasChildNodes() && element("details", { open }, tag("summary", title), body);
}

/**
 * A table that scrolls sideways where it must.
 * @param {string} selector
 * @param {string} name
 * @param {(HTMLElement | string | false)[]} heads
 * @param {Content} rows
 */
export function table(selector, name, heads, rows) {
  const cells = heads.map((each) => (typeof each === "string" ? columnHead(each) : each));
  const made = tag(selector, tag("thead", tag("tr", cells)), tag("tbody", rows));
  made.ariaLabel = name;
  return element("div.scroller", { role: "region", "aria-label": name, tabindex: 0 }, made);
}

/**
 * @param {Content} content
 * @param {string} [selector]
 */
export function columnHead(content, selector = "th") {
  return element(selector, { scope: "col" }, content);
}

/** @param {string} note */
export function sentence(note) {
  const text = note.replace(/^[a-z]+(?=[ ,])/, (word) => word[0].toUpperCase() + word.slice(1));
  const parts = (/[.?]$/.test(text) ? text : `${text}.`).split("`");
  return parts.map((part, place) => (place % 2 ? tag("code", part) : part));
}

/**
 * @param {string[]} notes
 * @param {string} [title]
 */
export function noteList(notes, title = "Notes") {
  const items = notes.map((note) => tag("li", sentence(note)));
  return items.length > 0 && tag("section.notes", tag("h3", title), tag("ul", items));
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
