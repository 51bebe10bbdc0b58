// An instance, a request or a spec is a map from JSON paths to values.

import { piece, readIndex } from "./pieces.js";
import { textOf } from "./texts.js";

/** Views take the fields that they know, and list the rest, so that none goes unseen. */
export class Fields {
  /** @param {Iterable<Pair>} pairs */
  constructor(pairs) {
    this.pairs = new Map(pairs);
  }

  get size() {
    return this.pairs.size;
  }

  /** @param {string} path */
  text(path) {
    return this.pairs.get(path)?.[0];
  }

  /** @param {string} path */
  take(path) {
    const value = this.pairs.get(path);
    this.pairs.delete(path);
    return value;
  }

  /**
   * The fields inside the object or list at `path`, by their paths from there.
   * @param {string} path
   */
  takeInside(path) {
    /** @type {Pair[]} */
    const inside = [];
    for (const [each, value] of this.pairs) {
      if (each.startsWith(`${path}.`) || each.startsWith(`${path}[`)) {
        inside.push([each.slice(path.length).replace(/^\./, ""), value]);
        this.pairs.delete(each);
      }
    }
    const own = this.pairs.get(path);
    if (own && !own[1] && ["[]", "{}", "null"].includes(own[0])) this.pairs.delete(path);
    return new Fields(inside);
  }

  /**
   * The objects of the list at `path`. An item that is no object has its value at the path "".
   * @param {string} path
   */
  takeList(path) {
    /** @type {Fields[]} */
    const items = [];
    for (const [each, value] of this.takeInside(path).pairs) {
      const found = /^\[(\d+)\]\.?(.*)$/s.exec(each);
      if (found) {
        items[Number(found[1])] ??= new Fields([]);
        items[Number(found[1])].pairs.set(found[2], value);
      } else {
        this.pairs.set(each.startsWith("[") ? path + each : `${path}.${each}`, value);
      }
    }
    return Array.from(items, (item) => item ?? new Fields([]));
  }

  /**
   * What has not been taken.
   * @param {string} [prefix] The path of these fields, to put before their own.
   * @returns {Pair[]}
   */
  rest(prefix = "") {
    return Array.from(this.pairs, ([path, value]) => [
      prefix && path && !path.startsWith("[") ? `${prefix}.${path}` : prefix + path,
      value,
    ]);
  }
}

/** @param {string | number} part */
function partText(part) {
  return typeof part === "number" ? textOf(part) : part;
}

/** @param {StoredRecord} stored */
export function unpack(stored) {
  return Promise.all(
    stored.map(async ([shape, ...leaves]) => {
      /** @type {[path: string, isString: boolean][]} */
      const paths = JSON.parse(await textOf(shape));
      const texts = await Promise.all(
        leaves.map(async (leaf) => (await Promise.all([leaf].flat().map(partText))).join("")),
      );
      return new Fields(paths.map(([path, isString], place) => [path, [texts[place], isString]]));
    }),
  );
}

/**
 * An instance, and each request that was made for it.
 * @param {number} run
 * @param {number} row
 */
export async function readRecord(run, row) {
  const size = (await readIndex()).recordsPerPiece;
  const stored = await piece(`records/${run}/${Math.floor(row / size)}`);
  const [instance, ...requests] = await unpack(stored[row % size]);
  return { instance, requests };
}
