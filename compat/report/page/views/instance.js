// One instance in one run: its answer and its scores first, and its long texts last.

import { partnersOf } from "../data/comparisons.js";
import { readRecord, readSummary } from "../data/records.js";
import { matchingRows, metricsByRun, readRows, scoreOf } from "../data/rows.js";
import { contentView, notHeld } from "../parts/content.js";
import { itemBar } from "../parts/controls.js";
import { tag } from "../parts/dom.js";
import { answerView, callView, promptView } from "../parts/exchange.js";
import { fold } from "../parts/folds.js";
import {
  failureChips,
  labelView,
  missingFiles,
  rowChips,
  runName,
  SCORES_FILE,
  STATE_FILE,
  whyAbsent,
} from "../parts/labels.js";
import { columns, heading, notFound, section } from "../parts/layout.js";
import { excerpt, pairList, pathText } from "../parts/literal.js";
import { counted, scoreData } from "../parts/numbers.js";
import { addressOf, placeIn } from "../route.js";
import { notListed } from "./instances.js";

/** @typedef {import("../data/fields.js").Fields} Fields */
/** @typedef {import("../data/rows.js").Row} Row */

const MOST_SCORES_ON_SHOW = 4;

/**
 * The row that two parameters of an address name, or null.
 * @param {Index} index
 * @param {Query[string]} runNumber
 * @param {Query[string]} rowNumber
 */
export async function rowAt(index, runNumber, rowNumber) {
  const run = placeIn(runNumber, index.runs.length);
  const row = run === null ? null : placeIn(rowNumber, index.runs[run].held);
  return run === null || row === null ? null : { run, row, rows: await readRows(run) };
}

/**
 * The metric that the address names if the run has it, or else the run's own.
 * @param {Index} index
 * @param {number} run
 * @param {Query} query
 */
export async function metricOf(index, run, { metric }) {
  return (await metricsByRun(index, { runs: String(run), metric })).get(run) ?? "";
}

/** @param {Fields} reference */
function referenceView(reference) {
  const tags = reference.takeList("tags").map((item) => item.text("") ?? "");
  const chips = tags.map((name) => [
    tag(name === "correct" ? "span.chip.correct" : "bdi.chip", name),
    " ",
  ]);
  const content = contentView(reference, "output.text", "output.multimedia_content");
  return tag(
    tags.includes("correct") ? "li.correct" : "li",
    tag("div", content, pairList(reference)),
    tag("div.tags", chips),
  );
}

/**
 * @param {Fields} state
 * @param {number} place
 */
function requestTitle(state, place) {
  const reference = state.text("reference_index");
  const logprob = state.text("result.completions[0].logprob");
  const details = [
    reference && `for reference ${Number(reference) + 1}`,
    state.text("request_mode"),
    state.text("request.echo_prompt") === "true" && logprob && `log probability ${logprob}`,
  ];
  return [`Request ${place + 1}`, ...details].filter(Boolean).join(", ");
}

/**
 * The sections of the answer, the annotations and the prompt. Several requests get a fold in each.
 * @param {Fields[]} requests
 */
function requestSections(requests) {
  const titles = requests.map(requestTitle);
  /** @type {(title: string, view: (state: Fields) => import("../parts/dom.js").Content) => any} */
  const part = (title, view) =>
    section(
      title,
      requests.length === 1
        ? view(requests[0])
        : requests.map((state, n) => fold(`${title}/${n}`, titles[n], view(state), n === 0)),
    );
  return {
    answer: part("Answer", answerView),
    annotations: part("Annotations", (state) => pairList(state.takeInside("annotations"))),
    prompt: part("Prompt", promptView),
  };
}

/**
 * @param {Index} index
 * @param {Row} row
 * @param {string} metric
 */
function scoresView(index, row, metric) {
  const names = Object.keys(row.rows.scores).filter((name) => scoreOf(row, name) !== null);
  if (!names.length) {
    const why = index.runs[row.run].hasScores
      ? "The run's files hold no score that is known to be this instance's."
      : "This run has no per-instance scores.";
    return tag("p.absent", why);
  }
  const usual = new Set([metric, ...index.metrics.map(({ name }) => name)]);
  const main = [...usual].filter((name) => names.includes(name)).slice(0, MOST_SCORES_ON_SHOW);
  const others = names.filter((name) => !main.includes(name)).sort();
  /** @param {string[]} some */
  const list = (some) => {
    const items = some.map((name) =>
      tag("div", tag("dt", pathText(name)), tag("dd", scoreData(scoreOf(row, name)))),
    );
    return some.length > 0 && tag("dl.pairs.numbers", items);
  };
  const title = counted(others.length, "other stat");
  return [list(main), fold("stats", title, list(others), !main.length)];
}

/**
 * @param {Index} index
 * @param {Row} own
 * @param {string} metric
 */
async function otherRuns(index, own, metric) {
  const partners = partnersOf(index, own.run);
  const items = index.runs.map(async ({ task, label }, run) => {
    if (run === own.run || task !== index.runs[own.run].task) return null;
    const rows = await readRows(run);
    const other = { run, row: rows.question.indexOf(own.rows.question[own.row]), rows };
    if (other.row < 0) return null;
    const href = partners.includes(run)
      ? addressOf("pair", { a: own.run, b: run, rowA: own.row, rowB: other.row, metric })
      : addressOf("instance", { run, row: other.row });
    const [{ answer }, failures] = [await readSummary(other), failureChips(index, other)];
    const said = answer === null ? notListed(index) : excerpt(answer);
    const last = tag("div", (answer || !failures.length) && said, failures);
    return tag("li", labelView(label, href), scoreData(scoreOf(other, metric)), last);
  });
  const found = (await Promise.all(items)).filter(Boolean);
  return found.length > 0 && tag("ul.others", found);
}

/**
 * The links to the neighbours in the list that the reader came from.
 * @param {Row} own
 * @param {Query} filters
 */
async function neighbours(own, filters) {
  const found = await matchingRows(filters);
  return itemBar(
    found,
    found.findIndex(({ run, row }) => run === own.run && row === own.row),
    ({ run, row }) => addressOf("instance", { run, row, ...filters }),
    (page) => addressOf("instances", { ...filters, page }),
  );
}

/**
 * @param {Index} index
 * @param {Query} query
 */
export async function instanceView(index, { run, row, ...filters }) {
  const own = await rowAt(index, run, row);
  if (!own) return notFound("instance");
  const metric = await metricOf(index, own.run, filters);
  const [{ instance, requests }, bar, others] = await Promise.all([
    readRecord(own, whyAbsent(index, own.run)),
    neighbours(own, filters),
    otherRuns(index, own, metric),
  ]);
  const input = instance.takeInside("input");
  // An instance that the files hold has an input, so only then is an absent field an empty one.
  const none = input.size && !index.dropped.length ? tag("p.absent", "None.") : notHeld(instance);
  const references = instance.takeList("references").map(referenceView);
  const calls = requests.flatMap((state) => state.takeList("model_calls")).map(callView);
  const { answer, annotations, prompt } = requestSections(requests);
  const main = [
    annotations,
    section("Input", [contentView(input, "text", "multimedia_content"), pairList(input)]),
    section("References", references.length ? tag("ol.references", references) : none),
    prompt,
    section("Requests through call_model", calls),
  ];
  const side = [
    section(tag("code", "data"), pairList(instance.takeInside("data")) || none),
    section(tag("code", "extra_data"), pairList(instance.takeInside("extra_data"))),
    section("Other fields", pairList(instance)),
    section("In other runs", others),
  ];
  return [
    bar,
    heading(
      ["Instance ", tag("bdi", own.rows.id[own.row])],
      [runName(index, own.run), rowChips(index, own), failureChips(index, own)],
    ),
    missingFiles(index, [own.run], [STATE_FILE, SCORES_FILE]),
    columns(answer, section("Scores", scoresView(index, own, metric))),
    columns(main, side),
  ];
}
