// Text from a run, shown as it is. What would be invisible is marked by styles, and not replaced.

import { element, tag } from "./dom.js";
import { isOpen, showAllButton } from "./folds.js";

/** @typedef {import("./dom.js").Content} Content */
/** @typedef {{ text: string, mark?: "del" | "ins" }} Stretch */

/**
 * How to show a text that is compared with another.
 * @typedef {object} Differences
 * @property {Stretch[]} stretches The text, in parts that are marked or not.
 * @property {number} first The place of the first character that differs.
 */

// Spaces that are repeated or at the edge of a line.
const SPACE = /( {2,}|^ | $|[\t\u00a0])/;
// Line breaks at the start or the end of the text.
const NEWLINE = /((?<!.)\n|\n(?=\n{0,20}(?!.)))/;
// Characters without a shape. Joiners are left alone, since Persian and emoji need them.
const SHAPELESS = /(?!\n|\u200c|\u200d|[\u{e0020}-\u{e007f}])[\p{Cc}\p{Cf}\p{Cs}\u2028\u2029]/u;
const UNSEEN = new RegExp([SPACE, NEWLINE, SHAPELESS].map((part) => part.source).join("|"), "gmsu");
const MOST_MARKS = 2000;
const LIKE_ANOTHER_TYPE = /^(-?\d[\d.eE+-]*|true|false|null|NaN|-?Infinity|\[\]|\{\})$/;
// A long text shows this much until it is unfolded, from a little before its first difference.
const PREVIEW = /^(?:[^\n]*\n){0,5}[^\n]*/;
const PREVIEW_LENGTH = 320;
const CONTEXT_LENGTH = 80;

/**
 * @param {string} text
 * @param {boolean} [isWhole] False for a part of a text, whose edges are not those of a line.
 */
function marked(text, isWhole = true) {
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
 * The stretches, or what they have between two places of their text.
 * @param {Stretch[]} stretches
 */
export function stretchesView(stretches, from = 0, to = Infinity) {
  let end = 0;
  return stretches.map(({ text, mark }) => {
    const start = end;
    end += text.length;
    const part = text.slice(Math.max(0, from - start), Math.max(0, to - start));
    const isWhole = stretches.length === 1 && part === text;
    return part && (mark ? tag(mark, marked(part)) : marked(part, isWhole));
  });
}

/**
 * The start of a word shortly before this place, or else of the character there.
 * @param {string} text
 * @param {number} place
 */
export function wordStart(text, place) {
  if (place <= 0) return 0;
  const start = text.lastIndexOf(" ", place) + 1;
  if (start > 0 && place - start < 20) return start;
  return /[\udc00-\udfff]/.test(text[place]) ? place - 1 : place;
}

/** @param {string} text */
export function isLong(text) {
  return text.length > 1.5 * PREVIEW_LENGTH || text.split("\n", 11).length > 10;
}

/**
 * The start and the end of the part of a long text that is shown while it is folded.
 * @param {string} text
 * @param {number} first
 */
function previewOf(text, first) {
  const lineStarts = [...text.slice(0, first).matchAll(/\n/g)].map(({ index }) => index + 1);
  const from = Math.max(wordStart(text, first - CONTEXT_LENGTH), lineStarts.at(-3) ?? 0);
  const lines = PREVIEW.exec(text.slice(from))?.[0] ?? "";
  const isCut = lines.length > PREVIEW_LENGTH;
  return [from, isCut ? wordStart(text, from + PREVIEW_LENGTH) : from + lines.length];
}

/**
 * @param {Value | null | undefined} value
 * @param {string} [name] With one, a long text is folded behind "Show all".
 * @param {Differences} [differences]
 * @returns {Content}
 */
export function literal(value, name, differences) {
  if (!value) return tag("span.absent", "absent");
  const [text, isString] = value;
  if (!isString) return tag("span.json", text);
  if (!text) return emptyText();
  const stretches = differences?.stretches ?? [{ text }];
  const button = name !== undefined && isLong(text) && showAllButton(name, text.length);
  if (!button || isOpen(name)) {
    return [element("span.text", { dir: "auto" }, stretchesView(stretches)), button];
  }
  const [from, to] = previewOf(text, differences?.first ?? 0);
  // What is folded stays in the document, for printing.
  /** @type {(start: number, end: number) => Content} */
  const folded = (start, end) =>
    start < end && tag("span.folded", tag("span", stretchesView(stretches, start, end)));
  const parts = [folded(0, from), stretchesView(stretches, from, to), folded(to, text.length)];
  return [element("span.text", { dir: "auto" }, parts), button];
}

export function emptyText() {
  return element("span.text.blank", { role: "img", "aria-label": "empty text" });
}

/**
 * As `literal`, where the type matters: the text 7 gets quotes, and the number does not.
 * @type {typeof literal}
 */
export function typedLiteral(value, name, differences) {
  const isAmbiguous = value?.[1] && LIKE_ANOTHER_TYPE.test(value[0]);
  return isAmbiguous ? tag("span.text.quoted", value[0]) : literal(value, name, differences);
}

/**
 * As `literal`, in a box.
 * @type {typeof literal}
 */
export function passage(value, name, differences) {
  return tag("div.passage", literal(value, name, differences));
}

/**
 * The fields that have not been taken, with the long ones last.
 * @param {import("../data/fields.js").Fields} fields
 */
export function pairList(fields) {
  const pairs = [...fields.pairs].sort(([, [a]], [, [b]]) => Number(isLong(a)) - Number(isLong(b)));
  const items = pairs.map(([path, value]) =>
    tag(
      isLong(value[0]) ? "div.long" : "div",
      tag("dt", pathText(path)),
      tag("dd", typedLiteral(value, fields.pathOf(path))),
    ),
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
  return name.split(/(?<=[.:,=_/])(?!\d)/).map((part, place) => [place > 0 && tag("wbr"), part]);
}

/**
 * Where the text has the words of a search, in any case and with any white space between them.
 * @param {string | null} text
 * @param {string} words
 */
export function findWords(text, words) {
  const pattern = words
    .trim()
    .replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&")
    .replace(/\s+/g, "\\s+");
  return text && pattern ? new RegExp(pattern, "iu").exec(text) : null;
}

/**
 * The start of a text, or the part around the words that were searched for.
 * @param {string} text
 * @param {string} [words]
 */
export function excerpt(text, words = "") {
  if (!text) return emptyText();
  const found = findWords(text, words);
  if (!found) return element("span.excerpt", { dir: "auto" }, text.slice(0, PREVIEW_LENGTH));
  const from = found.index > 60 ? wordStart(text, found.index - 30) : 0;
  const end = found.index + found[0].length;
  return element(
    "span.excerpt",
    { dir: "auto" },
    from > 0 && "… ",
    text.slice(from, found.index),
    tag("mark", found[0]),
    text.slice(end, end + PREVIEW_LENGTH),
  );
}
