// The values of A and B next to each other, from their first difference on.

import { amend, currentRoute } from "../route.js";
import { element, tag } from "./dom.js";
import { columnHead, table } from "./layout.js";
import { emptyText, passage, pathText, stretchesView, typedLiteral, wordStart } from "./literal.js";
import { firstDifference, wordDiff } from "./word_diff.js";

/** @typedef {import("./dom.js").Content} Content */
/** @typedef {Value | null | undefined} Side */

export const SIDES = ["A", "B"];

function hasMarks() {
  return currentRoute().query.marks !== "off";
}

export function marksSwitch() {
  const onchange = () =>
    amend({ marks: hasMarks() ? "off" : null, page: currentRoute().query.page });
  const box = element("input", { type: "checkbox", checked: Number(hasMarks()), onchange });
  return tag("label.switch", box, " Mark differing words");
}

/** @param {number} side */
export function sideBadge(side) {
  return tag(side ? "span.side.side-b" : "span.side", SIDES[side]);
}

/**
 * @param {Side} a
 * @param {Side} b
 */
export function areEqual(a, b) {
  return a?.[0] === b?.[0] && a?.[1] === b?.[1];
}

/** @param {Side[]} sides */
function differencesOf([a, b]) {
  if (!a?.[1] || !b?.[1]) return [];
  const first = firstDifference(a[0], b[0]);
  return wordDiff(a[0], b[0], hasMarks()).map((stretches) => ({ stretches, first }));
}

/** @param {Content[]} contents That of A, and that of B. */
export function twoSides(contents) {
  return tag(
    "div.two",
    contents.map((content, side) => tag("div", sideBadge(side), content)),
  );
}

/**
 * A box for the text of each side that has one.
 * @param {Side[]} sides
 * @param {string} name
 */
export function passages(sides, name) {
  const differences = differencesOf(sides);
  return sides.map((value, side) => value && passage(value, name, differences[side]));
}

/**
 * Short forms of two texts, from shortly before the place where they part.
 * @param {string} a
 * @param {string} b
 */
export function excerpts(a, b) {
  const first = firstDifference(a, b);
  const from = first > 60 ? wordStart(a, first - 20) : 0;
  const [partA, partB] = [a, b].map((text) => text.slice(from, first + 300));
  return wordDiff(partA, partB, hasMarks()).map((stretches, side) =>
    [a, b][side]
      ? element("span.excerpt", { dir: "auto" }, from > 0 && "… ", stretchesView(stretches))
      : emptyText(),
  );
}

/**
 * @param {string} name
 * @param {[path: string, a: Side, b: Side][]} fields
 */
export function differenceTable(name, fields) {
  const rows = fields.map(([path, ...sides]) => {
    const differences = differencesOf(sides);
    const cells = sides.map((value, side) =>
      element("td", { "data-side": SIDES[side] }, typedLiteral(value, path, differences[side])),
    );
    return tag("tr", element("th", { scope: "row" }, pathText(path)), cells);
  });
  const heads = ["Path", columnHead(sideBadge(0)), columnHead(sideBadge(1))];
  return rows.length > 0 && table("table.differences", name, heads, rows);
}
