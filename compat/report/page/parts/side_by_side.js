// The values of A and B next to each other, with the differing words marked.

import { element, tag } from "./dom.js";
import { columnHead, table } from "./layout.js";
import { passage, pathText, typedLiteral } from "./literal.js";
import { wordDiff } from "./word_diff.js";

/** @typedef {Value | null | undefined} Side */

/** @param {"A" | "B"} side */
export function sideBadge(side) {
  return tag(`span.side.side-${side.toLowerCase()}`, side);
}

/**
 * @param {Side} a
 * @param {Side} b
 */
export function areEqual(a, b) {
  return a?.[0] === b?.[0] && a?.[1] === b?.[1];
}

/**
 * @param {Side} a
 * @param {Side} b
 */
function marks(a, b) {
  return a?.[1] && b?.[1] ? wordDiff(a[0], b[0]) : [];
}

/**
 * One box if the texts are equal, and otherwise two.
 * @param {Side} a
 * @param {Side} b
 */
export function passagePair(a, b) {
  if (areEqual(a, b)) return [tag("p.facts", "The same in both runs."), passage(a)];
  const [inA, inB] = marks(a, b);
  return tag(
    "div.two",
    tag("div", sideBadge("A"), passage(a, inA)),
    tag("div", sideBadge("B"), passage(b, inB)),
  );
}

/**
 * @param {string} name
 * @param {[path: string, a: Side, b: Side][]} differences
 */
export function differenceTable(name, differences) {
  const rows = differences.map(([path, a, b]) => {
    const [inA, inB] = marks(a, b);
    return tag(
      "tr",
      element("th", { scope: "row" }, pathText(path)),
      element("td", { "data-side": "A" }, typedLiteral(a, inA)),
      element("td", { "data-side": "B" }, typedLiteral(b, inB)),
    );
  });
  const heads = ["Path", columnHead(sideBadge("A")), columnHead(sideBadge("B"))];
  return rows.length > 0 && table("table.differences", name, heads, rows);
}
