// Controls. Each changes a parameter of the address, and the view is then drawn from that.

import { change, changedAddress, placeIn } from "../route.js";
import { element, tag } from "./dom.js";
import { countText } from "./numbers.js";

/** @typedef {import("./dom.js").Content} Content */
/** @typedef {[value: string | number, label: string, group?: string]} Choice */

const ROWS_PER_PAGE = 50;

/** @param {Event} event */
export function valueOfControl(event) {
  return /** @type {HTMLInputElement} */ (event.target).value;
}

/**
 * @param {string} label
 * @param {HTMLElement} control
 */
export function field(label, control) {
  return tag("div.field", element("label", { for: control.id }, label), control);
}

/**
 * @param {string} label
 * @param {string} parameter
 * @param {Query[string]} chosen
 * @param {Choice[]} choices
 * @param {Query} [resets] Other parameters that change with it.
 */
export function menu(label, parameter, chosen, choices, resets = {}) {
  const select = element("select", {
    id: `control/${encodeURIComponent(parameter)}`,
    change: (event) => change({ ...resets, [parameter]: valueOfControl(event) }),
  });
  const wanted = String(chosen ?? "");
  const isOffered = choices.some(([value]) => String(value) === wanted);
  /** @type {Map<string | undefined, HTMLElement>} */
  const groups = new Map([[undefined, select]]);
  for (const [value, text, group] of isOffered ? choices : [...choices, [wanted, wanted]]) {
    if (!groups.has(group)) {
      groups.set(group, select.appendChild(element("optgroup", { label: group })));
    }
    const selected = String(value) === wanted;
    groups.get(group)?.append(element("option", { value, selected }, text));
  }
  return field(label, select);
}

/**
 * @param {string} label
 * @param {string} parameter
 * @param {Query} query
 */
export function numberField(label, parameter, query) {
  const input = element("input", {
    id: `control/${parameter}`,
    type: "number",
    step: "any",
    value: query[parameter],
    change: (event) => change({ [parameter]: valueOfControl(event) }),
  });
  return field(label, input);
}

/**
 * A column's head that sorts by it. A second press turns the order round.
 * @param {Content} content
 * @param {string} key
 * @param {Query} sorting The present `sort` and `order`.
 * @param {"up" | "down"} first
 * @param {string} [selector]
 */
export function sortHeader(content, key, sorting, first, selector = "th") {
  const isSorted = String(sorting.sort) === key;
  const order = isSorted ? (sorting.order === "down" ? "up" : "down") : first;
  const direction = sorting.order === "down" ? "descending" : "ascending";
  const click = () => change({ sort: key, order });
  const button = element("button.sort", { id: `sort/${key}`, type: "button", click }, content);
  return element(selector, { scope: "col", "aria-sort": isSorted && direction }, button);
}

/**
 * A link to a neighbour, which keeps its place in the row when there is none.
 * @param {"prev" | "next"} rel
 * @param {string | null | undefined | false} href
 */
export function stepLink(rel, href) {
  const text = rel === "prev" ? "Previous" : "Next";
  if (!href) return element("a.step", { role: "link", "aria-disabled": "true" }, text);
  return element("a.step", { id: `step/${rel}`, rel, href }, text);
}

/**
 * The items of the page that the address names, and the links to the other pages.
 * @template T
 * @param {T[]} items
 * @param {Query} query
 * @returns {[T[], Content]}
 */
export function paged(items, query) {
  const pages = Math.ceil(items.length / ROWS_PER_PAGE);
  const page = placeIn(query.page, pages + 1) || 1;
  const [from, to] = [(page - 1) * ROWS_PER_PAGE, Math.min(page * ROWS_PER_PAGE, items.length)];
  const links = element(
    "nav.pager",
    { "aria-label": "Pages" },
    stepLink("prev", page > 1 && changedAddress({ page: page - 1 })),
    tag("span", `${countText(from + 1)}–${countText(to)} of ${countText(items.length)}`),
    stepLink("next", page < pages && changedAddress({ page: page + 1 })),
  );
  return [items.slice(from, to), pages > 1 && links];
}

/**
 * The page of a list on which an item stands.
 * @param {number} place
 */
export function pageOf(place) {
  return place < ROWS_PER_PAGE ? null : Math.floor(place / ROWS_PER_PAGE) + 1;
}
