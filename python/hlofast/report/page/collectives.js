// The collectives by mesh axis, with where each falls in the schedule.

import { section } from "./data.js";
import { absence, html } from "./dom.js";
import { count, plural } from "./format.js";
import { noCollectives } from "./overview.js";
import { codeAddress } from "./route.js";
import { answerTable } from "./table.js";

/** @import { Axis, Mark, View } from "./types.js" */

// The table has them all. More marks than this would hide each other.
const MARKS_PER_LANE = 600;

/**
 * A mark runs from a collective's start to its end, and is as tall as it is large.
 * @param {Mark[]} marks Largest first.
 * @param {number} steps
 * @param {number} largest
 */
function lane(marks, steps, largest) {
  const drawn = marks.slice(0, MARKS_PER_LANE).flatMap(({ name, row, sent, start, end }) => {
    if (start === null) return [];
    const title = `${name}: ${sent.text}, at step ${count(start)}`;
    // The table leads to the same places, and spares the keyboard hundreds of stops.
    const mark = html("a", { href: codeAddress(row ?? 0), title, "aria-label": title, tabindex: -1 });
    mark.style.left = `${(100 * start) / steps}%`;
    mark.style.width = `${(100 * ((end ?? start) - start + 1)) / steps}%`;
    mark.style.height = `${15 + 85 * Math.sqrt((sent.value ?? 0) / largest)}%`;
    return [mark];
  });
  return html("div", { class: "lane" }, ...drawn);
}

/**
 * @param {Axis[]} axes That of the largest collective first.
 * @param {number} steps
 */
function lanes(axes, steps) {
  const largest = axes[0].lanes[0].marks[0].sent.value || 1;
  const parts = [...axes]
    .sort((a, b) => (b.sent.value ?? 0) - (a.sent.value ?? 0))
    .flatMap((axis, place) => [
      html("h3", {}, axis.name, html("span", { class: "quiet" }, ` ${axis.sent.text}`)),
      ...axis.lanes.map(({ kind, sent, marks }) =>
        html(
          "div",
          { class: `track shade${place % 6}` },
          html(
            "a",
            { href: codeAddress(marks[0].row ?? 0), title: "Opens the largest" },
            `${count(marks.length)} × ${kind}`,
          ),
          html("span", {}, sent.text),
          lane(marks, steps, largest),
        ),
      ),
    ]);
  const ends = html(
    "div",
    { class: "ends quiet" },
    html("span", {}, "step 0"),
    html("span", {}, `step ${count(steps - 1)}`),
  );
  const unscheduled = absence("Only a compiled module has a schedule: give --stage after_optimizations.");
  return html("div", { class: "lanes" }, ...parts, steps ? ends : unscheduled);
}

/** @returns {Promise<View>} */
export async function collectivesView() {
  const [{ axes, steps, table }, overview] = await Promise.all([section("collectives"), section("overview")]);
  if (!axes.length)
    return {
      element: html("div", { class: "page" }, absence(noCollectives(overview.isScheduled))),
      show() {},
    };
  const remark = html(
    "span",
    { class: "quiet" },
    `${plural(table.rows.length, "collective")}, by the bytes that one device sends`,
  );
  const heading = html("div", { class: "bar" }, html("h2", {}, "By mesh axis, over the schedule"), remark);
  return {
    element: html(
      "div",
      { class: "page" },
      html("section", { class: "card" }, heading, lanes(axes, steps)),
      answerTable("Collectives", table),
    ),
    show() {},
  };
}
