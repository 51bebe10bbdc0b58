import { readSummary } from "../data/records.js";
import { instanceCount, matchingRows, metricsByRun, scoreOf } from "../data/rows.js";
import { searchPrefix } from "../data/search.js";
import { paged, sortHeader } from "../parts/controls.js";
import { columnCells, csvButton, csvLine } from "../parts/csv.js";
import { element, tag } from "../parts/dom.js";
import {
  failureChips,
  labelText,
  missingFiles,
  rowChips,
  runName,
  SCORES_FILE,
  STATE_FILE,
  settingsText,
} from "../parts/labels.js";
import { columnHead, emptyState, heading, table } from "../parts/layout.js";
import { breakable, excerpt, findWords } from "../parts/literal.js";
import { counted, scoreData } from "../parts/numbers.js";
import { addressOf, changedAddress } from "../route.js";
import { filterControls } from "./instance_filters.js";

/** @typedef {import("../data/rows.js").Row} Row */
/** @typedef {Awaited<ReturnType<typeof readSummary>>} Summary */

/**
 * What a list shows in place of a text that the page does not hold.
 * @param {Index} index
 */
export function notListed(index) {
  const isDropped = index.dropped.length > 0;
  return tag("span.absent", isDropped ? "Not in this page" : "Not in this run's files");
}

/**
 * The field in which a search found its words, unless the list shows it anyway.
 * @param {Summary} summary
 * @param {string} words
 */
function matchElsewhere({ input, answer, mapped, instance, requests }, words) {
  if (!words || [input, answer, mapped].some((text) => findWords(text, words))) return null;
  for (const pairs of [instance, ...requests]) {
    for (const [path, [text]] of pairs) {
      const prefix = searchPrefix(path, pairs === instance);
      if (prefix !== null && findWords(prefix + text, words)) {
        return tag("small", !prefix && [breakable(path), ":"], excerpt(prefix + text, words));
      }
    }
  }
  return null;
}

/**
 * @param {Index} index
 * @param {Row} row
 * @param {Query} query
 * @param {string} metric
 * @param {{ namesRun: boolean, metrics: string[] }} list
 */
async function listLine(index, row, query, metric, { namesRun, metrics }) {
  const [summary, words] = [await readSummary(row), String(query.q ?? "")];
  const { input, answer, mapped } = summary;
  const href = addressOf("instance", { run: row.run, row: row.row, ...query, page: null });
  const failures = failureChips(index, row);
  const hasRequests = !index.runs[row.run].lacks[STATE_FILE] && !index.dropped.length;
  const noAnswer = hasRequests ? tag("span.absent", "No answer") : notListed(index);
  const link = element("a", { href }, row.rows.id[row.row]);
  return tag(
    "tr",
    element("th.id", { scope: "row" }, link, rowChips(index, row)),
    namesRun && tag("td.run", runName(index, row.run, false)),
    tag(
      "td.input",
      input === null ? notListed(index) : excerpt(input, words),
      matchElsewhere(summary, words),
    ),
    tag(
      "td.answer",
      tag(
        "div",
        answer
          ? excerpt(answer, words)
          : !failures.length && (answer === "" ? excerpt("") : noAnswer),
        mapped && tag("small", excerpt(mapped, words)),
        failures,
      ),
    ),
    metrics.length > 0 &&
      tag(
        "td.number",
        scoreData(scoreOf(row, metric)),
        metrics.length > 1 && [" ", tag("small.metric", breakable(metric))],
      ),
  );
}

/**
 * @param {Index} index
 * @param {Row[]} found
 * @param {string[]} shown The metrics that the list shows.
 */
function csvLines(index, found, shown) {
  const metrics = [...shown, ...index.metrics.map(({ name }) => name)];
  const lines = found.map(async (row) => {
    const { input, reference, answer, mapped, error, data } = await readSummary(row);
    const { name, label, task } = index.runs[row.run];
    const ofRun = { run: name, model: label.model, settings: settingsText(label), task };
    const texts = { input, reference, answer, mapped_answer: mapped, error };
    return csvLine({ ...ofRun, instance_id: row.rows.id[row.row], ...texts }, [
      ...metrics.map((name) => /** @type {[string, Score]} */ ([name, scoreOf(row, name)])),
      ...columnCells(index, row),
      ...data,
    ]);
  });
  return Promise.all(lines);
}

/**
 * @param {Index} index
 * @param {Run[]} runs
 */
function whyEmpty(index, runs) {
  const clear = element("a", { href: addressOf("instances") }, "Clear the filters");
  if (!runs.length) return ["The filters name no run of this report. ", clear, "."];
  if (runs.some((run) => run.held))
    return ["None passes all the filters and the search. ", clear, "."];
  if (runs.some((run) => run.instances))
    return "None of them is in the sample that this page holds.";
  if (index.where) return `No instance has ${index.where}.`;
  return "Only specs and overall stats were there to read.";
}

/** @param {Row[]} found */
function countOf(found) {
  const count = instanceCount(found);
  const rows = ` in ${counted(found.length, "row")}, one for each trial and perturbation`;
  return `${counted(count, "instance")}${count === found.length ? "" : rows}.`;
}

/**
 * Says that the list is of one score's instances, with a way out.
 * @param {Query} query
 * @param {number[]} runs
 */
function behindNotice({ behind, about }, runs) {
  const href = changedAddress({ behind: null, about: null, runs: runs.join(",") });
  const all = element("a", { href }, `Show all of ${runs.length > 1 ? "these runs" : "this run"}`);
  const name = about && [" of ", tag("strong", tag("bdi", String(about)))];
  return behind && tag("p.behind", "Only the instances behind the score", name, ". ", all);
}

/**
 * @param {Index} index
 * @param {Query} query
 */
export async function instancesView(index, query) {
  const metricByRun = await metricsByRun(index, query);
  const numbers = [...metricByRun.keys()];
  const runs = numbers.map((run) => index.runs[run]);
  const missing = missingFiles(index, numbers, [STATE_FILE, SCORES_FILE]);
  const empty = emptyState("No instance to show.", whyEmpty(index, runs));
  if (!index.instances.held) return [heading("Instances"), empty, missing];

  const found = await matchingRows(query);
  const [shown, pager] = paged(found, query);
  const metrics = [...new Set(metricByRun.values())].filter(Boolean);
  const list = { namesRun: runs.length > 1, metrics };
  const lines = await Promise.all(
    shown.map((row) => listLine(index, row, query, metricByRun.get(row.run) ?? "", list)),
  );
  const scoreTitle = tag("bdi", metrics.length > 1 ? "Score" : breakable(metrics[0] ?? ""));
  const heads = [
    ...["Instance", list.namesRun && "Run", columnHead("Input", "th.input"), "Answer"],
    metrics.length > 0 && sortHeader(scoreTitle, "score", query, "up", "th.number"),
  ];
  /** @type {(names: string[], noun: string) => string} */
  const nameOf = (names, noun) =>
    new Set(names).size === 1 ? names[0] : counted(new Set(names).size, noun);
  const models = nameOf(
    runs.map(({ label }) => labelText(label)),
    "model",
  );
  const tasks = nameOf(
    runs.map(({ task }) => task),
    "task",
  );
  const fileName = ["instances", models, tasks, metrics.length === 1 && metrics[0]];
  return [
    heading(
      "Instances",
      element("span", { role: "status" }, countOf(found)),
      found.length > 0 && csvButton(fileName, () => csvLines(index, found, metrics)),
    ),
    behindNotice(query, numbers),
    await filterControls(index, query, metricByRun),
    missing,
    found.length ? [table("table.list", "Instances", heads, lines), pager] : empty,
  ];
}
