// The controls above the list of instances.

import {
  ANY_FAILURE,
  COLUMN_FILTER,
  chosenRuns,
  metricOf,
  readRows,
  scoresOf,
} from "../data/rows.js";
import { menu, numberField } from "../parts/controls.js";
import { runChoices } from "../parts/labels.js";
import { counted, scoreText } from "../parts/numbers.js";

/** @typedef {import("../parts/controls.js").Choice} Choice */

// With more values than this, scores are filtered by a range.
const MOST_SCORES_LISTED = 6;
const TITLES = new Map([
  ["split", "Split"],
  ["sub_split", "Sub-split"],
  ["perturbation", "Perturbation"],
  ["train_trial_index", "Trial"],
  ["failure", "Failure"],
  ["task", "Task"],
]);

/**
 * @param {Index} index
 * @param {Query} query
 */
function runMenu(index, query) {
  const chosen = chosenRuns(index, query);
  /** @type {Choice[]} */
  const choices = [["", `All ${counted(index.runs.length, "run")}`]];
  if (query.runs && chosen.length !== 1) {
    choices.push([query.runs, `${counted(chosen.length, "chosen run")}`]);
  }
  choices.push(...runChoices(index, [...index.runs.keys()]));
  return index.runs.length > 1 && menu("Run", "runs", query.runs, choices);
}

/**
 * @param {RunRows[]} tables
 * @param {string} metric
 */
function fewScores(tables, metric) {
  /** @type {Set<number>} */
  const seen = new Set();
  for (const rows of tables) {
    for (const score of scoresOf(rows, metric)) {
      if (typeof score === "number" && seen.add(score).size > MOST_SCORES_LISTED) return null;
    }
  }
  return [...seen].sort((a, b) => a - b);
}

/**
 * @param {Index} index
 * @param {RunRows[]} tables
 * @param {Query} query
 */
function scoreControls(index, tables, query) {
  const metric = metricOf(index, query);
  const names = [...new Set(tables.flatMap((rows) => Object.keys(rows.scores)))].sort();
  const main = index.metrics.map(({ name }) => name).filter((name) => names.includes(name));
  /** @type {Choice[]} */
  const metrics = [...new Set([...main, ...names])].map((name) => [
    name,
    name,
    main.includes(name) ? undefined : "Other stats",
  ]);
  const few = fewScores(tables, metric);
  /** @type {Choice[]} */
  const scores = [
    ["", "All"],
    ["any", "Has a score"],
    ["none", "Has no score"],
    ...(few ?? []).map((score) => /** @type {Choice} */ ([score, scoreText(score)])),
  ];
  return (
    names.length > 0 && [
      menu("Metric", "metric", metric, metrics, { score: null, min: null, max: null }),
      menu("Score", "score", query.score, scores),
      (!few || query.min || query.max) && [
        numberField("At least", "min", query),
        numberField("At most", "max", query),
      ],
    ]
  );
}

/**
 * @param {RunRows[]} tables
 * @param {number} column
 */
function valuesIn(tables, column) {
  /** @type {Set<number>} */
  const seen = new Set();
  for (const rows of tables) {
    for (const each of rows.values[column] ?? []) {
      if (typeof each === "number") seen.add(each);
      else for (const value of each) seen.add(value);
    }
  }
  return [...seen].sort((a, b) => a - b);
}

/**
 * The controls that are always on show, and the menus of the slices.
 * @param {Index} index
 * @param {Query} query
 */
export async function filterControls(index, query) {
  const tables = await Promise.all(chosenRuns(index, query).map(readRows));
  const menus = index.columns.map(({ name, values }, column) => {
    const [chosen, present] = [query[COLUMN_FILTER + name], valuesIn(tables, column)];
    /** @type {Choice[]} */
    const choices = present.map((value) => [values[value], values[value]]);
    if (name === "failure") choices.unshift([ANY_FAILURE, "Any failure"]);
    // A menu with one choice filters nothing, but that no request failed is worth seeing.
    const isShown = chosen != null || present.length > 1 || name === "failure";
    const title = TITLES.get(name) ?? name;
    return isShown && menu(title, COLUMN_FILTER + name, chosen, [["", "All"], ...choices]);
  });
  const isSlice = index.columns.map(({ name }) => !TITLES.has(name));
  return {
    usual: [
      runMenu(index, query),
      scoreControls(index, tables, query),
      menus.filter((_, column) => !isSlice[column]),
    ],
    slices: menus.filter((each, column) => each && isSlice[column]),
  };
}
