// An instance, a request or a spec, as a map from JSON paths to values.

/**
 * What the fields need to know of their run.
 * @typedef {object} Source
 * @property {Map<string, string>} images The `data:` address of each embedded image, by location.
 * @property {string} whyAbsent What to say in place of a text that the page does not hold.
 */

/** Views take the fields that they know, and list the rest, so that none goes unseen. */
export class Fields {
  /**
   * @param {Iterable<Pair>} pairs
   * @param {Source} source
   * @param {string} [path] Where these fields are in their record.
   */
  constructor(pairs, source, path = "") {
    this.pairs = new Map(pairs);
    this.source = source;
    this.path = path;
  }

  get size() {
    return this.pairs.size;
  }

  /** @param {string} path */
  text(path) {
    return this.pairs.get(path)?.[0];
  }

  /**
   * The path in the record of one of these fields.
   * @param {string} path
   */
  pathOf(path) {
    return this.path && path && !path.startsWith("[") ? `${this.path}.${path}` : this.path + path;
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
    const inside = new Fields([], this.source, this.pathOf(path));
    for (const [full, value] of this.pairs) {
      if (full.startsWith(`${path}.`) || full.startsWith(`${path}[`)) {
        inside.pairs.set(full.slice(path.length).replace(/^\./, ""), value);
        this.pairs.delete(full);
      }
    }
    const own = this.pairs.get(path);
    if (own && !own[1] && ["[]", "{}", "null"].includes(own[0])) this.pairs.delete(path);
    return inside;
  }

  /**
   * The objects of the list at `path`. An item that is no object has its value at the path "".
   * @param {string} path
   */
  takeList(path) {
    /** @type {Pair[][]} */
    const items = [];
    for (const [inner, value] of this.takeInside(path).pairs) {
      const found = /^\[(\d+)\]\.?(.*)$/s.exec(inner);
      if (found) {
        items[Number(found[1])] ??= [];
        items[Number(found[1])].push([found[2], value]);
      } else {
        this.pairs.set(inner.startsWith("[") ? path + inner : `${path}.${inner}`, value);
      }
    }
    const list = this.pathOf(path);
    return Array.from(items, (pairs, place) => new Fields(pairs, this.source, `${list}[${place}]`));
  }
}
