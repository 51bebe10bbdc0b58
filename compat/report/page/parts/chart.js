// Scores as points with their intervals.

import { addressOf } from "../route.js";
import { element, tag } from "./dom.js";
import { labelText, labelView } from "./labels.js";
import { countText, scoreText } from "./numbers.js";

/** @typedef {import("./dom.js").Content} Content */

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
  const places = { zero: 0, value, low: interval?.[0] ?? value, high: interval?.[1] ?? value };
  const style = Object.fromEntries(
    Object.entries(places).map(([name, place]) => [`--${name}`, percent(axis, place)]),
  );
  const marks = [axis[0] < 0 && axis[1] > 0 && tag("span.zero"), interval && tag("span.band")];
  return element("span.bar", { "aria-hidden": "true", style }, marks, tag("span.point"));
}

/** @param {Interval} axis */
export function axisLabels([low, high]) {
  const ticks = [low, (low + high) / 2, high].map((tick) => Number(tick.toPrecision(3)));
  const labels = ticks.map((tick) => tag("span", String(tick).replace("-", "−")));
  return element("span.axis", { "aria-hidden": "true" }, labels);
}

/**
 * A link to exactly the instances behind a score, or plain content if the page holds none.
 * @param {string} classes
 * @param {ScoreCell} cell
 * @param {{ metric: string, about: string, title?: string }} score
 * @param {Content[]} content
 */
export function scoreLink(classes, { behind }, { metric, about, title }, ...content) {
  if (!behind) return element(`span${classes}`, { title }, content);
  const query = { behind: behind.map((pair) => pair.join("-")).join(","), metric, about };
  return element(`a${classes}`, { href: addressOf("instances", query), title }, content);
}

/**
 * What the list of a cell's instances calls the cell.
 * @param {ScoreTable} scores
 * @param {ScoreRow} row
 * @param {number} place
 */
export function cellName({ columns, by }, { label }, place) {
  const { metric, title } = columns[place];
  return { metric, about: `${labelText(label)}, ${by ? `${by} = ${title}` : title}` };
}

/**
 * @param {ScoreTable} scores
 * @param {ScoreRow} row
 * @param {number} place
 * @param {Content} name
 */
function chartLine(scores, row, place, name) {
  const cell = row.cells[place];
  if (typeof cell.value !== "number") return null;
  const range = cell.interval?.map((end) => scoreText(end)).join(" to ") ?? "none";
  const title = `95% interval: ${range}. Instances: ${countText(cell.count ?? 0)}`;
  const link = scoreLink(
    `.line.colour-${scores.rows.indexOf(row) % COLOURS}`,
    cell,
    { ...cellName(scores, row, place), title },
    tag("span.name", name),
    intervalBar(scores.columns[place].axis, cell.value, cell.interval),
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
  /** @type {(title: string, lines: Content[]) => Content} */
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
          scores.columns.map(({ title }, place) =>
            chartLine(scores, row, place, tag("bdi", title)),
          ),
        ),
      )
    : scores.columns.map(({ title }, place) =>
        panel(
          title,
          rows.map((row) => chartLine(scores, row, place, labelView(row.label))),
        ),
      );
  return tag("div.chart", panels);
}
