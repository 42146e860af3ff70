// The part of the overview that holds the module against an earlier one.

import { html } from "./dom.js";
import { answerTable } from "./table.js";

/** @import { Comparison } from "./types.js" */

/** @param {Comparison} comparison */
export function comparisonSummary({ file, totals, remarks }) {
  const figures = totals.map(([label, before, after, change, remark]) =>
    html(
      "div",
      {},
      html("h3", {}, label),
      html("strong", {}, change || "?"),
      html("p", {}, `${before} → ${after}`),
      html("p", { class: "quiet" }, remark),
    ),
  );
  return html(
    "section",
    { class: "card" },
    html("h2", {}, `Against ${file}`),
    html("div", { class: "figures" }, ...figures),
    ...remarks.map((remark) => html("p", {}, remark)),
  );
}

/** @param {Comparison} comparison */
export function comparisonTables({ arguments: changed, changes, changeCount }) {
  const caption = changeCount > changes.rows.length ? `The first of ${changeCount} changes` : "Changes";
  return [
    changed.rows.length > 0 && answerTable("Arguments that changed", changed),
    changes.rows.length > 0 && answerTable(caption, changes),
  ];
}
