// The list of instances: which rows pass the filters of an address, and in what order.

import { listItem, piece, readIndex } from "./pieces.js";
import { searchFor } from "./search.js";

/** @typedef {{ run: number, row: number, rows: RunRows }} Row */

// A filter on a column is the parameter `is.COLUMN=LABEL`.
export const COLUMN_FILTER = "is.";
export const ANY_FAILURE = "any";

/**
 * @param {number} run
 * @returns {Promise<RunRows>}
 */
export function readRows(run) {
  return piece(`rows/${run}`);
}

/** @param {number[]} steps */
export function runningTotals(steps) {
  let total = 0;
  return steps.map((step) => {
    total += step;
    return total;
  });
}

/**
 * The rows of the selection with this number. An unknown one has none.
 * @param {Index} index
 * @param {number} number
 */
export async function readSelection({ selections: { count, perPiece } }, number) {
  if (!(Number.isInteger(number) && number >= 0 && number < count)) return new Set();
  return new Set(runningTotals(await listItem("selections", number, perPiece)));
}

/**
 * The selection of each run that the parameter `behind` names, as in `0-12,3-15`.
 * @param {Query} query
 */
function selectionsOf(query) {
  const named = String(query.behind).split(",");
  return new Map(
    named.map((text) => /** @type {[number, number]} */ (text.split("-").map(Number))),
  );
}

/**
 * The runs that pass the parameters `runs`, `model`, `task` and `behind`.
 * @param {Index} index
 * @param {Query} query
 */
export function chosenRuns(index, query) {
  const [named, selections] = [new Set(String(query.runs).split(",")), selectionsOf(query)];
  return [...index.runs.keys()].filter(
    (run) =>
      (!query.runs || named.has(String(run))) &&
      (!query.model || query.model === index.runs[run].label.model) &&
      (!query.task || query.task === index.runs[run].task) &&
      (!query.behind || selections.has(run)),
  );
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
function valueNumbers({ rows, row }, column) {
  const values = rows.values[column]?.[row] ?? [];
  return typeof values === "number" ? [values] : values;
}

/**
 * The row's values in the column with this name.
 * @param {Index} index
 * @param {Row} row
 * @param {string} name
 */
export function valuesOf(index, row, name) {
  const column = index.columns.findIndex((column) => column.name === name);
  const values = valueNumbers(row, column).map((number) => index.columns[column].values[number]);
  return values.filter((value) => value !== null);
}

/**
 * The metric that a list shows for each of its runs: the one that the address names, if any of
 * them has it, and otherwise each run's own.
 * @param {Index} index
 * @param {Query} query
 * @returns {Promise<Map<number, string>>}
 */
export async function metricsByRun(index, query) {
  const [runs, named] = [chosenRuns(index, query), String(query.metric ?? "")];
  const tables = await Promise.all(runs.map(readRows));
  const isKnown = tables.some((rows) => scoresOf(rows, named).length > 0);
  return new Map(runs.map((run) => [run, isKnown ? named : (index.runs[run].metric ?? "")]));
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
 * The tests of the filters on columns, of the search and of the parameter `behind`.
 * @param {Index} index
 * @param {Query} query
 */
async function testsOf(index, query) {
  /** @type {((row: Row) => boolean)[]} */
  const tests = [];
  index.columns.forEach(({ name, labels }, column) => {
    const label = query[COLUMN_FILTER + name];
    const value = labels.indexOf(String(label));
    if (name === "failure" && label === ANY_FAILURE) {
      tests.push((row) => valuesOf(index, row, name).length > 0);
    } else if (label != null) tests.push((row) => valueNumbers(row, column).includes(value));
  });
  if (query.behind) {
    const rowsByRun = new Map();
    for (const [run, number] of selectionsOf(query)) {
      rowsByRun.set(run, await readSelection(index, number));
    }
    tests.push(({ run, row }) => rowsByRun.get(run).has(row));
  }
  const words = String(query.q ?? "").trim();
  if (words) tests.push(await searchFor(words, chosenRuns(index, query)));
  return tests;
}

/** @param {Query} query */
export async function matchingRows(query) {
  const index = await readIndex();
  const [tests, metrics] = await Promise.all([testsOf(index, query), metricsByRun(index, query)]);
  const passes = scoreTest(query);
  /** @type {Row[]} */
  const found = [];
  for (const [run, metric] of metrics) {
    const rows = await readRows(run);
    for (let row = 0; row < rows.id.length; row++) {
      const candidate = { run, row, rows };
      if (passes(scoreOf(candidate, metric)) && tests.every((test) => test(candidate))) {
        found.push(candidate);
      }
    }
  }
  if (query.sort !== "score") return found;
  return sortedBy(found, (row) => scoreOf(row, metrics.get(row.run) ?? ""), query.order === "down");
}

/**
 * How many instances the rows are. The trials and perturbed copies of one count once in each run.
 * @param {Row[]} found
 */
export function instanceCount(found) {
  return new Set(found.map(({ run, row, rows }) => run * 2 ** 32 + rows.instance[row])).size;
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

/**
 * @template T
 * @param {T[]} items
 * @param {(item: T) => string} textOf
 * @param {boolean} isDown
 */
export function sortedByText(items, textOf, isDown) {
  const { compare } = new Intl.Collator("en", { numeric: true });
  return [...items].sort((a, b) => (isDown ? -1 : 1) * compare(textOf(a), textOf(b)));
}
