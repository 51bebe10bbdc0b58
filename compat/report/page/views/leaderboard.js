import { piece } from "../data/pieces.js";
import { menu } from "../parts/controls.js";
import { csvButton } from "../parts/csv.js";
import { tag } from "../parts/dom.js";
import { labelText, missingFiles, SCORES_FILE } from "../parts/labels.js";
import { emptyState, heading, methods } from "../parts/layout.js";
import { counted, listText, scoreText } from "../parts/numbers.js";
import {
  legend,
  mainColumn,
  runsIn,
  scoreLines,
  scoreTable,
  sortedRows,
} from "../parts/score_table.js";
import { placeIn } from "../route.js";

const FILES = ["stats.json", SCORES_FILE];

/**
 * Who leads in a column. Without ranks, that is only who has the best number.
 * @param {ScoreTable} scores
 * @param {number} place
 */
function columnVerdict({ columns, rows }, place) {
  const { verdict, lowerIsBetter } = columns[place];
  if (verdict) return verdict;
  const scored = rows.flatMap(({ label, cells }) => {
    const { value } = cells[place];
    return typeof value === "number" ? [{ name: labelText(label), value }] : [];
  });
  const best = (lowerIsBetter ? Math.min : Math.max)(...scored.map(({ value }) => value));
  const names = scored.filter(({ value }) => value === best).map(({ name }) => name);
  if (scored.length === 1) return `${names[0]} scores ${scoreText(best)}, with no rival.`;
  if (names.length === scored.length) return `No leader: all score ${scoreText(best)}.`;
  const has = `${names.length > 1 ? "share" : "has"} the ${lowerIsBetter ? "lowest" : "highest"}`;
  const doubt = `the lead is more than chance${lowerIsBetter === null ? ", or higher is better" : ""}`;
  return `${listText(names)} ${has} score, ${scoreText(best)}. It is not known whether ${doubt}.`;
}

/**
 * @param {Index} index
 * @param {Query} query
 */
export async function leaderboardView(index, query) {
  const { leaderboards, emptyTables } = index;
  const leftOut = emptyTables > 0 && `Left out: ${counted(emptyTables, "table")} with no number.`;
  if (!leaderboards.length) {
    return [
      heading("Leaderboard", leftOut),
      emptyState("There are no scores to rank.", "These runs have no stats, as after a dry run."),
      missingFiles(index, [...index.runs.keys()], FILES),
      methods(index.notes),
    ];
  }
  const place = placeIn(query.table, leaderboards.length) ?? 0;
  /** @type {ScoreTable} */
  const scores = await piece(`leaderboard/${place}`);
  const { group, title, columns } = scores;
  const sorting = sortedRows(scores, query, "0");
  const main = mainColumn(sorting.sort);
  const about = [columns[main].title, columns[main].detail].filter(Boolean).join(", ");
  /** @type {import("../parts/controls.js").Choice[]} */
  const choices = leaderboards.map((table, number) => [number, table.title, table.group]);
  const unsorted = () => ({ sort: null, order: null });
  const withoutStats = [...index.runs.keys()].filter((run) => index.runs[run].lacks[FILES[0]]);
  return [
    heading(group && group !== title ? `${group}: ${title}` : title, leftOut, [
      leaderboards.length > 1 && menu("Table", "table", place, choices, unsorted),
      csvButton(["leaderboard", group, title], () => scoreLines(scores, sorting.rows)),
    ]),
    tag(
      "p.verdict",
      tag("strong", columnVerdict(scores, main)),
      " ",
      tag("bdi.quiet", `(${about})`),
    ),
    scoreTable(scores, sorting, true),
    missingFiles(index, [...runsIn(scores), ...withoutStats], FILES),
    legend(scores),
    methods([...scores.notes, ...((scores.isHelms && index.boardNotes) || []), ...index.notes]),
  ];
}
