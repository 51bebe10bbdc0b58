// One instance in two runs.

import { changesBetween, chosenChanges, partnersOf } from "../data/comparisons.js";
import { readRecord } from "../data/records.js";
import { metricOf, readRows, scoreOf } from "../data/rows.js";
import { pageOf, stepLink } from "../parts/controls.js";
import { element, tag } from "../parts/dom.js";
import { runView } from "../parts/labels.js";
import { disclosure, heading, notFound, section } from "../parts/layout.js";
import { countText, scoreData } from "../parts/numbers.js";
import { areEqual, differenceTable, passagePair, sideBadge } from "../parts/side_by_side.js";
import { addressOf, placeIn } from "../route.js";
import { rowChips } from "./instances.js";

/** @typedef {import("../data/records.js").Fields} Fields */
/** @typedef {import("../data/rows.js").Row} Row */

/**
 * Takes a text out of both sides. An empty one is left out, since the words are then elsewhere.
 * @param {(Fields | undefined)[]} sides
 * @param {string} path
 */
function textPair(sides, path) {
  const [a, b] = sides.map((fields) => fields?.take(path));
  return (a?.[0] || b?.[0] || !areEqual(a, b)) && passagePair(a, b);
}

/**
 * @param {string} name
 * @param {(Fields | undefined)[]} sides
 * @param {string} [path] Only the fields inside this, which are taken.
 */
function otherDifferences(name, sides, path) {
  const [a, b] = sides.map(
    (fields) => new Map(path ? fields?.takeInside(path).rest(path) : fields?.rest()),
  );
  const paths = [...new Set([...a.keys(), ...b.keys()])];
  const differing = paths.filter((each) => !areEqual(a.get(each), b.get(each)));
  return differenceTable(
    name,
    differing.map((each) => [each, a.get(each), b.get(each)]),
  );
}

/**
 * Takes the references, as one text with a line for each.
 * @param {Fields} instance
 * @returns {Value}
 */
function referenceLines(instance) {
  const lines = instance.takeList("references").map((reference) => {
    const tags = reference.takeList("tags").map((each) => each.text(""));
    const parts = reference.rest().map(([, [text]]) => text);
    return [...parts.filter(Boolean), ...tags.map((name) => `[${name}]`)].join(" ");
  });
  return [lines.join("\n"), true];
}

/**
 * @param {Fields[][]} requests Those of A, and those of B.
 */
function requestSections([ofA, ofB]) {
  const count = Math.max(ofA.length, ofB.length);
  return Array.from({ length: count }, (_, place) => {
    const sides = [ofA[place], ofB[place]];
    const which = count > 1 ? ` of request ${place + 1}` : "";
    return [
      section(`Answer${which}`, [
        textPair(sides, "result.completions[0].text"),
        disclosure("Thinking", textPair(sides, "result.completions[0].thinking.text")),
        textPair(sides, "result.error"),
      ]),
      section(`Annotations${which}`, otherDifferences(`Annotations${which}`, sides, "annotations")),
      section(`Prompt${which}`, [
        textPair(sides, "request.prompt"),
        otherDifferences(`Messages${which}`, sides, "request.messages"),
        disclosure("Other fields that differ", otherDifferences(`Other fields${which}`, sides)),
      ]),
    ];
  });
}

/**
 * @param {Row[]} rows
 * @param {string} metric
 * @param {Query} query
 */
async function neighbours([a, b], metric, query) {
  const changes = chosenChanges(await changesBetween(a.run, b.run, metric), metric, query);
  const place = changes.findIndex((change) => change.a.row === a.row && change.b.row === b.row);
  /** @param {(typeof changes)[0] | undefined} other */
  const address = (other) =>
    other && place >= 0 && addressOf("pair", { ...query, rowA: other.a.row, rowB: other.b.row });
  const list = addressOf("compare", { ...query, rowA: null, rowB: null, page: pageOf(place) });
  const text =
    place < 0 ? "All changes" : `${countText(place + 1)} of ${countText(changes.length)}`;
  const pager = element(
    "nav.pager",
    { "aria-label": "Changes" },
    stepLink("prev", address(changes[place - 1])),
    element("a", { href: list, title: "Back to the comparison" }, text),
    stepLink("next", address(changes[place + 1])),
  );
  return { pager, cause: changes[place]?.cause };
}

/**
 * @param {Index} index
 * @param {Query[string]} runNumber
 * @param {Query[string]} rowNumber
 */
async function rowAt(index, runNumber, rowNumber) {
  const run = placeIn(runNumber, index.runs.length);
  const row = run === null ? null : placeIn(rowNumber, index.runs[run].held);
  return run === null || row === null ? null : { run, row, rows: await readRows(run) };
}

/**
 * @param {Index} index
 * @param {Query} query
 */
export async function pairView(index, query) {
  const [a, b] = [await rowAt(index, query.a, query.rowA), await rowAt(index, query.b, query.rowB)];
  if (!a || !b || !partnersOf(index, a.run).includes(b.run)) return notFound("pair of instances");
  const metric = metricOf(index, { ...query, runs: String(a.run) });
  const { pager, cause } = await neighbours([a, b], metric, query);
  const records = await Promise.all([a, b].map(({ run, row }) => readRecord(run, row)));
  const instances = records.map(({ instance }) => instance);
  const [referencesA, referencesB] = instances.map(referenceLines);
  const tiles = [a, b].map((each, side) =>
    tag(
      "div.card.tile",
      tag("p", sideBadge(side ? "B" : "A"), " ", runView(index, each.run)),
      tag("p.figure", scoreData(scoreOf(each, metric)), " ", tag("small", metric)),
      element(
        "a.whole",
        { href: addressOf("instance", { run: each.run, row: each.row, runs: each.run, metric }) },
        `The whole instance in ${side ? "B" : "A"}`,
      ),
    ),
  );
  return [
    heading(
      ["Instance ", tag("bdi", a.rows.id[a.row]), " in two runs"],
      [
        cause ? `Cause of the change: ${cause}.` : "Words that differ are marked.",
        rowChips(index, a),
      ],
      pager,
    ),
    tag("div.tiles", tiles),
    section("Input", [
      textPair(instances, "input.text"),
      otherDifferences("Fields of the input that differ", instances),
    ]),
    section(
      "References",
      (referencesA[0] || referencesB[0]) && passagePair(referencesA, referencesB),
    ),
    requestSections(records.map(({ requests }) => requests)),
  ];
}
