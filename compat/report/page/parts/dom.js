// Describes elements, which Preact makes or updates in place. A string always becomes a text node,
// so no text from a run can become markup.

import { h, render } from "../vendor/preact.mjs";

/** @typedef {import("../vendor/preact.mjs").VNode} VNode */
/** @typedef {VNode | string | null | undefined | false | 0 | Content[]} Content */
/** @typedef {Record<string, unknown>} Attributes */

/**
 * Absent content keeps its place, so that Preact matches what follows with the same elements.
 * @param {Content} content
 * @returns {unknown}
 */
function childrenOf(content) {
  return Array.isArray(content) ? content.map(childrenOf) : content || null;
}

/**
 * @param {Content} content
 * @returns {boolean}
 */
export function hasContent(content) {
  return Array.isArray(content) ? content.some(hasContent) : Boolean(content);
}

/**
 * @param {string} selector A tag with any classes, such as "p.note".
 * @param {Attributes} [attributes] Those that are null or false are left out.
 * @param {Content[]} content
 */
export function element(selector, attributes = {}, ...content) {
  const [name, ...classes] = selector.split(".");
  /** @type {[string, unknown][]} */
  const given = Object.entries({ class: classes.join(" ") || null, ...attributes });
  const props = Object.fromEntries(given.filter(([, value]) => value != null && value !== false));
  return h(name, props, ...content.map(childrenOf));
}

/**
 * An element without attributes.
 * @param {string} selector
 * @param {Content[]} content
 */
export function tag(selector, ...content) {
  return element(selector, {}, ...content);
}

/**
 * Words for a screen reader alone.
 * @param {string} text
 */
export function spoken(text) {
  return tag("span.spoken", text);
}

/**
 * Make `parent` show the content. Elements that stay keep their focus and their scroll position.
 * @param {Element} parent
 * @param {Content} content
 */
export function show(parent, content) {
  render(childrenOf(content), parent);
}
