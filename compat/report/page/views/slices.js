import { piece } from "../data/pieces.js";
import { chart } from "../parts/chart.js";
import { menu } from "../parts/controls.js";
import { csvButton } from "../parts/csv.js";
import { tag } from "../parts/dom.js";
import { emptyState, heading, noteList, sentence } from "../parts/layout.js";
import { scoreLines, scoreTable, sortedRows } from "../parts/score_table.js";

/** @typedef {import("../parts/controls.js").Choice} Choice */

/** @param {Index} index */
function whyEmpty(index) {
  if (!index.metrics.length) {
    return "Slices need each instance's scores, and these runs have no per_instance_stats.json.";
  }
  return sentence(
    "no key of `data` or `args` has few enough values. To slice by any column, " +
      "make the report again with `--by COLUMN`",
  );
}

/**
 * @param {Index} index
 * @param {Query} query
 */
export async function slicesView(index, query) {
  const sliced = index.metrics.filter((_, place) => index.slices[place].length);
  if (!sliced.length) {
    return [heading("Slices"), emptyState("There is nothing to slice by.", whyEmpty(index))];
  }
  const metric = sliced.find(({ name }) => name === query.metric) ?? sliced[0];
  const offered = index.slices[index.metrics.indexOf(metric)];
  const column = offered.find((each) => index.columns[each].name === query.by) ?? offered[0];
  const by = index.columns[column].name;
  /** @type {ScoreTable} */
  const scores = await piece(`slices/${index.metrics.indexOf(metric)}/${column}`);
  const sorting = sortedRows(scores, query, "model");
  const panels = query.panels ?? (scores.rows.length === 1 ? "model" : "value");
  const unsorted = { sort: null, order: null };
  /** @type {(name: string) => Choice} */
  const choice = (name) => [name, name];
  const columns = offered.map((each) => choice(index.columns[each].name));
  return [
    heading(
      [tag("bdi", metric.name), tag("span.quiet", " by "), tag("bdi", by)],
      [
        metric.lowerIsBetter && "Lower is better. ",
        tag("span.hint", "Choose a score to read the instances behind it."),
      ],
      csvButton("slices", () => scoreLines(scores, sorting.rows, [by, metric.name])),
    ),
    tag(
      "div.controls",
      menu(
        "Metric",
        "metric",
        metric.name,
        sliced.map(({ name }) => choice(name)),
        unsorted,
      ),
      menu("Slice by", "by", by, columns, unsorted),
      menu("A panel for each", "panels", panels, [choice("value"), choice("model")]),
    ),
    chart(scores, sorting.rows, panels === "model"),
    scoreTable(scores, sorting, false),
    tag("p.caption", scores.caption && sentence(scores.caption)),
    noteList(scores.notes),
  ];
}
