import { partnersOf } from "../data/comparisons.js";
import { piece } from "../data/pieces.js";
import { Fields, unpack } from "../data/records.js";
import { chosenRuns } from "../data/rows.js";
import { paged } from "../parts/controls.js";
import { csvButton } from "../parts/csv.js";
import { element, tag } from "../parts/dom.js";
import { callView } from "../parts/exchange.js";
import { labelText, labelView } from "../parts/labels.js";
import { columnHead, heading, notFound, section, table } from "../parts/layout.js";
import { pairList, pathText } from "../parts/literal.js";
import { counted, countText, scoreData } from "../parts/numbers.js";
import { addressOf, placeIn } from "../route.js";

/**
 * @param {Index} index
 * @param {Query} query
 */
export function runsView(index, query) {
  const runs = chosenRuns(index, query);
  const [shown, pager] = paged(runs, query);
  const lines = shown.map((run) => {
    const { label, task, method, suite, total } = index.runs[run];
    const instances = element(
      "a",
      { href: addressOf("instances", { runs: run }) },
      countText(total),
    );
    return tag(
      "tr",
      element("th.who", { scope: "row" }, labelView(label, addressOf("run", { run }))),
      [task, method, suite].map((text) => tag("td", pathText(text))),
      tag("td.number", total ? instances : "none"),
    );
  });
  const csvLines = () => [
    ["run", "model", "task", "method", "suite", "instances"],
    ...runs.map((run) => {
      const { name, label, task, method, suite, total } = index.runs[run];
      return [name, labelText(label), task, method, suite, total];
    }),
  ];
  const all = element("a", { href: addressOf("runs") }, `Show all ${index.runs.length}`);
  const heads = ["Model", "Task", "Adapter", "Suite", columnHead("Instances", "th.number")];
  return [
    heading(
      "Runs",
      [`${counted(runs.length, "run")}. `, runs.length < index.runs.length && all],
      csvButton("runs", csvLines),
    ),
    table("table.plain", "Runs", heads, lines),
    pager,
  ];
}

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
 * @param {Index} index
 * @param {number} run
 */
function scoreList(index, run) {
  const items = index.runs[run].scores.map(({ name, split, mean }) => {
    const href = addressOf("instances", { runs: run, metric: name, "is.split": split });
    return tag(
      "div",
      tag("dt", pathText(name), " ", split && tag("span.chip", split)),
      tag("dd", element("a", { href }, scoreData(mean))),
    );
  });
  return items.length ? tag("dl.pairs.numbers", items) : tag("p.absent", "The run has no stats.");
}

/**
 * @param {Index} index
 * @param {Query} query
 */
export async function runDetailsView(index, query) {
  const run = placeIn(query.run, index.runs.length);
  if (run === null) return notFound("run");
  const { label, name, total } = index.runs[run];
  /** @type {RunDetails} */
  const details = await piece(`run/${run}`);
  const spec = new Fields(details.spec);
  const args = spec.takeInside("adapter_spec.args").rest();
  const adapter = spec.takeInside("adapter_spec").rest();
  const scenario = spec.takeInside("scenario_spec").rest();
  const calls = (await unpack(details.calls)).map(callView);
  const actions = [
    total > 0 &&
      element(
        "a.step",
        { href: addressOf("instances", { runs: run }) },
        counted(total, "instance"),
      ),
    partnersOf(index, run).length > 0 &&
      element("a.step", { href: addressOf("compare", { a: run }) }, "Compare"),
  ];
  const main = [
    section(tag("code", "args"), pairList(args) || tag("p.absent", "The adapter has none.")),
    section("Adapter", pairList(adapter) || tag("p.absent", "The run has no run_spec.json.")),
    section("Requests through call_model", [
      callTable(details.callTotals),
      calls.length > 0 && [tag("h4", "Made for no single instance"), calls],
    ]),
    section("The rest of the spec", pairList(spec.rest())),
  ];
  const files = details.files.map((file) => tag("li", tag("code", file)));
  const side = [
    section("Scores", scoreList(index, run)),
    section("Scenario", pairList(scenario)),
    section("Files", tag("ul.files", files)),
  ];
  return [
    heading(labelView(label), pathText(name), actions),
    tag("div.columns", tag("div", main), tag("div", side)),
  ];
}
