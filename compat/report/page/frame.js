// What stands above and below every view.

import { element, tag } from "./parts/dom.js";
import { counted, countText } from "./parts/numbers.js";
import { addressOf } from "./route.js";

const TABS = {
  leaderboard: "Leaderboard",
  slices: "Slices",
  instances: "Instances",
  compare: "Compare",
  runs: "Runs",
};

/**
 * Whatever makes the page hold less than the runs do.
 * @param {Index} index
 */
function limits({ instances: { total, held, seed }, where, dropped, runs, errors }) {
  const damaged = runs.filter(({ lacks }) => Object.values(lacks).includes("damaged"));
  const notices = [
    held < total && [
      `This page lists a sample: ${countText(held)} of ${counted(total, "row")}, `,
      `drawn with the seed ${seed}. Scores, intervals and ranks come from all of them.`,
    ],
    where && ["Only instances with ", tag("code", where), " count."],
    dropped.length > 0 && ["Left out of this page: ", tag("code", dropped.join(", ")), "."],
    errors.length > 0 && `Some runs could not be read, and are left out. ${errors.join(". ")}.`,
    damaged.length > 0 && [
      "Some files could not be read. ",
      element(
        "a",
        { href: addressOf("runs", { q: "is damaged" }) },
        `See the ${counted(damaged.length, "run")} affected`,
      ),
      ".",
    ],
  ];
  return notices.map((notice) => notice && tag("p.notice", notice));
}

/**
 * @param {Index} index
 * @param {string} current The view whose tab is marked.
 * @param {() => void} skip Moves the focus to the view.
 */
export function masthead(index, current, skip) {
  const { runs } = index;
  const instances = runs.reduce((sum, run) => sum + (run.instances ?? 0), 0);
  const counts = [
    counted(new Set(runs.map((run) => run.label.model)).size, "model"),
    counted(new Set(runs.map((run) => run.task)).size, "task"),
    counted(runs.length, "run"),
    instances > 0 && counted(instances, "instance"),
  ];
  const tabs = Object.entries(TABS).map(([view, title]) =>
    element("a", { href: addressOf(view), "aria-current": view === current && "page" }, title),
  );
  return [
    element("button.skip", { type: "button", onclick: skip }, "Skip to the content"),
    tag(
      "div.banner",
      tag("h1", tag("bdi", index.title)),
      tag(
        "p.facts",
        counts.map((count) => count && [tag("span", count), " "]),
      ),
    ),
    element("nav.tabs", { "aria-label": "Views" }, tabs),
    limits(index),
  ];
}

/** @param {Index} index */
export function colophon(index) {
  return tag("p", `Made with helm-compat ${index.version}. This page makes no network request.`);
}
