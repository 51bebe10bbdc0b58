// The record behind a row: its instance, and each request that was made for it.

import { Fields } from "./fields.js";
import { listItem, once, piece, readIndex } from "./pieces.js";
import { textOf } from "./texts.js";

/** @typedef {import("./rows.js").Row} Row */
/** @typedef {[path: string, isString: boolean][]} Shape */

export const INPUT = /^input\.(.*\.)?(text|content|location)$/;
export const REFERENCE = /^references\[\d+\]\.output\.(.*\.)?(text|location)$/;
// `data`, `extra_data` and the fields of subclasses.
export const DATA = /^(?!(input|references|split|sub_split|id|perturbation|contrast_\w+)\b)/;
const ANSWER = /^result\.completions\[0\]\.(text|multimodal_content\..*\.(text|location))$/;
// Prompts are most of a page, and lists do without them.
const PROMPT = /^(request\.(?!echo_prompt$)|model_calls)/;

/** @type {(number: number) => Promise<Shape>} */
export const shapeOf = once(async (number) => JSON.parse(await textOf(number)));

/** @param {Leaf} leaf */
async function leafText(leaf) {
  const parts = [leaf].flat().map((part) => (typeof part === "number" ? textOf(part) : part));
  return (await Promise.all(parts)).join("");
}

/**
 * @param {StoredRecord} stored
 * @param {RegExp} [skipped] Paths to leave out.
 * @returns {Promise<Pair[][]>}
 */
export function unpack(stored, skipped) {
  const objects = stored.map(async ([shape, ...leaves]) => {
    /** @type {Pair[]} */
    const pairs = [];
    for (const [place, [path, isString]] of (await shapeOf(shape)).entries()) {
      const leaf = leaves[place];
      if (skipped?.test(path)) continue;
      pairs.push([path, [typeof leaf === "string" ? leaf : await leafText(leaf), isString]]);
    }
    return pairs;
  });
  return Promise.all(objects);
}

/**
 * @param {Row} row
 * @returns {Promise<StoredRecord>}
 */
async function storedRecord({ run, row }) {
  return listItem(`records/${run}`, row, (await readIndex()).recordsPerPiece);
}

/**
 * @param {Row} row
 * @param {string} whyAbsent
 */
export async function readRecord(row, whyAbsent) {
  const objects = await unpack(await storedRecord(row));
  const [embedded, images] = [new Map(row.rows.images), new Map()];
  for (const [, [text]] of objects.flat()) {
    if (embedded.has(text)) images.set(text, await piece(`images/${embedded.get(text)}`));
  }
  const [instance, ...requests] = objects.map((pairs) => new Fields(pairs, { images, whyAbsent }));
  return { instance, requests };
}

/**
 * The texts at some paths, a line for each, or null if there is no such path.
 * @param {Pair[]} pairs
 * @param {RegExp} paths
 */
function joined(pairs, paths) {
  const texts = pairs.filter(([path, [, isString]]) => isString && paths.test(path));
  const lines = texts.map(([, [text]]) => text).filter(Boolean);
  return texts.length ? lines.join("\n") : null;
}

/**
 * The text of the references that are tagged as correct.
 * @param {Pair[]} instance
 */
function correctReferences(instance) {
  const tags = instance.filter(
    ([path, [text]]) => text === "correct" && /^references\[\d+\]\.tags/.test(path),
  );
  const correct = new Set(tags.map(([path]) => path.split(".")[0]));
  return joined(
    instance.filter(([path]) => correct.has(path.split(".")[0])),
    REFERENCE,
  );
}

/**
 * What lists and CSV files show of a row. A text that the page does not hold is null.
 * @param {Row} row
 */
export async function readSummary(row) {
  const [instance, ...requests] = await unpack(await storedRecord(row), PROMPT);
  // The echo of a prompt is no answer.
  const answered = requests.filter(
    (pairs) => new Map(pairs).get("request.echo_prompt")?.[0] !== "true",
  );
  return {
    input: joined(instance, INPUT),
    reference: correctReferences(instance),
    answer: joined(answered.flat(), ANSWER),
    mapped: joined(requests.flat(), /^mapped_output$/),
    error: joined(requests.flat(), /^result\.error$/),
    data: instance.filter(([path]) => /^(data|extra_data)[.[]/.test(path)),
    instance,
    requests,
  };
}
