// Two runs: the verdict with its warnings, the settings that differ, and the changes.

import { partnersOf, readComparison } from "../data/comparisons.js";
import { axisLabels, intervalBar, scoreLink } from "../parts/chart.js";
import { choicesOf, menu } from "../parts/controls.js";
import { element, tag } from "../parts/dom.js";
import {
  labelText,
  missingFiles,
  runChoices,
  runName,
  SCORES_FILE,
  STATE_FILE,
} from "../parts/labels.js";
import { bullets, emptyState, heading, methods, sentence } from "../parts/layout.js";
import { counted, countText, intervalData, scoreData, scoreText } from "../parts/numbers.js";
import { scoreDetails } from "../parts/score_table.js";
import { differenceTable, SIDES, sideBadge } from "../parts/side_by_side.js";
import { addressOf, placeIn } from "../route.js";
import { changeList } from "./changes.js";

const COMPARE_TITLE = "Compare two runs";
const NOT_EVERY_PAIR =
  "with this many runs on a task, each is compared with the best and with its neighbours by score";

/**
 * @param {PairedDifference} paired
 * @param {string} metric
 */
function differenceVerdict({ difference, interval, count, up, down, same }, metric) {
  const size = `${scoreText(Math.abs(difference))} ${difference > 0 ? "higher" : "lower"} than`;
  const mean = `B's mean ${metric} is ${difference ? size : "the same as"} A's`;
  const isClear = interval && (interval[0] > 0 || interval[1] < 0);
  const doubt = interval ? ", which may be chance" : ", with no interval to judge it by";
  const counts = `${countText(up)} went up, ${countText(down)} went down and ${countText(same)}`;
  return tag(
    "p.verdict",
    tag("strong", `${mean}${isClear || !difference ? "" : doubt}.`),
    ` Of ${counted(count, "paired instance")}, ${counts} stayed the same.`,
  );
}

/** @param {PairedDifference} paired */
function differenceTile({ difference, interval }) {
  const reach = Math.max(...[difference, ...(interval ?? [])].map(Math.abs)) || 1;
  const step = 10 ** Math.floor(Math.log10(reach));
  const end = Math.ceil(reach / step) * step;
  return tag(
    "div.card.tile.difference",
    tag("p", tag("strong", "B minus A")),
    tag("p.figure", scoreData(difference, "+")),
    interval && tag("p.facts", tag("span", "95% interval ", intervalData(interval, "+"))),
    intervalBar([-end, end], difference, interval),
    axisLabels([-end, end]),
  );
}

/**
 * @param {Index} index
 * @param {number[]} runs
 * @param {string} metric
 * @param {ComparedScores} found
 */
function comparedScores(index, runs, metric, { sides, paired, reason, warnings }) {
  const tiles = sides.map((cell, side) => {
    const about = `${labelText(index.runs[runs[side]].label)}, paired with ${SIDES[1 - side]}`;
    const unpaired = cell.unpaired && `Without ${counted(cell.unpaired, "unpaired instance")}.`;
    return tag(
      "div.card.tile",
      tag("p", sideBadge(side), " ", runName(index, runs[side])),
      scoreLink(".figure", cell, { metric, about }, scoreData(cell.value)),
      scoreDetails(cell, false),
      unpaired && tag("p.facts", unpaired),
    );
  });
  return [
    paired
      ? differenceVerdict(paired, metric)
      : tag(
          "p.verdict",
          tag("strong", `The instances cannot be paired: ${reason}.`),
          " These are the scores of the whole runs.",
        ),
    bullets("ul.problem", warnings.map(sentence)),
    tag("div.tiles", tiles, paired && differenceTile(paired)),
    missingFiles(index, runs, [SCORES_FILE, paired ? STATE_FILE : "stats.json"]),
  ];
}

/**
 * The run among some that stands for a wanted one: itself, or else the same model and settings.
 * Where there is neither, the first with per-instance scores takes its place.
 * @param {Index} index
 * @param {number[]} runs
 * @param {number | null} wanted
 */
function counterpart(index, runs, wanted) {
  const label = wanted !== null && labelText(index.runs[wanted].label);
  const same =
    runs.find((run) => run === wanted) ??
    runs.find((run) => labelText(index.runs[run].label) === label);
  const run = same ?? runs.find((run) => index.runs[run].hasScores) ?? runs[0];
  return { run, replaced: same === undefined && label };
}

/**
 * The two runs that an address asks for. With `task`, they are those of the same models there.
 * @param {Index} index
 * @param {number[]} candidates
 * @param {Query} query
 */
function chosenPair(index, candidates, query) {
  const [wantedA, wantedB] = [query.a, query.b].map((run) => placeIn(run, index.runs.length));
  const tasks = candidates.map((run) => index.runs[run].task);
  const asked = [query.task, wantedA !== null && index.runs[wantedA].task];
  const task = String(asked.find((name) => tasks.includes(String(name))) ?? tasks[0]);
  const onTask = candidates.filter((run) => index.runs[run].task === task);
  // If A has to be replaced, it must not take the place of B.
  const kept = counterpart(index, onTask, wantedB);
  const isFree = wantedA === null || counterpart(index, onTask, wantedA).replaced;
  const free = onTask.filter((run) => wantedB === null || kept.replaced || run !== kept.run);
  const a = counterpart(index, isFree && free.length ? free : onTask, wantedA);
  const b = counterpart(index, partnersOf(index, a.run), wantedB);
  const notices = [a, b].map(
    ({ run, replaced }, side) =>
      replaced &&
      `${replaced} has no run to compare here, so ${SIDES[side]} is now ${labelText(index.runs[run].label)}.`,
  );
  return { task, tasks, onTask, a: a.run, b: b.run, notices };
}

/**
 * @param {Index} index
 * @param {Query} query
 */
export async function compareView(index, query) {
  const candidates = [...new Set(index.comparisons.flat())].sort((a, b) => a - b);
  if (!candidates.length) {
    const why =
      index.runs.length > 1
        ? "No two of these runs are on the same task."
        : "This report has one run.";
    return [heading(COMPARE_TITLE), emptyState("There is nothing to compare.", why)];
  }
  const { task, tasks, onTask, a, b, notices } = chosenPair(index, candidates, query);
  const { differences, metrics, notes } = await readComparison(a, b);
  const offered = index.metrics.filter(({ name }) => Object.hasOwn(metrics, name));
  const metric =
    offered.find(({ name }) => name === query.metric) ??
    offered.find(({ name }) => name === index.runs[a].metric) ??
    offered.find(({ name }) => metrics[name].sides.every(({ value }) => value !== null)) ??
    offered[0];
  const found = metric && metrics[metric.name];
  const unfiltered = { cause: null, direction: null };
  /** @type {(a: number, b: number) => Query} */
  const pair = (a, b) => ({ ...unfiltered, task: null, a, b });
  const names = choicesOf(offered.map(({ name }) => name));
  const swapped = addressOf("compare", { a: b, b: a, metric: metric?.name, marks: query.marks });
  return [
    heading(COMPARE_TITLE, metric?.lowerIsBetter && `A lower ${metric.name} is better.`),
    tag(
      "div.controls",
      new Set(tasks).size > 1 &&
        menu("Task", "task", task, choicesOf(tasks), () => ({
          ...unfiltered,
          a: query.a ?? a,
          b: query.b ?? b,
        })),
      menu("Run A", "a", a, runChoices(index, onTask), (run) => pair(a, Number(run) === b ? a : b)),
      menu("Run B", "b", b, runChoices(index, partnersOf(index, a)), () => pair(a, b)),
      metric && menu("Metric", "metric", metric.name, names, () => unfiltered),
      element("a.step", { href: swapped }, "Swap A and B"),
    ),
    bullets("ul.problem.replaced", notices),
    found
      ? comparedScores(index, [a, b], metric.name, found)
      : [
          emptyState("There is no score to compare.", "Neither run has one on a main split."),
          missingFiles(index, [a, b], [SCORES_FILE, "stats.json"]),
        ],
    methods([...notes, ...(found?.notes ?? []), index.hasEveryComparison ? "" : NOT_EVERY_PAIR]),
    tag("h3", "Settings that differ"),
    differenceTable("Settings that differ", differences) || tag("p.absent", "None."),
    found?.paired && (await changeList(index, [a, b], metric.name, query)),
  ];
}
