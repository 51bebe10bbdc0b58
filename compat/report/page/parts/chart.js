// Scores as points with their intervals.

import { addressOf } from "../route.js";
import { element, tag } from "./dom.js";
import { labelText, labelView } from "./labels.js";
import { countText, scoreText } from "./numbers.js";

const COLOURS = 8;

/**
 * @param {Interval} axis
 * @param {number} value
 */
function percent([low, high], value) {
  const share = high > low ? (value - low) / (high - low) : 0.5;
  return `${100 * Math.min(1, Math.max(0, share))}%`;
}

/**
 * A line with a point at the value and a band over the interval. The numbers stand beside it.
 * @param {Interval} axis
 * @param {number} value
 * @param {Interval | null} [interval]
 */
export function intervalBar(axis, value, interval) {
  const bar = element("span.bar", { "aria-hidden": "true" }, interval && tag("span.band"));
  bar.append(tag("span.point"));
  if (axis[0] < 0 && axis[1] > 0) bar.prepend(tag("span.zero"));
  const places = { zero: 0, value, low: interval?.[0] ?? value, high: interval?.[1] ?? value };
  for (const [name, each] of Object.entries(places)) {
    bar.style.setProperty(`--${name}`, percent(axis, each));
  }
  return bar;
}

/** @param {Interval} axis */
export function axisLabels([low, high]) {
  const ticks = [low, (low + high) / 2, high].map((each) => Number(each.toPrecision(3)));
  const labels = ticks.map((tick) => tag("span", String(tick).replace("-", "−")));
  return element("span.axis", { "aria-hidden": "true" }, labels);
}

/**
 * The address of the instances behind a score.
 * @param {ScoreColumn} column
 * @param {ScoreCell} cell
 */
export function instancesBehind(column, cell) {
  return addressOf("instances", { runs: cell.runs.join(","), ...column.query });
}

/**
 * @param {ScoreColumn} column
 * @param {ScoreCell} cell
 * @param {import("./dom.js").Content} name
 * @param {number} colour
 */
function chartLine(column, cell, name, colour) {
  if (typeof cell.value !== "number") return null;
  const range = cell.interval?.map((end) => scoreText(end)).join(" to ") ?? "none";
  const title = `95% interval: ${range}. Instances: ${countText(cell.count ?? 0)}`;
  const link = element(
    `a.line.colour-${colour % COLOURS}`,
    { href: instancesBehind(column, cell), title },
    tag("span.name", name),
    intervalBar(column.axis, cell.value, cell.interval),
    tag("span.number", scoreText(cell.value)),
  );
  return tag("li", link);
}

/**
 * A panel for each column with a line for each model, or for each model with a line for each column.
 * @param {ScoreTable} scores
 * @param {ScoreRow[]} rows In the order to show them.
 * @param {boolean} byModel
 */
export function chart(scores, rows, byModel) {
  /** @type {(row: ScoreRow, place: number, name: import("./dom.js").Content) => Node | null} */
  const line = (row, place, name) =>
    chartLine(scores.columns[place], row.cells[place], name, scores.rows.indexOf(row));
  /** @type {(title: string, lines: (Node | null)[]) => Node} */
  const panel = (title, lines) =>
    tag(
      "figure.panel",
      tag("figcaption", tag("bdi", title)),
      tag("ul", lines),
      tag("div.line", tag("span"), axisLabels(scores.columns[0].axis)),
    );
  const panels = byModel
    ? rows.map((row) =>
        panel(
          labelText(row.label),
          scores.columns.map(({ title }, place) => line(row, place, tag("bdi", title))),
        ),
      )
    : scores.columns.map(({ title }, place) =>
        panel(
          title,
          rows.map((row) => line(row, place, labelView(row.label))),
        ),
      );
  return tag("div.chart", panels);
}
