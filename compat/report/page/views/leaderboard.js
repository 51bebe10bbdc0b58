import { piece } from "../data/pieces.js";
import { menu } from "../parts/controls.js";
import { csvButton } from "../parts/csv.js";
import { tag } from "../parts/dom.js";
import { emptyState, heading, noteList, sentence } from "../parts/layout.js";
import { rankedColumn, scoreLines, scoreTable, sortedRows } from "../parts/score_table.js";
import { placeIn } from "../route.js";

/**
 * @param {Index} index
 * @param {Query} query
 */
export async function leaderboardView(index, query) {
  const tables = index.leaderboards;
  const unplaced = index.schemaTables ? [] : index.schemaNotes;
  const notes = noteList([...index.errors, ...index.notes, ...unplaced], "Notes on this report");
  if (!tables.length) {
    const why = "These runs have no stats, as after a dry run or a download without stats.json.";
    return [heading("Leaderboard"), emptyState("There are no scores to rank.", why), notes];
  }
  const place = placeIn(query.table, tables.length) ?? 0;
  /** @type {ScoreTable} */
  const scores = await piece(`leaderboard/${place}`);
  const sorting = sortedRows(scores, query, "0");
  const ranked = scores.columns[rankedColumn(scores, sorting.sort)];
  /** @type {import("../parts/controls.js").Choice[]} */
  const choices = tables.map(({ title, group }, at) => [at, title, group || undefined]);
  return [
    heading(
      scores.group && scores.group !== scores.title
        ? `${scores.group}: ${scores.title}`
        : scores.title,
      index.instances.held > 0 &&
        tag("span.hint", "Choose a score to read the instances behind it."),
      [
        tables.length > 1 && menu("Table", "table", place, choices, { sort: null, order: null }),
        csvButton("leaderboard", () => scoreLines(scores, sorting.rows, ["column", "score"])),
      ],
    ),
    scoreTable(scores, sorting, true),
    tag(
      "p.caption",
      ranked &&
        scores.columns.length > 1 && ["The first column ranks by ", tag("bdi", ranked.title), ". "],
      scores.rows.some(({ cells }) => cells.some((cell) => cell.rank)) &&
        "A range of ranks spans the models that the instances cannot tell apart. ",
      scores.caption && sentence(scores.caption),
    ),
    noteList(place < index.schemaTables ? index.schemaNotes : scores.notes),
    notes,
  ];
}
