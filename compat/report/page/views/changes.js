// The list of the instances whose scores differ between two runs.

import { changesBetween, chosenChanges } from "../data/comparisons.js";
import { readSummary } from "../data/records.js";
import { scoreOf, valuesOf } from "../data/rows.js";
import { menu, paged } from "../parts/controls.js";
import { columnCells, csvButton, csvLine } from "../parts/csv.js";
import { element, spoken, tag } from "../parts/dom.js";
import { failureChips, labelText, rowChips } from "../parts/labels.js";
import { columnHead, emptyState, table } from "../parts/layout.js";
import { breakable, excerpt } from "../parts/literal.js";
import { countText, scoreData } from "../parts/numbers.js";
import { excerpts, marksSwitch, SIDES, sideBadge } from "../parts/side_by_side.js";
import { addressOf } from "../route.js";
import { notListed } from "./instances.js";

/** @typedef {import("../data/comparisons.js").Change} Change */
/** @typedef {import("../parts/controls.js").Choice} Choice */

const CHANGES_TITLE = "Instances that changed";

/**
 * @param {Index} index
 * @param {Change} change
 * @param {string} metric
 * @param {Query} query
 */
async function changeLine(index, { a, b, cause }, metric, query) {
  const [inA, inB] = await Promise.all([a, b].map(readSummary));
  const input = inA.input ?? inB.input;
  const compared = inA.answer && inB.answer && excerpts(inA.answer, inB.answer);
  const answers = [inA, inB].map(({ answer }, side) => {
    const failures = failureChips(index, side ? b : a);
    const alone = answer === null ? notListed(index) : excerpt(answer);
    const said = compared ? compared[side] : (answer || !failures.length) && alone;
    return element("td.answer", { "data-side": SIDES[side] }, tag("div", said, failures));
  });
  const rows = { a: a.run, b: b.run, rowA: a.row, rowB: b.row };
  const href = addressOf("pair", { ...query, ...rows, metric, task: null, page: null });
  const link = element("a", { href }, a.rows.id[a.row]);
  const [before, after] = [a, b].map((row) => scoreData(scoreOf(row, metric)));
  return tag(
    "tr",
    element("th.id", { scope: "row" }, link, rowChips(index, a)),
    tag("td.input", input === null ? notListed(index) : excerpt(input)),
    answers,
    tag("td.cause", cause),
    tag("td.number", before, spoken(" to"), tag("span.arrow"), " ", after),
  );
}

/**
 * @param {Index} index
 * @param {Change} change
 * @param {string} metric
 */
async function changeCells(index, { a, b, cause }, metric) {
  const [inA, inB] = await Promise.all([a, b].map(readSummary));
  const [failure_a, failure_b] = [a, b].map((row) =>
    valuesOf(index, row, "failure")
      .map(([name]) => name)
      .join("; "),
  );
  const cells = {
    instance_id: a.rows.id[a.row],
    input: inA.input ?? inB.input,
    ...{ reference_a: inA.reference, reference_b: inB.reference },
    ...{ answer_a: inA.answer, answer_b: inB.answer },
    ...{ mapped_answer_a: inA.mapped, mapped_answer_b: inB.mapped },
    ...{ failure_a, failure_b, cause, a: scoreOf(a, metric), b: scoreOf(b, metric) },
  };
  const shared = columnCells(index, a).filter(([name]) => !/^(failure$|args\b)/.test(name));
  return csvLine(cells, [...shared, ...inA.data, ...inB.data]);
}

/**
 * @param {Change[]} changes
 * @param {string} metric
 * @param {Query} query
 */
function changeFilters(changes, metric, query) {
  /** @type {(parameter: string, value: string, text: string) => Choice} */
  const choice = (parameter, value, text) => {
    const count = chosenChanges(changes, metric, { ...query, [parameter]: value }).length;
    return [value, `${text} (${countText(count)})`];
  };
  const causes = [...new Set(changes.map(({ cause }) => cause))].sort();
  return [
    menu("Direction", "direction", query.direction, [
      choice("direction", "", "All"),
      choice("direction", "up", "Higher in B"),
      choice("direction", "down", "Lower in B"),
    ]),
    menu("Cause", "cause", query.cause, [
      choice("cause", "", "All"),
      ...causes.map((cause) => choice("cause", cause, cause)),
    ]),
  ];
}

/**
 * @param {Index} index
 * @param {number[]} runs
 * @param {string} metric
 * @param {Query} query
 */
export async function changeList(index, [a, b], metric, query) {
  const changes = await changesBetween(index, a, b, metric);
  const chosen = chosenChanges(changes, metric, query);
  const [shown, pager] = paged(chosen, query);
  const lines = await Promise.all(shown.map((change) => changeLine(index, change, metric, query)));
  const heads = [
    "Instance",
    columnHead("Input", "th.input"),
    ...SIDES.map((_, side) => columnHead(["Answer ", sideBadge(side)])),
    columnHead("Cause", "th.cause"),
    columnHead(breakable(metric), "th.number"),
  ];
  const why = changes.length
    ? "None has both this direction and this cause."
    : `Each paired instance that this page holds has the same ${metric} in both runs.`;
  const hasRepeats = new Set(changes.map(({ a }) => a.rows.instance[a.row])).size < changes.length;
  const [nameA, nameB] = [a, b].map((run) => labelText(index.runs[run].label));
  const download = csvButton(["changes", index.runs[a].task, nameA, "vs", nameB, metric], () =>
    Promise.all(chosen.map((change) => changeCells(index, change, metric))),
  );
  const actions = [marksSwitch(), changeFilters(changes, metric, query), lines.length && download];
  const repeats = "Each trial has its own row here. The counts above take an instance's mean.";
  return [
    tag(
      "div.heading",
      tag("div", tag("h3", CHANGES_TITLE), hasRepeats && tag("p.facts", repeats)),
      changes.length > 0 && tag("div.actions", actions),
    ),
    lines.length
      ? [table("table.list.changes", CHANGES_TITLE, heads, lines), pager]
      : emptyState("No change to show.", why),
  ];
}
