// Downloads rows as CSV, by the rules of `export`.

import { valuesOf } from "../data/rows.js";
import { element } from "./dom.js";

/** @typedef {string | number | Value | null | undefined} Cell */
/** @typedef {Map<string, Cell>} Line */

const LIKE_A_FORMULA = /^'*[\s\p{Cc}]*[=+\-@\uff1d\uff0b\uff0d\uff20]/u;
const PLAIN_NUMBER = /^[ \t-\r]*[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?[ \t-\r]*$/;
const LONGEST_NAME_PART = 45;

/**
 * @param {Cell} value
 * @returns {string}
 */
function cellText(value) {
  if (Array.isArray(value)) {
    const [text, isString] = value;
    if (isString) return cellText(text);
    if (text === "null") return "";
    return PLAIN_NUMBER.test(text) ? text : cellText(text);
  }
  if (typeof value !== "string") return String(value ?? "");
  const isFormula = LIKE_A_FORMULA.test(value) && !PLAIN_NUMBER.test(value);
  const safe = (isFormula ? `'${value}` : value).replaceAll("\0", "\\x00");
  // Quoted, or a spreadsheet that splits at semicolons could find a formula inside a cell.
  return `"${safe.replaceAll('"', '""')}"`;
}

/** @param {(string | null | undefined | false)[]} parts */
function fileName(parts) {
  const words = [...new Set(parts)].map((part) =>
    [...(part || "").replace(/[^\p{L}\p{N}_.]+/gu, "-")]
      .slice(0, LONGEST_NAME_PART)
      .join("")
      .replace(/^-|-$/g, ""),
  );
  return `${words.filter(Boolean).join("_")}.csv`;
}

/**
 * @param {Record<string, Cell>} cells
 * @param {[string, Cell][]} more Cells whose names come from the runs.
 * @returns {Line}
 */
export function csvLine(cells, more = []) {
  const line = new Map(Object.entries(cells));
  for (const [name, value] of more) if (!line.has(name)) line.set(name, value);
  return line;
}

/**
 * The row's value in each of the page's columns, apart from those that its record holds.
 * @param {Index} index
 * @param {import("../data/rows.js").Row} row
 * @returns {[string, Cell][]}
 */
export function columnCells(index, row) {
  const names = index.columns.map(({ name }) => name).filter((name) => !/^data\b/.test(name));
  return names.map((name) => {
    const values = valuesOf(index, row, name);
    return [name, values.length > 1 ? values.map(([text]) => text).join("; ") : values[0]];
  });
}

/**
 * @param {Parameters<typeof fileName>[0]} name The table, its runs and its metric.
 * @param {() => Line[] | Promise<Line[]>} readLines
 */
export function csvButton(name, readLines) {
  async function onclick() {
    const lines = await readLines();
    const header = [...new Set(lines.flatMap((line) => [...line.keys()]))];
    const rows = [header, ...lines.map((line) => header.map((column) => line.get(column)))];
    const texts = rows.map((row) => `${row.map(cellText).join(",")}\r\n`);
    // Without the byte-order mark, Excel misreads every letter outside ASCII.
    const href = URL.createObjectURL(new Blob(["\ufeff", ...texts], { type: "text/csv" }));
    Object.assign(document.createElement("a"), { href, download: fileName(name) }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }
  return element("button.download", { type: "button", onclick }, "Download CSV");
}
