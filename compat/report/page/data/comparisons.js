// Two runs, paired by Python. Each pair of runs is stored once, and may be shown either way round.

import { piece } from "./pieces.js";
import { readRows, readSelection, runningTotals, scoreOf, sortedBy } from "./rows.js";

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
 * @param {ComparedScores} found
 * @returns {ComparedScores}
 */
function reversed({ sides, paired, ...rest }) {
  return {
    ...rest,
    sides: [sides[1], sides[0]],
    paired: paired && {
      ...paired,
      difference: -paired.difference,
      interval: paired.interval && [-paired.interval[1], -paired.interval[0]],
      up: paired.down,
      down: paired.up,
    },
  };
}

/**
 * @param {number} a
 * @param {number} b
 * @returns {Promise<Comparison>}
 */
export async function readComparison(a, b) {
  if (a < b) return (await piece(`comparisons/${a}`))[b];
  const stored = await readComparison(b, a);
  const metrics = Object.entries(stored.metrics).map(([name, found]) => [name, reversed(found)]);
  return {
    ...stored,
    differences: stored.differences.map(([path, first, second]) => [path, second, first]),
    stepsA: stored.stepsB,
    stepsB: stored.stepsA,
    metrics: Object.fromEntries(metrics),
  };
}

/**
 * The pairs behind the difference in this metric whose scores differ, largest change first.
 * @param {Index} index
 * @param {number} runA
 * @param {number} runB
 * @param {string} metric
 * @returns {Promise<Change[]>}
 */
export async function changesBetween(index, runA, runB, metric) {
  const [{ stepsA, stepsB, causes, metrics }, rowsA, rowsB] = await Promise.all([
    readComparison(runA, runB),
    readRows(runA),
    readRows(runB),
  ]);
  const behind = Object.hasOwn(metrics, metric) && metrics[metric].sides[0].behind;
  if (!behind) return [];
  const counted = await readSelection(index, behind[0][1]);
  const [inA, inB] = [runningTotals(stepsA), runningTotals(stepsB)];
  const pairs = causes.map((cause, place) => ({
    a: { run: runA, row: inA[place], rows: rowsA },
    b: { run: runB, row: inB[place], rows: rowsB },
    cause: index.causes[cause],
  }));
  const changes = pairs.filter((pair) => counted.has(pair.a.row) && shift(pair, metric) !== 0);
  return sortedBy(changes, (change) => Math.abs(shift(change, metric)), true);
}

/**
 * How far B's score is above A's, by which changes are filtered and ordered.
 * @param {Change} change
 * @param {string} metric
 */
function shift({ a, b }, metric) {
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
