// One run: its scores, its files and its spec.

import { partnersOf } from "../data/comparisons.js";
import { Fields } from "../data/fields.js";
import { listItem } from "../data/pieces.js";
import { unpack } from "../data/records.js";
import { scoreLink } from "../parts/chart.js";
import { element, tag } from "../parts/dom.js";
import { callView } from "../parts/exchange.js";
import { fileProblems, labelView, runText, whyAbsent } from "../parts/labels.js";
import {
  bullets,
  columnHead,
  columns,
  heading,
  notFound,
  section,
  table,
} from "../parts/layout.js";
import { pairList, pathText } from "../parts/literal.js";
import { counted, countText, scoreData } from "../parts/numbers.js";
import { scoreDetails } from "../parts/score_table.js";
import { addressOf, placeIn } from "../route.js";

/** @param {CallTotal[]} totals */
function callTable(totals) {
  const lines = totals.map(({ caller, model, requests, cached, promptTokens, outputTokens }) =>
    tag(
      "tr",
      element("th", { scope: "row" }, pathText(caller)),
      tag("td", model),
      [requests, cached, promptTokens, outputTokens].map((count) =>
        tag("td.number", count === null ? "unknown" : countText(count)),
      ),
    ),
  );
  const counts = ["Requests", "Cached", "Prompt tokens", "Output tokens"];
  const heads = ["Caller", "Model", ...counts.map((title) => columnHead(title, "th.number"))];
  return lines.length > 0 && table("table.plain", "Totals of call_model", heads, lines);
}

/**
 * @param {RunDetails["scores"]} scores
 * @param {string} about
 */
function scoreList(scores, about) {
  const items = scores.map(({ metric, split, cell }) =>
    tag(
      "div",
      tag("dt", pathText(metric), " ", split && tag("span.chip", split)),
      tag("dd", scoreLink("", cell, { metric, about }, scoreData(cell.value))),
      tag("dd", scoreDetails(cell, false)),
    ),
  );
  return items.length ? tag("dl.pairs.numbers", items) : tag("p.absent", "The run has no stats.");
}

/**
 * @param {Index} index
 * @param {Query} query
 */
export async function runView(index, query) {
  const number = placeIn(query.run, index.runs.length);
  if (number === null) return notFound("run");
  const run = index.runs[number];
  /** @type {RunDetails} */
  const details = await listItem("runs", number, index.runsPerPiece);
  const source = { images: new Map(), whyAbsent: whyAbsent(index, number) };
  const spec = new Fields(details.spec, source);
  const [args, adapter, scenario] = ["adapter_spec.args", "adapter_spec", "scenario_spec"].map(
    (path) => pairList(spec.takeInside(path)),
  );
  const calls = (await unpack(details.calls)).map((pairs, place) =>
    callView(new Fields(pairs, source, `model_calls[${place}]`)),
  );
  const instances = addressOf("instances", { runs: number });
  const actions = [
    run.held > 0 && element("a.step", { href: instances }, counted(run.instances ?? 0, "instance")),
    partnersOf(index, number).length > 0 &&
      element("a.step", { href: addressOf("compare", { a: number }) }, "Compare"),
  ];
  const unknown = tag("p.absent", "Not in this run's files.");
  const main = [
    section("Scores", scoreList(details.scores, runText(index, number))),
    section(tag("code", "args"), args || (adapter ? tag("p.absent", "None.") : unknown)),
    section("Adapter", adapter || unknown),
    section("Requests through call_model", [
      callTable(details.callTotals),
      calls.length > 0 && [tag("h4", "Made for no single instance"), calls],
    ]),
    section("The rest of the spec", pairList(spec)),
  ];
  const files = details.files.filter((file) => !run.lacks[file]).map((file) => tag("code", file));
  const marked = fileProblems(run).map((text) => tag("span.chip.warning", text));
  const side = [
    section("Scenario", scenario),
    section("Files", [
      bullets("ul.files", [...marked, ...files]),
      bullets("ul.notes", details.errors),
    ]),
  ];
  return [
    heading(labelView(run.label), pathText(run.name), actions),
    marked.length > 0 && tag("p.problem", `${fileProblems(run).join(". ")}.`),
    columns(main, side),
  ];
}
