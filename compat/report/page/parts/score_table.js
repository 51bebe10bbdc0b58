// A table of models by scores, with its legend: a leaderboard, or a metric by slice.

import { sortedBy, sortedByText } from "../data/rows.js";
import { addressOf, placeIn } from "../route.js";
import { cellName, intervalBar, scoreLink } from "./chart.js";
import { sortHeader } from "./controls.js";
import { csvLine } from "./csv.js";
import { element, spoken, tag } from "./dom.js";
import { labelText, labelView, settingsText } from "./labels.js";
import { bullets, capitalized, columnHead, table } from "./layout.js";
import { breakable } from "./literal.js";
import { counted, countText, intervalData, scoreData } from "./numbers.js";

/** @param {ScoreColumn} column */
function bestFirst(column) {
  return column.lowerIsBetter ? "up" : "down";
}

/**
 * @param {ScoreTable} scores
 * @param {Query} query
 * @param {string} byDefault "model", or the place of a column.
 * @returns {{ sort: string, order: string, rows: ScoreRow[] }}
 */
export function sortedRows(scores, query, byDefault) {
  const sort = String(query.sort ?? byDefault);
  const place = placeIn(sort, scores.columns.length);
  if (place === null) {
    const order = String(query.order ?? "up");
    const rows = sortedByText(scores.rows, (row) => labelText(row.label), order === "down");
    return { sort: "model", order, rows };
  }
  const order = String(query.order ?? bestFirst(scores.columns[place]));
  const rows = sortedBy(scores.rows, (row) => row.cells[place].value, order === "down");
  return { sort, order, rows };
}

/**
 * The column that the verdict and the ranks before the models are about: the sorted one, or the
 * first if models are sorted by name.
 * @param {string} sort
 */
export function mainColumn(sort) {
  return Number(sort) || 0;
}

/** @param {ScoreTable} scores */
export function runsIn(scores) {
  return scores.rows.flatMap((row) => row.runs);
}

/** @param {ScoreCell["rank"]} rank */
function rankText(rank) {
  if (!rank) return "–";
  return rank[0] === rank[1] ? String(rank[0]) : `${rank[0]}–${rank[1]}`;
}

/**
 * What stands under a score: its interval, its counts, and why it has none.
 * @param {ScoreCell} cell
 * @param {boolean} hasRank
 */
export function scoreDetails({ interval, count, unscored, failed, rank, reason }, hasRank) {
  const parts = [
    interval && tag("span.interval", intervalData(interval)),
    count && tag("span.count", `n = ${countText(count)}`),
    hasRank && rank && tag("span.place", `rank ${rankText(rank)}`),
    unscored && tag("span.gap", `${countText(unscored)} unscored`),
    failed && tag("span.gap", `${countText(failed)} failed`),
    reason && tag("span.reason", capitalized(reason)),
  ];
  return tag(
    "span.detail",
    parts.map((part) => part && [part, " "]),
  );
}

/**
 * @param {ScoreTable} scores
 * @param {ScoreRow} row
 * @param {number} place
 * @param {{ hasBar: boolean, hasRank: boolean }} parts
 */
function scoreCell(scores, row, place, { hasBar, hasRank }) {
  const [column, cell] = [scores.columns[place], row.cells[place]];
  const { value, interval, isBest } = cell;
  const content = scoreLink(
    isBest ? ".best" : "",
    cell,
    cellName(scores, row, place),
    value !== null && [tag("span.value", scoreData(value), isBest && spoken(" (best)")), " "],
    hasBar && typeof value === "number" && intervalBar(column.axis, value, interval),
    scoreDetails(cell, hasRank),
  );
  return element("td.score", { "data-column": column.title }, content);
}

/**
 * @param {ScoreColumn} column
 * @param {number} place
 * @param {Query} sorting
 */
function scoreHead(column, place, sorting) {
  const details = [column.detail, column.lowerIsBetter && "lower is better"].map(
    (text) => text && [" ", tag("bdi.direction", breakable(text))],
  );
  const title = tag("bdi", breakable(column.title));
  return sortHeader(title, `${place}`, sorting, bestFirst(column), "th.score", details);
}

/**
 * @param {ScoreTable} scores
 * @param {ReturnType<typeof sortedRows>} sorting
 * @param {boolean} hasBar
 */
export function scoreTable(scores, { sort, order, rows }, hasBar) {
  const main = mainColumn(sort);
  const isRanked = rows.some(({ cells }) => cells[main].rank);
  const heads = [
    isRanked && columnHead("Rank", "th.rank"),
    sortHeader("Model", "model", { sort, order }, "up", "th.who"),
    ...scores.columns.map((column, place) => scoreHead(column, place, { sort, order })),
  ];
  const lines = rows.map((row) => {
    const { label, runs, cells } = row;
    const href =
      runs.length === 1
        ? addressOf("run", { run: runs[0] })
        : addressOf("runs", { runs: runs.join(",") });
    return tag(
      "tr",
      isRanked && tag("td.rank", rankText(cells[main].rank)),
      element("th.who", { scope: "row" }, labelView(label, href)),
      cells.map((_, place) => scoreCell(scores, row, place, { hasBar, hasRank: place !== main })),
    );
  });
  return table("table.scores", scores.title, heads, lines);
}

/**
 * Explains those marks that the table has.
 * @param {ScoreTable} scores
 */
export function legend(scores) {
  const cells = scores.rows.flatMap((row) => row.cells);
  /** @param {keyof ScoreCell} key */
  const has = (key) => cells.some((cell) => cell[key]);
  const ties = has("rank") ? ", and those too close to it to call" : "";
  return bullets("ul.legend", [
    has("isBest") && [tag("strong", "Bold"), ` marks the best score of a column${ties}.`],
    has("interval") && "The range under a score is its 95% interval.",
    has("count") && [
      tag("strong", "n"),
      " counts the instances that have a score.",
      has("unscored") && " Unscored ones are left out.",
      has("failed") && " Failed ones are those whose request got no answer.",
    ],
    has("rank") &&
      "A rank such as 1–3 means that the instances cannot tell the models in those places apart.",
    has("behind") && tag("span.hint", "Choose a score to read the instances behind it."),
    scores.emptyColumns > 0 &&
      `Left out: ${counted(scores.emptyColumns, "column")} with no number.`,
  ]);
}

/**
 * The table with a line for each score.
 * @param {ScoreTable} scores
 * @param {ScoreRow[]} rows
 */
export function scoreLines({ columns, by }, rows) {
  return rows.flatMap(({ label, cells }) =>
    cells.map(({ value, count, unscored, failed, interval, rank, reason }, place) => {
      const column = columns[place];
      const name = [column.title, column.detail].filter(Boolean).join(", ");
      const [[low, high], [best_rank, worst_rank]] = [interval ?? [], rank ?? []];
      const numbers = { instances: count, unscored, failed, low, high, best_rank, worst_rank };
      return csvLine({ model: label.model, settings: settingsText(label) }, [
        by ? [by, column.value] : ["column", name],
        [by ? column.metric : "score", value],
        ...Object.entries({ ...numbers, remark: reason }),
      ]);
    }),
  );
}
