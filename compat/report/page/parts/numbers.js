// Numbers as the commands print them.

import { element } from "./dom.js";

/** @param {number} size */
function digits(size) {
  if (size > 0 && size < 0.001) return String(Number(size.toPrecision(3)));
  // Only an odd number of sixteenths lies halfway at three decimals. Python rounds it to even.
  return ((size * 16) % 2 === 1 ? Math.round(size * 500) / 500 : size).toFixed(3);
}

/**
 * @param {Score} score
 * @param {string} [plus] What stands before a number that is not negative.
 */
export function scoreText(score, plus = "") {
  if (typeof score !== "number") return score ?? "–";
  return (score < 0 ? "−" : plus) + digits(Math.abs(score));
}

/**
 * A rounded score that keeps its exact value.
 * @param {Score} score
 * @param {string} [plus]
 */
export function scoreData(score, plus) {
  return element(
    "data",
    { value: String(score ?? ""), title: String(score ?? "") },
    scoreText(score, plus),
  );
}

/**
 * @param {Interval} interval
 * @param {string} [plus]
 */
export function intervalData([low, high], plus) {
  return [scoreData(low, plus), low < 0 || plus ? " to " : "–", scoreData(high, plus)];
}

/** @param {number} count */
export function countText(count) {
  // Not toLocaleString, whose first call loads locale data and delays the first view.
  return String(count).replace(/\B(?=(\d{3})+$)/g, ",");
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${countText(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * As in "a, b and c". Of many, the first few and a count.
 * @param {string[]} names
 */
export function listText(names) {
  const shown = names.length > 5 ? [...names.slice(0, 4), `${names.length - 4} others`] : names;
  return [shown.slice(0, -1).join(", "), shown.at(-1)].filter(Boolean).join(" and ");
}
