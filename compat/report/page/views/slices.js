import { piece } from "../data/pieces.js";
import { chart } from "../parts/chart.js";
import { choicesOf, menu } from "../parts/controls.js";
import { csvButton } from "../parts/csv.js";
import { tag } from "../parts/dom.js";
import { labelText, missingFiles, SCORES_FILE, STATE_FILE } from "../parts/labels.js";
import { emptyState, heading, methods } from "../parts/layout.js";
import { counted, listText, scoreText } from "../parts/numbers.js";
import { legend, scoreLines, scoreTable, sortedRows } from "../parts/score_table.js";

/**
 * Who has the best score most often, or else how far the scores lie apart.
 * @param {ScoreTable} scores
 */
function sliceVerdict({ columns, rows }) {
  const wins = rows.map(({ cells }) => cells.filter((cell) => cell.isBest).length);
  const most = Math.max(...wins);
  if (most > 0) {
    const names = rows
      .filter((_, place) => wins[place] === most)
      .map((row) => labelText(row.label));
    const among = `${most} of ${counted(columns.length, "slice")}`;
    return `${listText(names)} ${names.length > 1 ? "each have" : "has"} the best score in ${among}.`;
  }
  const scored = rows.flatMap(({ cells }) =>
    cells.flatMap(({ value }, place) => (typeof value === "number" ? [{ value, place }] : [])),
  );
  scored.sort((a, b) => a.value - b.value);
  const [low, high] = [scored[0], scored[scored.length - 1]];
  if (low.value === high.value) return `Every score is ${scoreText(low.value)}.`;
  const [from, to] = [low, high].map(
    (end) => `${scoreText(end.value)} (${columns[end.place].title})`,
  );
  return `Scores range from ${from} to ${to}.`;
}

/**
 * @param {Index} index
 * @param {Query} query
 */
export async function slicesView(index, query) {
  const missing = missingFiles(index, [...index.runs.keys()], [SCORES_FILE, STATE_FILE]);
  const sliced = index.metrics.filter(({ slices }) => slices.length);
  if (!sliced.length) {
    const why = index.runs.some((run) => run.hasScores)
      ? "The scored instances have no data or settings with few enough values."
      : "Slices need each instance's scores, and these runs have none.";
    return [heading("Slices"), emptyState("There is nothing to slice by.", why), missing];
  }
  const metric = sliced.find(({ name }) => name === query.metric) ?? sliced[0];
  const offered = metric.slices;
  const place = Math.max(0, offered.indexOf(String(query.by)));
  const by = offered[place];
  /** @type {ScoreTable} */
  const scores = await piece(`slices/${index.metrics.indexOf(metric)}/${place}`);
  const sorting = sortedRows(scores, query, "model");
  const panels = query.panels ?? (scores.rows.length === 1 ? "model" : "value");
  const unsorted = () => ({ sort: null, order: null });
  return [
    heading(
      [tag("bdi", metric.name), tag("span.quiet", " by "), tag("bdi", by)],
      metric.lowerIsBetter && "Lower is better.",
      csvButton(["slices", metric.name, by], () => scoreLines(scores, sorting.rows)),
    ),
    tag(
      "div.controls",
      menu("Metric", "metric", metric.name, choicesOf(sliced.map(({ name }) => name)), unsorted),
      menu("Slice by", "by", by, choicesOf(offered), unsorted),
      menu("A panel for each", "panels", panels, choicesOf(["value", "model"])),
    ),
    tag("p.verdict", tag("strong", sliceVerdict(scores))),
    missing,
    chart(scores, sorting.rows, panels === "model"),
    scoreTable(scores, sorting, false),
    legend(scores),
    methods(scores.notes),
  ];
}
