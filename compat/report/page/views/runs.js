// The list of runs.

import { chosenRuns, sortedByText } from "../data/rows.js";
import { normalized } from "../data/search.js";
import { paged, searchField, sortHeader } from "../parts/controls.js";
import { csvButton, csvLine } from "../parts/csv.js";
import { element, tag } from "../parts/dom.js";
import { fold } from "../parts/folds.js";
import { fileProblems, labelText, labelView, settingsText } from "../parts/labels.js";
import { bullets, emptyState, heading, table } from "../parts/layout.js";
import { breakable, pathText } from "../parts/literal.js";
import { counted, countText } from "../parts/numbers.js";
import { addressOf } from "../route.js";

/**
 * The text of each column, by which runs are searched and sorted.
 * @type {Map<string, (run: Run) => string>}
 */
const COLUMNS = new Map(
  /** @type {[string, (run: Run) => string][]} */ ([
    ["Model", (run) => labelText(run.label)],
    ["Task", (run) => run.task],
    ["Files", (run) => fileProblems(run).join("; ")],
    ["Adapter", (run) => run.method],
    ["Suite", (run) => run.suite],
    ["Instances", (run) => String(run.instances ?? "")],
  ]),
);

/**
 * The runs that have each of the words of the search, in the order that the address asks for.
 * @param {Index} index
 * @param {Query} query
 */
function matchingRuns(index, query) {
  const words = normalized(String(query.q ?? "")).split(" ");
  const found = chosenRuns(index, query).filter((number) => {
    const run = index.runs[number];
    const text = normalized([run.name, ...Array.from(COLUMNS.values(), (of) => of(run))].join(" "));
    return words.every((word) => text.includes(word));
  });
  const textOf = COLUMNS.get(String(query.sort));
  if (!textOf) return found;
  return sortedByText(found, (run) => textOf(index.runs[run]), query.order === "down");
}

/**
 * @param {Run} run
 * @param {number} number
 */
function runLine(run, number) {
  const href = addressOf("instances", { runs: number });
  const count = run.instances === null ? "unknown" : countText(run.instances);
  const problems = fileProblems(run).map((text) => [
    tag("span.chip.warning", breakable(text)),
    " ",
  ]);
  return tag(
    "tr",
    element("th.who", { scope: "row" }, labelView(run.label, addressOf("run", { run: number }))),
    tag("td", pathText(run.task)),
    tag("td.files", problems.length ? problems : "Complete"),
    [run.method, run.suite].map((text) => tag("td", pathText(text))),
    tag("td.number", run.held ? element("a", { href }, count) : count),
  );
}

/** @param {Run} run */
function runCells({ name, label, task, method, suite, instances, lacks }) {
  const [missing, damaged] = ["missing", "damaged"].map((problem) =>
    Object.keys(lacks)
      .filter((file) => lacks[file] === problem)
      .join("; "),
  );
  const who = { run: name, model: label.model, settings: settingsText(label) };
  return csvLine({ ...who, task, method, suite, instances, missing, damaged });
}

/**
 * @param {Index} index
 * @param {Query} query
 */
export function runsView(index, query) {
  const runs = matchingRuns(index, query);
  const [shown, pager] = paged(runs, query);
  const lines = shown.map((run) => runLine(index.runs[run], run));
  const selectors = new Map([
    ["Model", "th.who"],
    ["Instances", "th.number"],
  ]);
  const heads = Array.from(COLUMNS.keys(), (title) =>
    sortHeader(title, title, query, title === "Files" ? "down" : "up", selectors.get(title)),
  );
  const status = element("span", { role: "status" }, `${counted(runs.length, "run")}.`);
  const all = element("a", { href: addressOf("runs") }, `Show all ${index.runs.length}`);
  const download = csvButton(["runs", index.title], () => runs.map((n) => runCells(index.runs[n])));
  return [
    heading("Runs", [status, " ", runs.length < index.runs.length && all], runs.length && download),
    tag("div.controls", searchField(query, "Models, tasks, suites or files")),
    runs.length
      ? [table("table.plain.runs", "Runs", heads, lines), pager]
      : emptyState("No run to show.", "None has all the words of the search."),
    fold(
      "replaced",
      `Left out: ${counted(index.replaced.length, "run")} that a later suite has again`,
      bullets("ul.notes", index.replaced.map(pathText)),
    ),
  ];
}
