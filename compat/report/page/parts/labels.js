// What models and runs are called.

import { addressOf } from "../route.js";
import { element, tag } from "./dom.js";
import { breakable } from "./literal.js";

/** @param {Label} label */
export function labelText({ model, settings }) {
  const text = settings.map(([name, value]) => `${name}: ${value}`).join(", ");
  return text ? `${model} [${text}]` : model;
}

/**
 * @param {Label} label
 * @param {string} [href]
 */
export function labelView({ model, settings, others }, href) {
  const chips = [...settings, ...others].map(([name, value]) => [
    " ",
    tag("span.setting", tag("span.name", `${name}: `), tag("bdi", breakable(value))),
  ]);
  const name = element(href ? "a.model" : "bdi.model", { href }, model);
  return tag("span.label", name, chips.length > 0 && tag("span.settings", chips));
}

/** @param {Index} index */
export function hasSeveralTasks(index) {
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
export function runView(index, run, isLink = true) {
  const { label, task } = index.runs[run];
  const name = labelView(label, isLink ? addressOf("run", { run }) : undefined);
  return [name, hasSeveralTasks(index) && [" ", tag("bdi.task", task)]];
}

/**
 * The choices of a menu of runs, by task.
 * @param {Index} index
 * @param {number[]} runs
 * @returns {import("./controls.js").Choice[]}
 */
export function runChoices(index, runs) {
  const isGrouped = hasSeveralTasks(index);
  return runs.map((run) => [
    run,
    runText(index, run),
    isGrouped ? index.runs[run].task : undefined,
  ]);
}
