// One instance in two runs. What is the same on both sides is folded away.

import { changesBetween, chosenChanges, partnersOf } from "../data/comparisons.js";
import { Fields } from "../data/fields.js";
import { readRecord } from "../data/records.js";
import { scoreOf } from "../data/rows.js";
import { notHeld } from "../parts/content.js";
import { itemBar } from "../parts/controls.js";
import { element, tag } from "../parts/dom.js";
import { failureView, noAnswer } from "../parts/exchange.js";
import { fold } from "../parts/folds.js";
import {
  failureChips,
  missingFiles,
  rowChips,
  runName,
  SCORES_FILE,
  STATE_FILE,
  whyAbsent,
} from "../parts/labels.js";
import { heading, notFound, section } from "../parts/layout.js";
import { isLong, pairList, passage } from "../parts/literal.js";
import { scoreData } from "../parts/numbers.js";
import {
  areEqual,
  differenceTable,
  marksSwitch,
  passages,
  SIDES,
  sideBadge,
  twoSides,
} from "../parts/side_by_side.js";
import { addressOf } from "../route.js";
import { metricOf, rowAt } from "./instance.js";

/** @typedef {import("../data/rows.js").Row} Row */
/** @typedef {import("../parts/dom.js").Content} Content */

const SAME = "The same in both runs";

/**
 * A text of each side: one folded box if they are equal, and otherwise two boxes.
 * @param {(Value | undefined)[]} texts
 * @param {string} name
 * @param {Content[]} absences What each side shows if it has no text.
 */
function textPair(texts, name, absences) {
  if (texts[0] && areEqual(texts[0], texts[1]))
    return fold(`same/${name}`, SAME, passage(texts[0]));
  return twoSides(passages(texts, name).map((box, side) => box || absences[side]));
}

/**
 * Takes a text out of both sides. Two empty ones are left out, since the words are then elsewhere.
 * @param {Fields[]} sides
 * @param {string} path
 */
function takeTextPair(sides, path) {
  const texts = sides.map((fields) => fields.take(path));
  return !texts.every((text) => text?.[0] === "") && textPair(texts, path, sides.map(notHeld));
}

/**
 * The fields that differ, the short ones first, and then a fold with those that do not.
 * @param {string} name
 * @param {Fields[]} sides
 */
function fieldPairs(name, [a, b]) {
  /** @type {[string, Value | undefined, Value | undefined][]} */
  const differing = [];
  const same = new Fields([], a.source, a.path);
  for (const path of new Set([...a.pairs.keys(), ...b.pairs.keys()])) {
    const [inA, inB] = [a.pairs.get(path), b.pairs.get(path)];
    if (inA && areEqual(inA, inB)) same.pairs.set(path, inA);
    else differing.push([a.pathOf(path), inA, inB]);
  }
  /** @param {(typeof differing)[0]} field */
  const lateness = ([, inA, inB]) => Number(isLong(inA?.[0] ?? "") || isLong(inB?.[0] ?? ""));
  differing.sort((one, other) => lateness(one) - lateness(other));
  return [differenceTable(name, differing), fold(`same/${name}`, SAME, pairList(same))];
}

/**
 * Takes the fields inside a path. Against a side that the files do not hold, nothing "differs".
 * @param {string} name
 * @param {Fields[]} sides
 * @param {string} path
 * @param {boolean[]} areHeld
 */
function takeFieldPairs(name, sides, path, areHeld) {
  const inside = sides.map((fields) => fields.takeInside(path));
  if (inside.every((fields) => !fields.size)) return null;
  if (areHeld.every(Boolean)) return fieldPairs(name, inside);
  return twoSides(inside.map((fields) => pairList(fields) || notHeld(fields)));
}

/**
 * Takes the references, as one text with a line for each.
 * @param {Fields} instance
 * @returns {Value}
 */
function referenceLines(instance) {
  const lines = instance.takeList("references").map((reference) => {
    const tags = reference.takeList("tags").map((item) => `[${item.text("")}]`);
    const parts = Array.from(reference.pairs.values(), ([text]) => text);
    return [...parts.filter(Boolean), ...tags].join(" ");
  });
  return [lines.join("\n"), true];
}

/** @param {Fields[]} instances */
function instanceSections(instances) {
  const areHeld = instances.map(({ pairs }) =>
    [...pairs.keys()].some((p) => p.startsWith("input.")),
  );
  const references = instances.map(referenceLines);
  const held = references.map((text, side) => (areHeld[side] ? text : undefined));
  const hasReferences = !held.every((text) => text?.[0] === "");
  return [
    section("Input", [
      takeTextPair(instances, "input.text"),
      takeFieldPairs("Messages and media", instances, "input", areHeld),
    ]),
    section("References", hasReferences && textPair(held, "references", instances.map(notHeld))),
    section(tag("code", "data"), takeFieldPairs("data", instances, "data", areHeld)),
    areHeld.every(Boolean) && section("Other fields", fieldPairs("Other fields", instances)),
  ];
}

/**
 * Takes the two answers. A failure is never shown as one.
 * @param {Fields[]} states
 * @param {string} name
 */
function answerPair(states, name) {
  const [absences, failures] = [states.map(noAnswer), states.map(failureView)];
  const texts = states.map((state) => state.take("result.completions[0].text"));
  if (!failures.some(Boolean) && texts[0] && areEqual(texts[0], texts[1])) {
    return [tag("p.facts", `${SAME}.`), passage(texts[0], name)];
  }
  const answers = texts.map((text, side) => (failures[side] && !text?.[0] ? undefined : text));
  const boxes = passages(answers, name);
  return twoSides(
    boxes.map((box, side) => [failures[side], box || (!failures[side] && absences[side])]),
  );
}

/**
 * @param {Fields[]} states
 * @param {string} which Tells the request from the instance's others.
 */
function requestPair(states, which) {
  const areHeld = states.map(({ pairs }) =>
    [...pairs.keys()].some((p) => /^re(quest|sult)\./.test(p)),
  );
  const thinking = states.map((state) => state.take("result.completions[0].thinking.text"));
  const none = SIDES.map(() => tag("p.absent", "None."));
  const [answer, annotations, prompt] = ["Answer", "Annotations", "Prompt"].map((t) => t + which);
  const first = [
    section(answer, [
      answerPair(states, answer),
      thinking.some(Boolean) && fold("thinking", "Thinking", textPair(thinking, "thinking", none)),
    ]),
    section(annotations, takeFieldPairs(annotations, states, "annotations", areHeld)),
  ];
  const last = section(prompt, [
    takeTextPair(states, "request.prompt"),
    takeFieldPairs(`Messages${which}`, states, "request.messages", areHeld),
    areHeld.every(Boolean) &&
      fold("request", "Other fields", fieldPairs(`Fields of the request${which}`, states)),
  ]);
  return { first, last };
}

/**
 * @param {Index} index
 * @param {Row} row
 * @param {number} side
 * @param {string} metric
 */
function tile(index, row, side, metric) {
  const href = addressOf("instance", { run: row.run, row: row.row, runs: row.run, metric });
  return tag(
    "div.card.tile",
    tag("p", sideBadge(side), " ", runName(index, row.run), failureChips(index, row)),
    tag("p.figure", scoreData(scoreOf(row, metric)), " ", tag("small", metric)),
    element("a.whole", { href }, `The whole instance in ${SIDES[side]}`),
  );
}

/**
 * @param {Index} index
 * @param {Query} query
 */
export async function pairView(index, query) {
  const [a, b] = [await rowAt(index, query.a, query.rowA), await rowAt(index, query.b, query.rowB)];
  if (!a || !b || !partnersOf(index, a.run).includes(b.run)) return notFound("pair of instances");
  const metric = await metricOf(index, a.run, query);
  const changes = chosenChanges(await changesBetween(index, a.run, b.run, metric), metric, query);
  const place = changes.findIndex((change) => change.a.row === a.row && change.b.row === b.row);
  const records = await Promise.all(
    [a, b].map((row) => readRecord(row, whyAbsent(index, row.run))),
  );
  const length = Math.max(...records.map(({ requests }) => requests.length));
  const requests = Array.from({ length }, (_, number) =>
    requestPair(
      records.map((record) => record.requests[number] ?? new Fields([], record.instance.source)),
      length > 1 ? ` of request ${number + 1}` : "",
    ),
  );
  return [
    itemBar(
      changes,
      place,
      (change) => addressOf("pair", { ...query, rowA: change.a.row, rowB: change.b.row }),
      (page) => addressOf("compare", { ...query, rowA: null, rowB: null, page }),
    ),
    heading(
      ["Instance ", tag("bdi", a.rows.id[a.row]), " in two runs"],
      [place >= 0 && `Cause of the change: ${changes[place].cause}.`, rowChips(index, a)],
      marksSwitch(),
    ),
    missingFiles(index, [a.run, b.run], [STATE_FILE, SCORES_FILE]),
    tag("div.tiles", tile(index, a, 0, metric), tile(index, b, 1, metric)),
    requests.map(({ first }) => first),
    instanceSections(records.map(({ instance }) => instance)),
    requests.map(({ last }) => last),
  ];
}
