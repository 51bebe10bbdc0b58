// Controls. Each changes a parameter of the address, and the view is then drawn from that.

import { amend, change, changedAddress, placeIn } from "../route.js";
import { element, tag } from "./dom.js";
import { countText } from "./numbers.js";

/** @typedef {import("./dom.js").Content} Content */
/** @typedef {[value: string | number, label: string, group?: string]} Choice */

const ROWS_PER_PAGE = 50;
// A menu with a longer choice takes the whole width of a phone.
const SHORT_CHOICE = 16;

/** @param {Event} event */
function valueOfControl(event) {
  return /** @type {HTMLInputElement} */ (event.target).value;
}

/**
 * @param {string} selector
 * @param {string} label
 * @param {string} parameter
 * @param {(id: string) => Content} control
 */
function field(selector, label, parameter, control) {
  const id = `control/${encodeURIComponent(parameter)}`;
  return element(selector, { key: id }, element("label", { for: id }, label), control(id));
}

/**
 * @param {string[]} names
 * @returns {Choice[]}
 */
export function choicesOf(names) {
  return [...new Set(names)].map((name) => [name, name]);
}

/**
 * @param {string} label
 * @param {string} parameter
 * @param {Query[string]} chosen
 * @param {Choice[]} choices
 * @param {(value: string) => Query} [others] Other parameters that change with it.
 */
export function menu(label, parameter, chosen, choices, others) {
  const wanted = String(chosen ?? "");
  const isOffered = choices.some(([value]) => String(value) === wanted);
  /** @type {Map<string | undefined, Content[]>} */
  const groups = new Map();
  for (const [value, text, group] of isOffered ? choices : [...choices, [wanted, wanted]]) {
    if (!groups.has(group)) groups.set(group, []);
    groups.get(group)?.push(element("option", { value: String(value) }, text));
  }
  const options = Array.from(groups, ([group, items]) =>
    group ? element("optgroup", { label: group }, items) : items,
  );
  /** @param {Event} event */
  function onchange(event) {
    const value = valueOfControl(event);
    change({ ...others?.(value), [parameter]: value });
  }
  const isWide = choices.some(([, text]) => text.length > SHORT_CHOICE);
  return field(isWide ? "div.field.wide" : "div.field", label, parameter, (id) =>
    element("select", { id, value: wanted, onchange }, options),
  );
}

/**
 * A field that changes the view with each key.
 * @param {string} selector
 * @param {string} label
 * @param {string} parameter
 * @param {Query} query
 * @param {import("./dom.js").Attributes} attributes
 */
function typedField(selector, label, parameter, query, attributes) {
  /** @param {Event} event */
  const oninput = (event) => amend({ [parameter]: valueOfControl(event) });
  return field(selector, label, parameter, (id) =>
    element("input", { id, value: query[parameter] ?? "", oninput, ...attributes }),
  );
}

/**
 * @param {string} label
 * @param {string} parameter
 * @param {Query} query
 */
export function numberField(label, parameter, query) {
  return typedField("div.field", label, parameter, query, { type: "number", step: "any" });
}

/**
 * @param {Query} query
 * @param {string} placeholder
 * @param {() => void} [onfocus]
 */
export function searchField(query, placeholder, onfocus) {
  const attributes = { type: "search", placeholder, onfocus };
  return typedField("div.field.search", "Search", "q", query, attributes);
}

/**
 * A column's head that sorts by it. A second press turns the order round.
 * @param {Content} content
 * @param {string} key
 * @param {Query} sorting The present `sort` and `order`.
 * @param {"up" | "down"} first
 * @param {string} [selector]
 * @param {Content} [details] What stands under the button.
 */
export function sortHeader(content, key, sorting, first, selector = "th", details = null) {
  const isSorted = String(sorting.sort) === key;
  const order = isSorted ? (sorting.order === "down" ? "up" : "down") : first;
  const direction = sorting.order === "down" ? "descending" : "ascending";
  const onclick = () => change({ sort: key, order });
  const button = element("button.sort", { type: "button", onclick }, content);
  return element(selector, { scope: "col", "aria-sort": isSorted && direction }, button, details);
}

/**
 * A link to a neighbour. When there is none, it keeps its place and any focus.
 * @param {"prev" | "next"} rel
 * @param {string | null | undefined | false} href
 */
function stepLink(rel, href) {
  const attributes = href ? { href } : { role: "link", "aria-disabled": "true" };
  const text = rel === "prev" ? "Previous" : "Next";
  return element("a.step", { rel, tabindex: href ? 0 : -1, ...attributes }, text);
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
 * The bar that stays above one item of a list, with the way back and the item's neighbours.
 * @template T
 * @param {T[]} items
 * @param {number} place -1 if the item is not in the list.
 * @param {(item: T) => string} itemAddress
 * @param {(page: number | null) => string} listAddress
 */
export function itemBar(items, place, itemAddress, listAddress) {
  /** @param {T | undefined} item */
  const address = (item) => place >= 0 && item !== undefined && itemAddress(item);
  const page = place < ROWS_PER_PAGE ? null : Math.floor(place / ROWS_PER_PAGE) + 1;
  return element(
    "nav.pager.sticky",
    { "aria-label": "Neighbours" },
    element("a.back", { href: listAddress(page) }, "Back to the list"),
    stepLink("prev", address(items[place - 1])),
    place >= 0 && tag("span", `${countText(place + 1)} of ${countText(items.length)}`),
    stepLink("next", address(items[place + 1])),
  );
}
