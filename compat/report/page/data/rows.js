// The list of instances: which rows pass the filters of an address, and in what order.

import { piece, readIndex } from "./pieces.js";
import { searchFor } from "./texts.js";

/** @typedef {{ run: number, row: number, rows: RunRows }} Row */

// A filter on a column is the parameter `is.COLUMN=VALUE`.
export const COLUMN_FILTER = "is.";
export const NO_VALUE = "(none)";
export const ANY_FAILURE = "any";

/**
 * @param {number} run
 * @returns {Promise<RunRows>}
 */
export function readRows(run) {
  return piece(`rows/${run}`);
}

/**
 * The runs that the parameter `runs` names. Without it, all.
 * @param {Index} index
 * @param {Query} query
 */
export function chosenRuns(index, query) {
  const named = new Set(String(query.runs).split(",").map(Number));
  return index.runs.map((_, run) => run).filter((run) => !query.runs || named.has(run));
}

/**
 * @param {RunRows} rows
 * @param {string} metric
 * @returns {Score[]}
 */
export function scoresOf(rows, metric) {
  return Object.hasOwn(rows.scores, metric) ? rows.scores[metric] : [];
}

/**
 * @param {Row} row
 * @param {string} metric
 */
export function scoreOf({ rows, row }, metric) {
  return scoresOf(rows, metric)[row] ?? null;
}

/**
 * The numbers of the row's values in a column.
 * @param {Row} row
 * @param {number} column
 */
export function valuesOf({ rows, row }, column) {
  const values = rows.values[column]?.[row] ?? [];
  return typeof values === "number" ? [values] : values;
}

/**
 * The labels of the row's values in the column with this name.
 * @param {Index} index
 * @param {Row} row
 * @param {string} name
 */
export function labelsOf(index, row, name) {
  const column = index.columns.findIndex((each) => each.name === name);
  return valuesOf(row, column).map((value) => index.columns[column].values[value]);
}

/**
 * The metric that a list shows.
 * @param {Index} index
 * @param {Query} query
 */
export function metricOf(index, query) {
  const own = chosenRuns(index, query).map((run) => index.runs[run].metric);
  return String(query.metric ?? own.find(Boolean) ?? "");
}

/**
 * @param {Query} query
 * @returns {(score: Score) => boolean}
 */
function scoreTest({ score: wanted, min, max }) {
  if (wanted === "none") return (score) => typeof score !== "number";
  if (wanted == null && min == null && max == null) return () => true;
  return (score) =>
    typeof score === "number" &&
    (wanted == null || wanted === "any" || score === Number(wanted)) &&
    score >= Number(min ?? -Infinity) &&
    score <= Number(max ?? Infinity);
}

/**
 * @param {Index} index
 * @param {Query} query
 * @returns {Promise<((row: Row) => boolean)[]>}
 */
async function testsOf(index, query) {
  const [metric, passes] = [metricOf(index, query), scoreTest(query)];
  const tests = [(/** @type {Row} */ row) => passes(scoreOf(row, metric))];
  index.columns.forEach(({ name, values }, column) => {
    const label = query[COLUMN_FILTER + name];
    const value = values.indexOf(String(label));
    if (name === "failure" && label === ANY_FAILURE) {
      const none = values.indexOf(NO_VALUE);
      tests.push((row) => !valuesOf(row, column).includes(none));
    } else if (label != null) tests.push((row) => valuesOf(row, column).includes(value));
  });
  if (query.q) {
    const holds = await searchFor(String(query.q));
    tests.push(
      ({ rows, row }) =>
        holds(rows.input[row]) ||
        holds(rows.answer[row]) ||
        holds(rows.mapped[row]) ||
        holds(rows.searched[row]) ||
        holds(rows.id[row]),
    );
  }
  return tests;
}

/** @param {Query} query */
export async function matchingRows(query) {
  const index = await readIndex();
  const runs = chosenRuns(index, query);
  const [tests, tables] = await Promise.all([
    testsOf(index, query),
    Promise.all(runs.map(readRows)),
  ]);
  /** @type {Row[]} */
  const found = [];
  tables.forEach((rows, place) => {
    for (let row = 0; row < rows.id.length; row++) {
      const each = { run: runs[place], row, rows };
      if (tests.every((test) => test(each))) found.push(each);
    }
  });
  if (query.sort !== "score") return found;
  const metric = metricOf(index, query);
  return sortedBy(found, (row) => scoreOf(row, metric), query.order === "down");
}

/**
 * Items without a number come last in either order.
 * @template T
 * @param {T[]} items
 * @param {(item: T) => Score | undefined} numberOf
 * @param {boolean} isDown
 */
export function sortedBy(items, numberOf, isDown) {
  const keys = Float64Array.from(items, (item) => {
    const number = numberOf(item);
    if (typeof number !== "number") return Number.MAX_VALUE;
    return isDown ? -number : number;
  });
  const places = items.map((_, place) => place).sort((a, b) => keys[a] - keys[b]);
  return places.map((place) => items[place]);
}
