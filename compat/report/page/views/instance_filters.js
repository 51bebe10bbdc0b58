// The controls above the list of instances.

import { once } from "../data/pieces.js";
import { ANY_FAILURE, COLUMN_FILTER, chosenRuns, readRows, scoresOf } from "../data/rows.js";
import { prepareSearch } from "../data/search.js";
import { choicesOf, menu, numberField, searchField } from "../parts/controls.js";
import { tag } from "../parts/dom.js";
import { fold } from "../parts/folds.js";
import { runChoices } from "../parts/labels.js";
import { counted, scoreText } from "../parts/numbers.js";

/** @typedef {import("../parts/controls.js").Choice} Choice */

// With more values than this, scores are filtered by a range.
const MOST_SCORES_LISTED = 6;
// More menus than this are folded away until one is used.
const MOST_COLUMN_MENUS = matchMedia("(max-width: 40rem)").matches ? 1 : 8;
const TITLES = new Map([
  ["split", "Split"],
  ["sub_split", "Sub-split"],
  ["perturbation", "Perturbation"],
  ["train_trial_index", "Trial"],
  ["failure", "Failure"],
]);
/** @type {Choice} */
const ALL = ["", "All"];

/**
 * @param {Index} index
 * @param {Query} query
 */
function runMenus(index, query) {
  const pool = chosenRuns(index, { behind: query.behind }).map((run) => index.runs[run]);
  const models = choicesOf(pool.map((run) => run.label.model).sort());
  const tasks = choicesOf(pool.map((run) => run.task).sort());
  const [offered, chosen] = [chosenRuns(index, { ...query, runs: null }), chosenRuns(index, query)];
  /** @type {Choice[]} */
  const runs = [["", `All ${counted(offered.length, "run")}`], ...runChoices(index, offered)];
  if (query.runs && chosen.length !== 1)
    runs.push([query.runs, counted(chosen.length, "chosen run")]);
  const anyRun = () => ({ runs: null });
  return [
    models.length > 1 && menu("Model", "model", query.model, [ALL, ...models], anyRun),
    tasks.length > 1 && menu("Task", "task", query.task, [ALL, ...tasks], anyRun),
    pool.length > 1 && menu("Run", "runs", query.runs, runs),
  ];
}

/**
 * The distinct scores in order, or null if they are many.
 * @param {Score[][]} lists
 */
function fewScores(lists) {
  /** @type {Set<number>} */
  const seen = new Set();
  for (const scores of lists) {
    for (const score of scores) {
      if (typeof score === "number" && seen.add(score).size > MOST_SCORES_LISTED) return null;
    }
  }
  return [...seen].sort((a, b) => a - b);
}

/**
 * @param {Index} index
 * @param {RunRows[]} tables
 * @param {string[]} shown The metric of each of the tables.
 * @param {Query} query
 */
function scoreControls(index, tables, shown, query) {
  const names = [...new Set(tables.flatMap((rows) => Object.keys(rows.scores)))].sort();
  const main = index.metrics.map(({ name }) => name).filter((name) => names.includes(name));
  const others = names.filter((name) => !main.includes(name));
  const distinct = [...new Set(shown)].filter(Boolean);
  /** @type {Choice[]} */
  const metrics = choicesOf(main);
  for (const name of others) metrics.push([name, name, "Other stats"]);
  if (distinct.length !== 1 || query.metric) metrics.unshift(["", "Each task's own"]);
  const few = fewScores(tables.map((rows, place) => scoresOf(rows, shown[place])));
  /** @type {Choice[]} */
  const scores = [ALL, ["any", "Has a score"], ["none", "Has no score"]];
  for (const score of few ?? []) scores.push([score, scoreText(score)]);
  const unfiltered = () => ({ score: null, min: null, max: null });
  return (
    names.length > 0 && [
      menu("Metric", "metric", distinct.length === 1 ? distinct[0] : "", metrics, unfiltered),
      menu("Score", "score", query.score, scores),
      (!few || query.min || query.max) && [
        numberField("At least", "min", query),
        numberField("At most", "max", query),
      ],
    ]
  );
}

/**
 * For each column, the numbers of the values that a run has in it.
 * @type {(rows: RunRows) => number[][]}
 */
const valuesByColumn = once((rows) => rows.values.map((column) => [...new Set(column.flat())]));

/**
 * @param {RunRows[]} tables
 * @param {number} column
 */
function valuesIn(tables, column) {
  return [...new Set(tables.flatMap((rows) => valuesByColumn(rows)[column]))].sort((a, b) => a - b);
}

/**
 * @param {Index} index
 * @param {RunRows[]} tables
 * @param {Query} query
 */
function columnMenus(index, tables, query) {
  const menus = index.columns.flatMap(({ name, labels }, column) => {
    const [chosen, present] = [query[COLUMN_FILTER + name], valuesIn(tables, column)];
    const choices = choicesOf(present.map((value) => labels[value]));
    if (name === "failure") choices.unshift([ANY_FAILURE, "Any failure"]);
    // A menu with one choice filters nothing, but that no request failed is worth seeing.
    const isShown = chosen != null || present.length > 1 || name === "failure";
    const title = TITLES.get(name) ?? name;
    return isShown ? [menu(title, COLUMN_FILTER + name, chosen, [ALL, ...choices])] : [];
  });
  const controls = tag("div.controls", menus);
  if (menus.length <= MOST_COLUMN_MENUS) return controls;
  const isUsed = Object.keys(query).some((name) => name.startsWith(COLUMN_FILTER));
  return fold("filters", "More filters", controls, isUsed);
}

/**
 * @param {Index} index
 * @param {Query} query
 * @param {Map<number, string>} metrics The metric that the list shows for each of its runs.
 */
export async function filterControls(index, query, metrics) {
  const runs = [...metrics.keys()];
  const tables = await Promise.all(runs.map(readRows));
  return [
    tag(
      "div.controls",
      searchField(query, "Texts, annotations, data or an id", () => prepareSearch(runs)),
      runMenus(index, query),
      scoreControls(index, tables, [...metrics.values()], query),
    ),
    columnMenus(index, tables, query),
  ];
}
