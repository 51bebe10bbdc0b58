// Draws the view that the address names, whenever the address changes.

import { piece, readIndex } from "./data/pieces.js";
import { colophon, masthead } from "./frame.js";
import { element, show } from "./parts/dom.js";
import { emptyState, notFound } from "./parts/layout.js";
import { currentRoute } from "./route.js";
import { compareView } from "./views/compare.js";
import { instanceView } from "./views/instance.js";
import { instancesView } from "./views/instances.js";
import { leaderboardView } from "./views/leaderboard.js";
import { pairView } from "./views/pair.js";
import { runView } from "./views/run.js";
import { runsView } from "./views/runs.js";
import { slicesView } from "./views/slices.js";

/** @typedef {import("./parts/dom.js").Content} Content */
/** @typedef {[tab: string, draw: (index: Index, query: Query) => Content | Promise<Content>]} View */

/** @type {Map<string, View>} */
const VIEWS = new Map(
  /** @type {[string, View][]} */ ([
    ["leaderboard", ["leaderboard", leaderboardView]],
    ["slices", ["slices", slicesView]],
    ["instances", ["instances", instancesView]],
    ["instance", ["instances", instanceView]],
    ["compare", ["compare", compareView]],
    ["pair", ["compare", pairView]],
    ["runs", ["runs", runsView]],
    ["run", ["runs", runView]],
  ]),
);

const [header, main, footer] = /** @type {HTMLElement[]} */ (
  ["masthead", "view", "colophon"].map((id) => document.getElementById(id))
);
let drawings = 0;

/** @param {unknown} error */
function damagedView(error) {
  return emptyState(
    "This view cannot be shown.",
    `The file may have been cut short or changed, or this browser is older than 2023 (${error}).`,
  );
}

/** Resolves with false if the reader moved on before the view was ready. */
async function draw() {
  const [drawing, address] = [++drawings, location.hash];
  const { view, query } = currentRoute();
  const [tab, drawView] = VIEWS.get(view || "leaderboard") ?? ["", () => notFound("view")];
  main.setAttribute("aria-busy", "true");
  const index = await readIndex();
  const content = await (async () => drawView(index, query))().catch(damagedView);
  if (drawing !== drawings || address !== location.hash) return false;
  const skip = () => main.focus();
  show(header, masthead(index, tab, skip));
  show(main, element("div.view", { key: view }, content));
  show(footer, colophon(index));
  document.title = [main.querySelector("h2")?.textContent, index.title].filter(Boolean).join(" – ");
  main.removeAttribute("aria-busy");
  return true;
}

/**
 * Note the reader's place in the history, before a link leaves it.
 * @param {MouseEvent} event
 */
function rememberPlace({ target }) {
  const link = target instanceof Element && target.closest("a[href]");
  if (link) history.replaceState({ scrolled: scrollY, link: link.getAttribute("href") }, "");
}

/** Draw a new address, and put the reader where Back left off, or else at the start of the view. */
async function navigate() {
  const place = history.state;
  if (!(await draw())) return;
  const focused = document.activeElement;
  const isOnControl = focused !== main && main.contains(focused);
  if (isOnControl && !focused?.matches("a")) return;
  const link = place && [...main.querySelectorAll("a")].find(({ hash }) => hash === place.link);
  if (link || !isOnControl) (link || main).focus({ preventScroll: true });
  scrollTo(0, place?.scrolled ?? 0);
}

/**
 * A click on a row of a list acts as one on its link. Dragging still selects its text.
 * @param {MouseEvent} event
 */
function followRow({ target, button, ctrlKey, metaKey, shiftKey }) {
  const row = target instanceof Element && !target.closest("a") && target.closest(".list tbody tr");
  const link = row ? row.querySelector("a") : null;
  if (!link || button > 1) return;
  if (button === 1 || ctrlKey || metaKey || shiftKey) open(link.href, "_blank", "noopener");
  else if (getSelection()?.isCollapsed) link.click();
}

/**
 * Browsers leave a partly covered element where it is, as one under the column of models.
 * @param {FocusEvent} event
 */
function revealFocus({ target }) {
  if (target instanceof Element && target.matches(".scroller .score :focus-visible")) {
    target.scrollIntoView({ block: "nearest", inline: "nearest" });
  }
}

function openEverything() {
  const closed = [...main.querySelectorAll("details")].filter((details) => !details.open);
  for (const details of closed) details.open = true;
  const restore = () => {
    for (const details of closed) details.open = false;
  };
  addEventListener("afterprint", restore, { once: true });
}

history.scrollRestoration = "manual";
addEventListener("click", rememberPlace, true);
addEventListener("hashchange", navigate);
addEventListener("redraw", draw);
addEventListener("beforeprint", openEverything);
main.addEventListener("click", followRow);
main.addEventListener("auxclick", followRow);
main.addEventListener("focusin", revealFocus);
main.replaceChildren();
// Unpack the first table while the index is unpacked. A page without scores has none.
piece("leaderboard/0").catch(() => {});
draw().catch((error) => {
  show(main, damagedView(error));
  main.removeAttribute("aria-busy");
});
