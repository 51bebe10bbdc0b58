// Text from a run, shown as it is. What would be invisible is marked by styles, and not replaced.

import { element, tag } from "./dom.js";

// Spaces that are repeated or at the edge of a line.
const SPACE = /( {2,}|^ | $|[\t\u00a0])/;
// Line breaks at the start or the end of the text.
const NEWLINE = /((?<!.)\n|\n(?=\n{0,20}(?!.)))/;
// Characters without a shape. Joiners are left alone, since Persian and emoji need them.
const SHAPELESS = /(?!\n|\u200c|\u200d|[\u{e0020}-\u{e007f}])[\p{Cc}\p{Cf}\p{Cs}\u2028\u2029]/u;
const UNSEEN = new RegExp([SPACE, NEWLINE, SHAPELESS].map((each) => each.source).join("|"), "gmsu");
const MOST_MARKS = 2000;
const LIKE_ANOTHER_TYPE = /^(-?\d[\d.eE+-]*|true|false|null|NaN|-?Infinity|\[\]|\{\})$/;

/**
 * @param {string} text
 * @param {boolean} [isWhole] False for a part of a text, whose edges are not those of a line.
 */
export function marked(text, isWhole = true) {
  const parts = [];
  let end = 0;
  for (const found of text.matchAll(UNSEEN)) {
    if (parts.length > 2 * MOST_MARKS) break;
    if (!isWhole && found[0] === " " && [0, text.length - 1].includes(found.index)) continue;
    const code = found[0].codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0");
    const mark = found[1]
      ? tag("span.space", found[0])
      : element(found[2] ? "span.newline" : "span.unseen", { "data-code": `U+${code}` }, found[0]);
    parts.push(text.slice(end, found.index), mark);
    end = found.index + found[0].length;
  }
  return [...parts, text.slice(end)];
}

/**
 * @param {Value | null | undefined} value
 * @param {import("./dom.js").Content} [content] The text, if it has marks of its own.
 */
export function literal(value, content) {
  if (!value) return tag("span.absent", "absent");
  const [text, isString] = value;
  if (!isString) return tag("span.json", text);
  return text ? element("span.text", { dir: "auto" }, content ?? marked(text)) : emptyText();
}

export function emptyText() {
  return element("span.text.blank", { role: "img", "aria-label": "empty text" });
}

/**
 * As `literal`, where the type matters: the text 7 gets quotes, and the number does not.
 * @param {Value | null | undefined} value
 * @param {import("./dom.js").Content} [content]
 */
export function typedLiteral(value, content) {
  const shown = literal(value, content);
  if (value?.[1] && LIKE_ANOTHER_TYPE.test(value[0])) shown.classList.add("quoted");
  return shown;
}

/**
 * A box of text, which scrolls if the text is long.
 * @param {Value | null | undefined} value
 * @param {import("./dom.js").Content} [content]
 */
export function passage(value, content) {
  const text = value?.[0] ?? "";
  const isLong = text.length > 1500 || text.split("\n", 21).length > 20;
  const attributes = isLong ? { tabindex: 0 } : {};
  return element(isLong ? "div.passage.long" : "div.passage", attributes, literal(value, content));
}

/** @param {Pair[]} pairs */
export function pairList(pairs) {
  const items = pairs.map(([path, value]) =>
    tag("div", tag("dt", pathText(path)), tag("dd", typedLiteral(value))),
  );
  return items.length > 0 && tag("dl.pairs", items);
}

/** @param {string} path */
export function pathText(path) {
  return element("code.path", { dir: "ltr" }, breakable(path));
}

/**
 * A long name, with places to break it after its punctuation.
 * @param {string} name
 */
export function breakable(name) {
  return name.split(/(?<=[.:,=_])(?!\d)/).map((part) => [part, tag("wbr")]);
}

/**
 * The start of a text, or the part around the words that were searched for.
 * @param {string | null} text
 * @param {string} [words]
 */
export function excerpt(text, words = "") {
  if (!text) return text === null ? tag("span.absent", "none") : emptyText();
  const pattern = new RegExp(words.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&"), "iu");
  const found = words ? pattern.exec(text) : null;
  const start = found && found.index > 60 ? text.lastIndexOf(" ", found.index - 30) + 1 : 0;
  const from = found ? Math.max(start, found.index - 60) : 0;
  const content = found
    ? [
        from > 0 && "… ",
        text.slice(from, found.index),
        tag("mark", found[0]),
        text.slice(found.index + found[0].length, found.index + found[0].length + 300),
      ]
    : text.slice(0, 360);
  return element("span.excerpt", { dir: "auto" }, content);
}
