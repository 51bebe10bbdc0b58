// What models, runs and rows are called, and which files a run lacks.

import { valuesOf } from "../data/rows.js";
import { addressOf } from "../route.js";
import { element, tag } from "./dom.js";
import { fold } from "./folds.js";
import { bullets } from "./layout.js";
import { breakable } from "./literal.js";
import { counted } from "./numbers.js";

/** @typedef {import("./dom.js").Content} Content */

export const STATE_FILE = "scenario_state.json";
export const SCORES_FILE = "per_instance_stats.json";
// The names of more runs than this are folded away.
const MOST_RUNS_NAMED = 3;

/** @param {Label} label */
export function settingsText({ settings }) {
  return settings.map(([name, value]) => `${name}: ${value}`).join(", ");
}

/** @param {Label} label */
export function labelText(label) {
  return label.settings.length ? `${label.model} [${settingsText(label)}]` : label.model;
}

/**
 * @param {Label} label
 * @param {string} [href]
 */
export function labelView({ model, settings }, href) {
  const chips = settings.map(([name, value]) => [
    " ",
    tag("span.setting", tag("span.name", breakable(name), ": "), tag("bdi", breakable(value))),
  ]);
  const name = element(href ? "a.model" : "bdi.model", { href }, breakable(model));
  return tag("span.label", name, chips.length > 0 && tag("span.settings", chips));
}

/** @param {Index} index */
function hasSeveralTasks(index) {
  return index.runs.some((run) => run.task !== index.runs[0].task);
}

/**
 * @param {Index} index
 * @param {number} run
 */
export function runText(index, run) {
  const { label, task } = index.runs[run];
  return hasSeveralTasks(index) ? `${labelText(label)} on ${task}` : labelText(label);
}

/**
 * @param {Index} index
 * @param {number} run
 * @param {boolean} [isLink]
 */
export function runName(index, run, isLink = true) {
  const { label, task } = index.runs[run];
  const name = labelView(label, isLink ? addressOf("run", { run }) : undefined);
  return [name, hasSeveralTasks(index) && [" ", tag("bdi.task", breakable(task))]];
}

/**
 * The choices of a menu of runs, by task if they have several.
 * @param {Index} index
 * @param {number[]} runs
 * @returns {import("./controls.js").Choice[]}
 */
export function runChoices(index, runs) {
  const isGrouped = runs.some((run) => index.runs[run].task !== index.runs[runs[0]].task);
  return runs.map((run) => {
    const { label, task, hasScores } = index.runs[run];
    const text = isGrouped ? runText(index, run) : labelText(label);
    return [
      run,
      hasScores ? text : `${text} (no per-instance scores)`,
      isGrouped ? task : undefined,
    ];
  });
}

/**
 * What sets a row apart from the plain first trial of its instance.
 * @param {Index} index
 * @param {import("../data/rows.js").Row} row
 */
export function rowChips(index, row) {
  const trials = valuesOf(index, row, "train_trial_index").filter(([trial]) => trial !== "0");
  return [
    valuesOf(index, row, "perturbation").map(([name]) => [" ", tag("span.chip", name)]),
    trials.map(([trial]) => [" ", tag("span.chip", `trial ${trial}`)]),
  ];
}

/**
 * A mark for each way in which the row's requests got no proper answer.
 * @param {Index} index
 * @param {import("../data/rows.js").Row} row
 */
export function failureChips(index, row) {
  return valuesOf(index, row, "failure").map(([name]) => [" ", tag("span.chip.warning", name)]);
}

/**
 * As in "stats.json is missing", for each of the run's files that is missing or damaged.
 * @param {Run} run
 */
export function fileProblems({ lacks }) {
  return Object.entries(lacks).map(([file, problem]) => `${file} is ${problem}`);
}

/**
 * What stands in place of a text that the page does not hold.
 * @param {Index} index
 * @param {number} run
 */
export function whyAbsent(index, run) {
  const problem = index.runs[run].lacks[STATE_FILE];
  if (problem) return `Not in this run's files: ${STATE_FILE} is ${problem}.`;
  return `Not in this run's files${index.dropped.length ? ", or left out of this page" : ""}.`;
}

/**
 * Names the runs that lack a file which a view would have read.
 * @param {Index} index
 * @param {number[]} runs
 * @param {string[]} files
 */
export function missingFiles(index, runs, files) {
  /** @type {Map<string, number[]>} */
  const byProblem = new Map();
  for (const run of new Set(runs)) {
    const { lacks, hasScores } = index.runs[run];
    // The display files of HELM's web page have the instances' scores as well.
    const wanted = files.filter((file) => !(file === SCORES_FILE && hasScores));
    const needed = Object.keys(lacks).filter(
      (file) => wanted.includes(file) || lacks[file] === "damaged",
    );
    for (const problem of needed.map((file) => `${file} is ${lacks[file]}`)) {
      byProblem.set(problem, [...(byProblem.get(problem) ?? []), run]);
    }
  }
  const lines = Array.from(byProblem, ([problem, lacking]) => {
    const links = lacking.map((run) =>
      element("a", { href: addressOf("run", { run }) }, runText(index, run)),
    );
    return lacking.length > MOST_RUNS_NAMED
      ? fold(problem, `${problem} in ${counted(lacking.length, "run")}`, bullets("ul", links))
      : tag(
          "p",
          `${problem} in `,
          links.map((link, place) => [place > 0 && "; ", link]),
          ".",
        );
  });
  return lines.length > 0 && tag("div.problem.missing", lines);
}
