// Downloads rows as CSV, by the rules of `export`.

import { element } from "./dom.js";

/** @typedef {(string | number | null | undefined)[][]} Cells */

const LIKE_A_FORMULA = /^'*([\s\p{Cc}]*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r\n])/u;

/** @param {Cells[0][0]} value */
function cell(value) {
  if (typeof value !== "string") return String(value ?? "");
  const safe = (LIKE_A_FORMULA.test(value) ? `'${value}` : value).replaceAll("\0", "\\x00");
  // Quoted, or a spreadsheet that splits at semicolons could find a formula inside a cell.
  return `"${safe.replaceAll('"', '""')}"`;
}

/**
 * @param {string} name The file's name, without its ending.
 * @param {() => Cells | Promise<Cells>} rows The header, and then the rows.
 */
export function csvButton(name, rows) {
  async function click() {
    const lines = (await rows()).map((row) => `${row.map(cell).join(",")}\r\n`);
    // Without the byte-order mark, Excel misreads every letter outside ASCII.
    const href = URL.createObjectURL(new Blob(["\ufeff", ...lines], { type: "text/csv" }));
    element("a", { href, download: `${name}.csv` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }
  return element("button.download", { type: "button", click }, "Download CSV");
}
