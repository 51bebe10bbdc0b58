import {
  COLUMN_FILTER,
  chosenRuns,
  labelsOf,
  matchingRows,
  metricOf,
  NO_VALUE,
  scoreOf,
  valuesOf,
} from "../data/rows.js";
import { listedText, prepareSearch } from "../data/texts.js";
import { field, paged, sortHeader, valueOfControl } from "../parts/controls.js";
import { csvButton } from "../parts/csv.js";
import { element, nodesOf, tag } from "../parts/dom.js";
import { labelText, runView } from "../parts/labels.js";
import { columnHead, disclosure, emptyState, heading, table } from "../parts/layout.js";
import { excerpt } from "../parts/literal.js";
import { counted, scoreData } from "../parts/numbers.js";
import { addressOf, changedAddress, currentRoute } from "../route.js";
import { filterControls } from "./instance_filters.js";

/** @typedef {import("../data/rows.js").Row} Row */

// More menus than this are folded away until one is used.
const MOST_SLICE_MENUS = matchMedia("(max-width: 40rem)").matches ? 1 : 6;

/**
 * What sets a row apart from the plain first trial of its instance.
 * @param {Index} index
 * @param {Row} row
 */
export function rowChips(index, row) {
  /** @type {(column: string, usual: string) => string[]} */
  const unusual = (column, usual) => labelsOf(index, row, column).filter((each) => each !== usual);
  return [
    unusual("perturbation", NO_VALUE).map((name) => tag("span.chip", name)),
    unusual("train_trial_index", "0").map((trial) => tag("span.chip", `trial ${trial}`)),
    unusual("failure", NO_VALUE).map((failure) => tag("span.chip.warning", failure)),
  ].flatMap((chips) => chips.map((chip) => [" ", chip]));
}

/**
 * @param {Index} index
 * @param {Row} each
 * @param {Query} query
 * @param {boolean} namesTheRun
 */
async function listLine(index, each, query, namesTheRun) {
  const { run, row, rows } = each;
  const words = String(query.q ?? "");
  const [input, answer, mapped, searched] = await Promise.all([
    listedText(rows.input[row]),
    listedText(rows.answer[row]),
    listedText(rows.mapped[row]),
    words && listedText(rows.searched[row]),
  ]);
  const [asked, said] = [excerpt(input, words), excerpt(answer, words)];
  const isMarked = [asked, said].some((shown) => shown.querySelector("mark"));
  const elsewhere = isMarked ? null : excerpt(searched, words);
  const href = addressOf("instance", { run, row, ...query, page: null });
  const metric = metricOf(index, query);
  return tag(
    "tr",
    element("th.id", { scope: "row" }, element("a", { href }, rows.id[row]), rowChips(index, each)),
    namesTheRun && tag("td.run", runView(index, run, false)),
    tag("td.input", asked, elsewhere?.querySelector("mark") && tag("small", elsewhere)),
    tag("td.answer", tag("div", said, mapped && tag("small", excerpt(mapped, words)))),
    metric && tag("td.number", scoreData(scoreOf(each, metric))),
  );
}

/**
 * @param {Index} index
 * @param {Row[]} found
 * @param {string} metric
 */
async function csvLines(index, found, metric) {
  const metrics = [...new Set([metric, ...index.metrics.map(({ name }) => name)])].filter(Boolean);
  const names = index.columns.map(({ name }) => name);
  const lines = found.map(async (each) => {
    const { run, row, rows } = each;
    return [
      ...[index.runs[run].name, labelText(index.runs[run].label), rows.id[row]],
      ...[await listedText(rows.input[row]), await listedText(rows.answer[row])],
      ...metrics.map((name) => scoreOf(each, name)),
      ...index.columns.map(({ values }, column) =>
        valuesOf(each, column)
          .map((value) => values[value])
          .join("; "),
      ),
    ];
  });
  const header = ["run", "model", "instance_id", "input", "answer", ...metrics, ...names];
  return [header, ...(await Promise.all(lines))];
}

/**
 * @param {Index} index
 * @param {Query} query
 */
function whyEmpty(index, query) {
  const runs = chosenRuns(index, query).map((run) => index.runs[run]);
  if (!runs.length) return "The address names no run of this report.";
  if (runs.some((run) => run.held)) {
    const clear = element("a", { href: addressOf("instances") }, "Clear the filters");
    return ["None passes all the filters and the search. ", clear, " to list every instance."];
  }
  if (runs.some((run) => run.total)) return "None of them is in the sample that this page holds.";
  if (index.where) return `No instance has ${index.where}.`;
  return "Only specs and overall stats were there to read. Instances are in scenario_state.json.";
}

/**
 * @param {Index} index
 * @param {Query} query
 */
async function results(index, query) {
  const [found, metric] = [await matchingRows(query), metricOf(index, query)];
  const status = counted(found.length, "row");
  if (!found.length) {
    return { status, list: emptyState("No instance to show.", whyEmpty(index, query)) };
  }
  const [shown, pager] = paged(found, query);
  const namesTheRun = chosenRuns(index, query).length > 1;
  const heads = [
    ...["Instance", namesTheRun && "Run", columnHead("Input", "th.input"), "Answer"],
    Boolean(metric) && sortHeader(tag("bdi", metric), "score", query, "up", "th.number"),
  ];
  const lines = await Promise.all(shown.map((row) => listLine(index, row, query, namesTheRun)));
  return { status, list: [table("table.list", "Instances", heads, lines), pager] };
}

/**
 * @param {Index} index
 * @param {Query} query
 */
export async function instancesView(index, query) {
  if (!index.instances.held) {
    return [heading("Instances"), emptyState("No instance to show.", whyEmpty(index, query))];
  }
  const [{ usual, slices }, first] = await Promise.all([
    filterControls(index, query),
    results(index, query),
  ]);
  const status = element("span", { role: "status" }, first.status);
  const list = tag("div.results", first.list);

  // Only the list is drawn again, since replacing the field would interrupt the typing.
  /** @param {Event} event */
  async function input(event) {
    const address = changedAddress({ q: valueOfControl(event) });
    history.replaceState(null, "", address);
    list.ariaBusy = "true";
    const [asked, next] = [location.hash, await results(index, currentRoute().query)];
    if (location.hash !== asked) return;
    status.textContent = next.status;
    list.replaceChildren(...nodesOf(next.list));
    list.ariaBusy = null;
  }
  const search = element("input", {
    id: "control/q",
    type: "search",
    value: query.q,
    placeholder: "Inputs, answers and data",
    input,
    focus: prepareSearch,
  });
  const isSliced = Object.keys(query).some((name) => name.startsWith(COLUMN_FILTER));
  const download = async () =>
    csvLines(index, await matchingRows(currentRoute().query), metricOf(index, query));
  return [
    heading(
      "Instances",
      [status, ": one for each instance, trial and perturbation."],
      csvButton("instances", download),
    ),
    tag(
      "div.controls",
      tag("div.search", field("Search", search)),
      usual,
      slices.length > MOST_SLICE_MENUS
        ? disclosure("Filter by slice", tag("div.controls", slices), isSliced)
        : slices,
    ),
    list,
  ];
}
