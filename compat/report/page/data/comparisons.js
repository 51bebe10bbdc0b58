// Two runs, paired by Python. Each pair of runs is stored once, and may be shown either way round.

import { piece } from "./pieces.js";
import { readRows, scoreOf, sortedBy } from "./rows.js";

/** @typedef {import("./rows.js").Row} Row */
/** @typedef {{ a: Row, b: Row, cause: string }} Change */

/**
 * The runs that the page can set beside this one.
 * @param {Index} index
 * @param {number} run
 */
export function partnersOf(index, run) {
  const pairs = index.comparisons.filter((pair) => pair.includes(run));
  return pairs.map(([a, b]) => (a === run ? b : a)).sort((a, b) => a - b);
}

/**
 * @param {PairedDifference} found
 * @returns {PairedDifference}
 */
function reversed(found) {
  const { difference, interval, means, unpaired } = found;
  return {
    ...found,
    difference: -difference,
    interval: interval && [-interval[1], -interval[0]],
    means: [means[1], means[0]],
    unpaired: [unpaired[1], unpaired[0]],
  };
}

/**
 * @param {number} a
 * @param {number} b
 * @returns {Promise<Comparison>}
 */
export async function readComparison(a, b) {
  if (a < b) return piece(`comparison/${a}/${b}`);
  const stored = await readComparison(b, a);
  const metrics = Object.entries(stored.metrics).map(([name, each]) => [name, reversed(each)]);
  return {
    ...stored,
    differences: stored.differences.map(([path, first, second]) => [path, second, first]),
    stepsA: stored.stepsB,
    stepsB: stored.stepsA,
    metrics: Object.fromEntries(metrics),
  };
}

/**
 * The paired instances whose scores differ, largest change first.
 * @param {number} runA
 * @param {number} runB
 * @param {string} metric
 * @returns {Promise<Change[]>}
 */
export async function changesBetween(runA, runB, metric) {
  const [{ stepsA, stepsB, causes, causeNames }, rowsA, rowsB] = await Promise.all([
    readComparison(runA, runB),
    readRows(runA),
    readRows(runB),
  ]);
  let [rowA, rowB] = [0, 0];
  const changes = causes.flatMap((cause, place) => {
    rowA += stepsA[place];
    rowB += stepsB[place];
    const change = {
      a: { run: runA, row: rowA, rows: rowsA },
      b: { run: runB, row: rowB, rows: rowsB },
      cause: causeNames[cause],
    };
    return shift(change, metric) ? [change] : [];
  });
  return sortedBy(changes, (change) => Math.abs(shift(change, metric)), true);
}

/**
 * How far B's score is above A's, by which changes are filtered and ordered.
 * @param {Change} change
 * @param {string} metric
 */
export function shift({ a, b }, metric) {
  const [before, after] = [scoreOf(a, metric), scoreOf(b, metric)];
  return typeof before === "number" && typeof after === "number" ? after - before : 0;
}

/**
 * The changes that pass the filters `cause` and `direction`.
 * @param {Change[]} changes
 * @param {string} metric
 * @param {Query} query
 */
export function chosenChanges(changes, metric, { cause, direction }) {
  return changes.filter(
    (change) =>
      (!cause || change.cause === cause) &&
      (!direction || direction === (shift(change, metric) > 0 ? "up" : "down")),
  );
}
