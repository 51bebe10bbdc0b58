// Builds elements. A string always becomes a text node, so no text from a run can become markup.

/** @typedef {Node | string | null | undefined | false | 0 | Content[]} Content */
/** @typedef {Record<string, string | number | boolean | null | undefined | EventListener>} Attributes */

/**
 * @param {Content} content
 * @returns {(Node | string)[]}
 */
export function nodesOf(content) {
  if (Array.isArray(content)) return content.flatMap(nodesOf);
  return content ? [content] : [];
}

/**
 * @param {string} selector A tag with any classes, such as "p.note".
 * @param {Attributes} [attributes] A function listens to the event of that name.
 * @param {Content[]} content
 */
export function element(selector, attributes = {}, ...content) {
  const [tag, ...classes] = selector.split(".");
  const made = document.createElement(tag);
  if (classes.length) made.className = classes.join(" ");
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") made.addEventListener(name, value);
    else if (value != null && value !== false) {
      made.setAttribute(name, value === true ? "" : String(value));
    }
  }
  for (const node of nodesOf(content)) made.append(node);
  return made;
}

/**
 * An element without attributes.
 * @param {string} selector
 * @param {Content[]} content
 */
export function tag(selector, ...content) {
  return element(selector, {}, content);
}

/**
 * Words for a screen reader alone.
 * @param {string} text
 */
export function spoken(text) {
  return tag("span.spoken", text);
}
