// Finds the rows whose input, references, answers, annotations or data hold some words.

import { once, piece, readIndex } from "./pieces.js";
import { DATA, INPUT, REFERENCE, shapeOf } from "./records.js";
import { searchedTexts } from "./texts.js";

const OF_A_REQUEST =
  /^(result\.completions\[\d+\]\.(.*\.)?(text|location)$|result\.error$|mapped_output$|annotations\b)/;

/**
 * The text as a search sees it: in lower case, and with one space for any white space.
 * @param {string} text
 */
export function normalized(text) {
  return text
    .normalize("NFC")
    .toLowerCase()
    .replace(/\s{2,}|[^\S ]/g, " ");
}

/**
 * What a search puts before a field's value, or null if it skips the field. With its path before
 * it, a value of `data` is also found as `level: 3`.
 * @param {string} path
 * @param {boolean} isOfInstance
 */
export function searchPrefix(path, isOfInstance) {
  if (!isOfInstance) return OF_A_REQUEST.test(path) ? "" : null;
  if (DATA.test(path)) return `${path}: `;
  return INPUT.test(path) || REFERENCE.test(path) ? "" : null;
}

/** @type {(pool: "searched") => Promise<string[]>} */
const normalizedTexts = once(async () => (await searchedTexts()).map(normalized));

/**
 * The place and the prefix of each leaf that is searched, in instances or else in requests.
 * @type {(isOfInstance: boolean) => (shape: number) => Promise<[number, string][]>}
 */
const searchedLeaves = once((isOfInstance) =>
  once(async (shape) =>
    (await shapeOf(shape)).flatMap(([path], place) => {
      const prefix = searchPrefix(path, isOfInstance);
      return prefix === null ? [] : [/** @type {[number, string]} */ ([place, normalized(prefix)])];
    }),
  ),
);

/**
 * For each row of a run, its texts. Those that rows share are given by number.
 * @type {(run: number) => Promise<(string | number)[][]>}
 */
const textsByRow = once(async (run) => {
  const [index, texts] = await Promise.all([readIndex(), normalizedTexts("searched")]);
  const length = Math.ceil(index.runs[run].held / index.recordsPerPiece);
  /** @type {StoredRecord[][]} */
  const pieces = await Promise.all(Array.from({ length }, (_, n) => piece(`records/${run}/${n}`)));
  const rows = [];
  for (const record of pieces.flat()) {
    const found = [];
    for (const [place, object] of record.entries()) {
      for (const [at, prefix] of await searchedLeaves(place === 0)(object[0])) {
        const leaf = /** @type {string | number} */ (object[at + 1]);
        if (typeof leaf === "string") found.push(prefix + normalized(leaf));
        else found.push(prefix ? prefix + texts[leaf] : leaf);
      }
    }
    rows.push(found);
  }
  return rows;
});

/**
 * Start to unpack what a search in these runs needs.
 * @param {number[]} runs
 */
export function prepareSearch(runs) {
  return Promise.all(runs.map(textsByRow));
}

/**
 * A test of whether a row of these runs holds the words, or has them as its id.
 * @param {string} words
 * @param {number[]} runs
 * @returns {Promise<(row: import("./rows.js").Row) => boolean>}
 */
export async function searchFor(words, runs) {
  const wanted = normalized(words).trim();
  const [texts, tables] = await Promise.all([normalizedTexts("searched"), prepareSearch(runs)]);
  const byRun = new Map(runs.map((run, place) => [run, tables[place]]));
  const found = texts.map((text) => text.includes(wanted));
  /** @param {string | number} text */
  const holds = (text) => (typeof text === "number" ? found[text] : text.includes(wanted));
  return ({ run, row, rows }) =>
    byRun.get(run)?.[row].some(holds) || rows.id[row].toLowerCase() === wanted;
}
