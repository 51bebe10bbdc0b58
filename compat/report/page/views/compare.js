import {
  changesBetween,
  chosenChanges,
  partnersOf,
  readComparison,
  shift,
} from "../data/comparisons.js";
import { scoreOf } from "../data/rows.js";
import { listedText } from "../data/texts.js";
import { axisLabels, intervalBar } from "../parts/chart.js";
import { menu, paged } from "../parts/controls.js";
import { csvButton } from "../parts/csv.js";
import { element, spoken, tag } from "../parts/dom.js";
import { runChoices, runView } from "../parts/labels.js";
import { columnHead, emptyState, heading, noteList, sentence, table } from "../parts/layout.js";
import { emptyText, excerpt } from "../parts/literal.js";
import { counted, countText, intervalData, scoreData } from "../parts/numbers.js";
import { differenceTable, sideBadge } from "../parts/side_by_side.js";
import { wordDiff } from "../parts/word_diff.js";
import { addressOf } from "../route.js";
import { rowChips } from "./instances.js";

/** @typedef {import("../data/comparisons.js").Change} Change */
/** @typedef {import("../parts/controls.js").Choice} Choice */

/** @param {PairedDifference} found */
function verdict({ interval, pairs }) {
  const among = `on ${counted(pairs, "paired instance")}`;
  if (!interval) return `There is no interval ${among}.`;
  if (interval[0] <= 0 && interval[1] >= 0) return `The runs cannot be told apart ${among}.`;
  return `B's score is ${interval[0] > 0 ? "higher" : "lower"} than A's ${among}.`;
}

/**
 * @param {Index} index
 * @param {[number, number]} runs
 * @param {string} metric
 * @param {PairedDifference} found
 */
function summary(index, runs, metric, found) {
  const { difference, interval, means, unpaired } = found;
  const sides = runs.map((run, side) => {
    const href = addressOf("instances", { runs: run, metric, score: "any" });
    return tag(
      "div.card.tile",
      tag("p", sideBadge(side ? "B" : "A"), " ", runView(index, run)),
      element("a.figure", { href }, scoreData(means[side])),
      unpaired[side] > 0 &&
        tag("p.facts", `Without ${counted(unpaired[side], "instance")} that the other lacks.`),
    );
  });
  const reach = Math.max(...[difference, ...(interval ?? [])].map(Math.abs)) || 1;
  const step = 10 ** Math.floor(Math.log10(reach));
  const end = Math.ceil(reach / step) * step;
  const change = tag(
    "div.card.tile.difference",
    tag("p", tag("strong", "B minus A")),
    tag("p.figure", scoreData(difference, "+")),
    interval && tag("p.facts", tag("span", "95% interval ", intervalData(interval, "+"))),
    intervalBar([-end, end], difference, interval),
    axisLabels([-end, end]),
  );
  return [
    tag("div.tiles", sides, change),
    tag("p.caption", tag("strong", verdict(found)), " ", found.caption && sentence(found.caption)),
  ];
}

/**
 * The two answers, from shortly before the place where they part.
 * @param {string | null} a
 * @param {string | null} b
 */
function answerExcerpts(a, b) {
  if (a === null || b === null) return [excerpt(a), excerpt(b)];
  let common = 0;
  while (common < a.length && a[common] === b[common]) common++;
  const from = a !== b && common > 60 ? a.lastIndexOf(" ", common - 20) + 1 : 0;
  return wordDiff(a.slice(from, common + 300), b.slice(from, common + 300)).map((words) =>
    words.length ? element("span.excerpt", { dir: "auto" }, from > 0 && "… ", words) : emptyText(),
  );
}

/** @param {Change} change */
function textsOf({ a, b }) {
  return Promise.all(
    [a.rows.input[a.row], a.rows.answer[a.row], b.rows.answer[b.row]].map(listedText),
  );
}

/**
 * @param {Index} index
 * @param {Change} change
 * @param {string} metric
 * @param {Query} query
 */
async function changeLine(index, change, metric, query) {
  const { a, b, cause } = change;
  const [input, answerA, answerB] = await textsOf(change);
  const rows = { a: a.run, b: b.run, rowA: a.row, rowB: b.row };
  const href = addressOf("pair", { ...query, ...rows, metric, page: null });
  const scores = [scoreData(scoreOf(a, metric)), spoken(" to"), tag("span.arrow"), " "];
  return tag(
    "tr",
    element(
      "th.id",
      { scope: "row" },
      element("a", { href }, a.rows.id[a.row]),
      rowChips(index, a),
    ),
    tag("td.input", excerpt(input)),
    answerExcerpts(answerA, answerB).map((each, side) =>
      element("td.answer", { "data-side": side ? "B" : "A" }, each),
    ),
    tag("td.cause", cause),
    tag("td.number", scores, scoreData(scoreOf(b, metric))),
  );
}

/**
 * @param {Change[]} changes
 * @param {string} metric
 */
async function csvLines(changes, metric) {
  const lines = changes.map(async (change) => [
    ...[change.a.rows.id[change.a.row], ...(await textsOf(change)), change.cause],
    ...[scoreOf(change.a, metric), scoreOf(change.b, metric)],
  ]);
  const header = ["instance_id", "input", "answer_a", "answer_b", "cause", "a", "b"];
  return [header, ...(await Promise.all(lines))];
}

/**
 * @param {Change[]} changes
 * @param {string} metric
 * @param {Query} query
 */
function changeFilters(changes, metric, query) {
  /** @type {(value: string, text: string, test: (change: Change) => boolean) => Choice} */
  const choice = (value, text, test) => [
    value,
    `${text} (${countText(changes.filter(test).length)})`,
  ];
  const all = choice("", "All", () => true);
  const causes = [...new Set(changes.map(({ cause }) => cause))].sort();
  return [
    menu("Direction", "direction", query.direction, [
      all,
      choice("up", "Higher in B", (change) => shift(change, metric) > 0),
      choice("down", "Lower in B", (change) => shift(change, metric) < 0),
    ]),
    menu("Cause", "cause", query.cause, [
      all,
      ...causes.map((cause) => choice(cause, cause, (change) => change.cause === cause)),
    ]),
  ];
}

/**
 * @param {Index} index
 * @param {[number, number]} runs
 * @param {string} metric
 * @param {Query} query
 */
async function changeList(index, runs, metric, query) {
  const changes = await changesBetween(...runs, metric);
  const chosen = chosenChanges(changes, metric, query);
  const [shown, pager] = paged(chosen, query);
  const lines = await Promise.all(shown.map((each) => changeLine(index, each, metric, query)));
  const answers = [sideBadge("A"), sideBadge("B")].map((side) => columnHead(["Answer ", side]));
  const heads = [
    "Instance",
    columnHead("Input", "th.input"),
    ...answers,
    columnHead("Cause", "th.cause"),
    columnHead(metric, "th.number"),
  ];
  const why = changes.length
    ? "None has both this direction and this cause."
    : `Each paired instance that this page holds has the same ${metric} in both runs.`;
  return [
    tag(
      "div.heading",
      tag("h3", "Instances that changed"),
      changes.length > 0 &&
        tag(
          "div.actions",
          changeFilters(changes, metric, query),
          csvButton("changes", () => csvLines(chosen, metric)),
        ),
    ),
    lines.length
      ? [table("table.list.changes", "Instances that changed", heads, lines), pager]
      : emptyState("No change to show.", why),
  ];
}

/**
 * @param {Index} index
 * @param {Query} query
 */
export async function compareView(index, query) {
  const candidates = [...new Set(index.comparisons.flat())].sort((a, b) => a - b);
  if (!candidates.length) {
    const why =
      index.runs.length > 1
        ? "No two of these runs are on the same task."
        : "This report has one run. Make it from two or more runs on one task.";
    return [heading("Compare two runs"), emptyState("There is nothing to compare.", why)];
  }
  const a = candidates.find((run) => String(run) === query.a) ?? candidates[0];
  const partners = partnersOf(index, a);
  const b = partners.find((run) => String(run) === query.b) ?? partners[0];
  const { differences, metrics, notes } = await readComparison(a, b);
  const names = index.metrics
    .map(({ name }) => name)
    .filter((name) => Object.hasOwn(metrics, name));
  const metric = names.find((name) => name === query.metric) ?? names[0];
  const unfiltered = { cause: null, direction: null };
  const swapped = addressOf("compare", { a: b, b: a, metric });
  const isLowerBetter = index.metrics.find(({ name }) => name === metric)?.lowerIsBetter;
  const limit =
    "with this many runs on a task, each is compared with the best and with its neighbours " +
    "by score. For any other pair, use `helm-compat compare`";
  return [
    heading("Compare two runs", [
      "The runs are paired instance by instance.",
      isLowerBetter && ` A lower ${metric} is better.`,
    ]),
    tag(
      "div.controls",
      menu("Run A", "a", a, runChoices(index, candidates), unfiltered),
      menu("Run B", "b", b, runChoices(index, partners), unfiltered),
      metric &&
        menu(
          "Metric",
          "metric",
          metric,
          names.map((name) => [name, name]),
          unfiltered,
        ),
      element("a.step", { id: "swap", href: swapped }, "Swap A and B"),
    ),
    metric
      ? summary(index, [a, b], metric, metrics[metric])
      : emptyState("There is no paired difference.", "No instance has a score in both runs."),
    tag("h3", "Settings that differ"),
    differenceTable("Settings that differ", differences) || tag("p.absent", "None."),
    metric && (await changeList(index, [a, b], metric, query)),
    noteList([
      ...notes,
      ...(metric ? metrics[metric].notes : []),
      ...(index.hasEveryComparison ? [] : [limit]),
    ]),
  ];
}
