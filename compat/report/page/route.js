// The address after `#` holds the view and its parameters, as in `#instances?runs=2&q=ferry`.

/**
 * @param {string} view
 * @param {Query} [query] Parameters that are null or empty are left out.
 */
export function addressOf(view, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  const text = String(new URLSearchParams(given.map(([name, value]) => [name, String(value)])));
  return `#${view}${text && "?"}${text.replaceAll("%2C", ",")}`;
}

/** @returns {{ view: string, query: Query }} */
export function currentRoute() {
  const [view, ...rest] = location.hash.slice(1).split("?");
  return { view, query: Object.fromEntries(new URLSearchParams(rest.join("?"))) };
}

/**
 * The address of this view with some parameters changed. A list starts again at its first page.
 * @param {Query} changes
 */
export function changedAddress(changes) {
  const { view, query } = currentRoute();
  return addressOf(view, { ...query, page: null, ...changes });
}

/** @param {Query} changes */
export function change(changes) {
  location.hash = changedAddress(changes);
}

/**
 * As `change`, without a step for Back to undo.
 * @param {Query} changes
 */
export function amend(changes) {
  history.replaceState(null, "", changedAddress(changes));
  redraw();
}

/** Draw the view again, and leave the focus and the scroll position alone. */
export function redraw() {
  dispatchEvent(new Event("redraw"));
}

/**
 * The place in a list that a parameter names, or null if it names none.
 * @param {Query[string]} parameter
 * @param {number} length
 */
export function placeIn(parameter, length) {
  return /^\d+$/.test(String(parameter)) && Number(parameter) < length ? Number(parameter) : null;
}
