// A table of models by scores: a leaderboard, or a metric by slice.

import { sortedBy } from "../data/rows.js";
import { addressOf, placeIn } from "../route.js";
import { instancesBehind, intervalBar } from "./chart.js";
import { sortHeader } from "./controls.js";
import { element, spoken, tag } from "./dom.js";
import { labelText, labelView } from "./labels.js";
import { columnHead, table } from "./layout.js";
import { breakable } from "./literal.js";
import { countText, intervalData, scoreData } from "./numbers.js";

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
    const compare = new Intl.Collator("en", { numeric: true }).compare;
    const rows = [...scores.rows].sort((a, b) => compare(labelText(a.label), labelText(b.label)));
    return { sort: "model", order, rows: order === "down" ? rows.reverse() : rows };
  }
  const order = String(query.order ?? bestFirst(scores.columns[place]));
  const rows = sortedBy(scores.rows, (row) => row.cells[place].value, order === "down");
  return { sort, order, rows };
}

/** @param {ScoreCell["rank"]} rank */
function rankText(rank) {
  if (!rank) return "–";
  return rank[0] === rank[1] ? String(rank[0]) : `${rank[0]}–${rank[1]}`;
}

/**
 * @param {ScoreColumn} column
 * @param {ScoreCell} cell
 * @param {{ hasBar: boolean, hasRank: boolean }} parts
 */
function scoreCell(column, cell, { hasBar, hasRank }) {
  const { value, interval, count, rank, reason } = cell;
  const made = element("td.score", { "data-column": column.title });
  if (value === null) {
    made.append(tag("span.reason", reason ?? "No score"));
    return made;
  }
  const link = element(
    cell.isBest ? "a.best" : "a",
    { href: instancesBehind(column, cell) },
    tag("span.value", scoreData(value), cell.isBest && spoken(" (best)")),
    " ",
    hasBar && typeof value === "number" && intervalBar(column.axis, value, interval),
    tag(
      "span.detail",
      interval && tag("span.interval", intervalData(interval)),
      " ",
      count !== undefined && tag("span.count", `n = ${countText(count)}`),
      " ",
      hasRank && rank && tag("span.place", `rank ${rankText(rank)}`),
    ),
  );
  made.append(link);
  return made;
}

/** @param {ScoreColumn} column */
function columnTitle({ title, group, lowerIsBetter }) {
  const metric = title.startsWith(`${group} - `) && title.slice(`${group} - `.length);
  const name = metric
    ? [tag("bdi.group", group), " ", tag("bdi.metric", metric)]
    : tag("bdi", breakable(title));
  return [name, lowerIsBetter && [" ", tag("span.direction", "lower is better")]];
}

/**
 * @param {ScoreTable} scores
 * @param {ReturnType<typeof sortedRows>} sorting
 * @param {boolean} hasBar
 */
export function scoreTable(scores, { sort, order, rows }, hasBar) {
  const ranked = rankedColumn(scores, sort);
  const heads = [
    ranked >= 0 && columnHead("Rank", "th.rank"),
    sortHeader("Model", "model", { sort, order }, "up", "th.who"),
    ...scores.columns.map((column, place) =>
      sortHeader(columnTitle(column), `${place}`, { sort, order }, bestFirst(column), "th.score"),
    ),
  ];
  const lines = rows.map(({ label, cells }) => {
    const runs = [...new Set(cells.flatMap((cell) => cell.runs))];
    const href =
      runs.length === 1
        ? addressOf("run", { run: runs[0] })
        : addressOf("runs", { runs: runs.join(",") });
    return tag(
      "tr",
      ranked >= 0 && tag("td.rank", rankText(cells[ranked].rank)),
      element("th.who", { scope: "row" }, labelView(label, href)),
      cells.map((cell, place) =>
        scoreCell(scores.columns[place], cell, { hasBar, hasRank: place !== ranked }),
      ),
    );
  });
  const made = table("table.scores", scores.title, heads, lines);
  made.style.setProperty("--columns", String(scores.columns.length));
  return made;
}

/**
 * The column whose ranks stand before the models: the sorted one, or the first if models are sorted
 * by name. -1 if that has none.
 * @param {ScoreTable} scores
 * @param {string} sort
 */
export function rankedColumn(scores, sort) {
  const place = Number(sort) || 0;
  return scores.rows.some((row) => row.cells[place]?.rank) ? place : -1;
}

/**
 * The table with a line for each score.
 * @param {ScoreTable} scores
 * @param {ScoreRow[]} rows
 * @param {[column: string, value: string]} names
 */
export function scoreLines(scores, rows, names) {
  const lines = rows.flatMap(({ label, cells }) =>
    cells.map(({ value, count, interval, rank }, place) => [
      ...[labelText(label), scores.columns[place].title, value, count],
      ...[interval?.[0], interval?.[1], rank?.[0], rank?.[1]],
    ]),
  );
  return [["model", ...names, "instances", "low", "high", "best_rank", "worst_rank"], ...lines];
}
