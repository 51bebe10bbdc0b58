import { partnersOf } from "../data/comparisons.js";
import { readRecord } from "../data/records.js";
import { matchingRows, metricOf, readRows, scoreOf } from "../data/rows.js";
import { listedText } from "../data/texts.js";
import { addImages, contentView } from "../parts/content.js";
import { pageOf, stepLink } from "../parts/controls.js";
import { element, tag } from "../parts/dom.js";
import { answerView, callView, promptView } from "../parts/exchange.js";
import { labelView, runView } from "../parts/labels.js";
import { disclosure, heading, notFound, section } from "../parts/layout.js";
import { excerpt, pairList, pathText } from "../parts/literal.js";
import { counted, countText, scoreData } from "../parts/numbers.js";
import { addressOf, placeIn } from "../route.js";
import { rowChips } from "./instances.js";

/** @typedef {import("../data/records.js").Fields} Fields */
/** @typedef {import("../data/rows.js").Row} Row */

const MOST_SCORES_ON_SHOW = 4;

/** @param {Fields} reference */
function referenceView(reference) {
  const tags = reference.takeList("tags").map((each) => each.text("") ?? "");
  const chips = tags.map((name) => [
    tag(name === "correct" ? "span.chip.correct" : "bdi.chip", name),
    " ",
  ]);
  return tag(
    tags.includes("correct") ? "li.correct" : "li",
    tag(
      "div",
      contentView(reference, "output.text", "output.multimedia_content"),
      pairList(reference.rest()),
    ),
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
 * The sections of one request, or one section with several.
 * @param {Fields[]} requests
 */
function requestSections(requests) {
  /** @type {(state: Fields) => [string, import("../parts/dom.js").Content][]} */
  const partsOf = (state) => [
    ["Answer", answerView(state)],
    ["Annotations", pairList(state.takeInside("annotations").rest())],
    ["Prompt", [promptView(state), disclosure("Other fields", pairList(state.rest()))]],
  ];
  if (requests.length === 1) return partsOf(requests[0]).map((part) => section(...part));
  const each = requests.map((state, place) =>
    disclosure(
      requestTitle(state, place),
      partsOf(state).map(([title, content]) => content && [tag("h4", title), content]),
      place === 0,
    ),
  );
  return section(counted(requests.length, "request"), each);
}

/**
 * @param {Index} index
 * @param {Row} row
 * @param {string} metric
 */
function scoresView(index, row, metric) {
  const names = Object.keys(row.rows.scores).filter((name) => scoreOf(row, name) !== null);
  const usual = new Set([metric, ...index.metrics.map(({ name }) => name)]);
  const main = [...usual].filter((name) => names.includes(name)).slice(0, MOST_SCORES_ON_SHOW);
  /** @param {string[]} some */
  const list = (some) => {
    const items = some.map((name) =>
      tag("div", tag("dt", pathText(name)), tag("dd", scoreData(scoreOf(row, name)))),
    );
    return some.length > 0 && tag("dl.pairs.numbers", items);
  };
  if (!names.length) {
    return tag("p.absent", "The run's files hold no score that is known to be this instance's.");
  }
  const others = names.filter((name) => !main.includes(name)).sort();
  return [list(main), disclosure(counted(others.length, "other stat"), list(others), !main.length)];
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
    const row = rows.question.indexOf(own.rows.question[own.row]);
    if (row < 0) return null;
    const pair = { a: own.run, b: run, rowA: own.row, rowB: row, metric };
    const href = partners.includes(run)
      ? addressOf("pair", pair)
      : addressOf("instance", { run, row });
    const score = scoreData(scoreOf({ run, row, rows }, metric));
    return tag("li", labelView(label, href), score, excerpt(await listedText(rows.answer[row])));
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
  const place = found.findIndex(({ run, row }) => run === own.run && row === own.row);
  /** @param {Row | undefined} other */
  const address = (other) =>
    other && place >= 0 && addressOf("instance", { run: other.run, row: other.row, ...filters });
  const list = addressOf("instances", { ...filters, page: pageOf(place) });
  const text = place < 0 ? "List" : `${countText(place + 1)} of ${countText(found.length)}`;
  return element(
    "nav.pager",
    { "aria-label": "Instances" },
    stepLink("prev", address(found[place - 1])),
    element("a", { href: list, title: "Back to the list" }, text),
    stepLink("next", address(found[place + 1])),
  );
}

/**
 * @param {Index} index
 * @param {Query} query
 */
export async function instanceView(index, { run: runNumber, row: rowNumber, ...filters }) {
  const run = placeIn(runNumber, index.runs.length);
  const row = run === null ? null : placeIn(rowNumber, index.runs[run].held);
  if (run === null || row === null) return notFound("instance");
  const own = { run, row, rows: await readRows(run) };
  const metric = metricOf(index, { ...filters, runs: String(run) });
  const [{ instance, requests }, pager, others] = await Promise.all([
    readRecord(run, row),
    neighbours(own, filters),
    otherRuns(index, own, metric),
  ]);
  const input = instance.takeInside("input");
  const references = instance.takeList("references").map(referenceView);
  const calls = requests.flatMap((state) => state.takeList("model_calls")).map(callView);
  const [data, extraData] = ["data", "extra_data"].map((key) => instance.takeInside(key).rest());
  const none = index.dropped.length ? "None, or left out of this report." : "None.";
  const main = [
    section("Input", [contentView(input, "text", "multimedia_content"), pairList(input.rest())]),
    section(
      "References",
      references.length ? tag("ol.references", references) : tag("p.absent", none),
    ),
    requestSections(requests),
    section("Requests through call_model", calls),
  ];
  const side = [
    section("Scores", scoresView(index, own, metric)),
    section(tag("code", "data"), pairList(data) || tag("p.absent", none)),
    section(tag("code", "extra_data"), pairList(extraData)),
    section("Other fields", pairList(instance.rest())),
    section("In other runs", others),
  ];
  const title = ["Instance ", tag("bdi", own.rows.id[row])];
  return [
    heading(title, [runView(index, run), rowChips(index, own)], pager),
    await addImages(tag("div.columns", tag("div", main), tag("div", side)), own.rows.images),
  ];
}
