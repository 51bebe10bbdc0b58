// Draws the view that the address names, whenever the address changes.

import { readIndex } from "./data/pieces.js";
import { colophon, masthead } from "./frame.js";
import { nodesOf } from "./parts/dom.js";
import { emptyState, notFound } from "./parts/layout.js";
import { currentRoute } from "./route.js";
import { compareView } from "./views/compare.js";
import { instanceView } from "./views/instance.js";
import { instancesView } from "./views/instances.js";
import { leaderboardView } from "./views/leaderboard.js";
import { pairView } from "./views/pair.js";
import { runDetailsView, runsView } from "./views/runs.js";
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
    ["run", ["runs", runDetailsView]],
  ]),
);

const main = /** @type {HTMLElement} */ (document.getElementById("view"));
let drawings = 0;

/** @param {unknown} error */
function damaged(error) {
  return emptyState(
    "This view cannot be shown.",
    `The file may have been cut short or changed, or this browser is older than 2023 (${error}).`,
  );
}

/**
 * Keeps the reader's place: on the control that was used, or else at the start of the new view.
 * @param {Content} content
 */
function replaceView(content) {
  const focused = main.contains(document.activeElement) ? document.activeElement?.id : "";
  const sideways = main.querySelector(".scroller")?.scrollLeft ?? 0;
  main.replaceChildren(...nodesOf(content));
  const control = focused && focused !== main.id ? document.getElementById(focused) : null;
  if (control) main.querySelector(".scroller")?.scrollTo(sideways, 0);
  if (drawings > 1) (control ?? main).focus({ preventScroll: true });
  // Back and Forward come to an entry that has the place where the reader left it.
  if (history.state) scrollTo(0, history.state.scrolled);
  else if (!control || control.matches("[rel]")) scrollTo(0, 0);
}

async function draw() {
  const drawing = ++drawings;
  const { view, query } = currentRoute();
  const [tab, drawView] = VIEWS.get(view || "leaderboard") ?? ["", () => notFound("view")];
  main.ariaBusy = "true";
  const index = await readIndex();
  const content = await (async () => drawView(index, query))().catch(damaged);
  if (drawing !== drawings) return;
  replaceView(content);
  for (const link of document.querySelectorAll(".tabs a")) {
    link.ariaCurrent = link.getAttribute("data-tab") === tab ? "page" : null;
  }
  document.title = [main.querySelector("h2")?.textContent, index.title].filter(Boolean).join(" – ");
  main.ariaBusy = null;
}

/** @param {MouseEvent} event */
function followRow({ target }) {
  const row = target instanceof Element && !target.closest("a") && target.closest(".list tr");
  if (row && getSelection()?.isCollapsed) row.querySelector("a")?.click();
}

function openEverything() {
  const closed = [...main.querySelectorAll("details")].filter((details) => !details.open);
  for (const details of closed) details.open = true;
  const restore = () => {
    for (const details of closed) details.open = false;
  };
  addEventListener("afterprint", restore, { once: true });
}

async function start() {
  const index = await readIndex();
  document.getElementById("masthead")?.append(...nodesOf(masthead(index, () => main.focus())));
  document.getElementById("colophon")?.append(colophon(index));
  history.scrollRestoration = "manual";
  addEventListener("click", () => history.replaceState({ scrolled: scrollY }, ""), true);
  addEventListener("hashchange", draw);
  addEventListener("beforeprint", openEverything);
  main.addEventListener("click", followRow);
  await draw();
}

start().catch((error) => {
  main.replaceChildren(damaged(error));
  main.ariaBusy = null;
});
