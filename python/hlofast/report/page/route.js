// The place on the page is in its address, as in #memory?step=40, so that Back works and a link can be shared.

import { html } from "./dom.js";

/** @import { Link } from "./types.js" */

/**
 * @param {string} view
 * @param {Record<string, string | number>} place
 */
export function address(view, place = {}) {
  const query = new URLSearchParams(Object.entries(place).map(([key, value]) => [key, String(value)]));
  return query.size ? `#${view}?${query}` : `#${view}`;
}

/** @param {number} row */
export function codeAddress(row) {
  return address("code", { row });
}

/** @param {Link | null} target */
export function instructionLink(target) {
  if (!target || target.row === null) return target?.name;
  return html("a", { href: codeAddress(target.row), class: "name", title: target.name }, target.name);
}

export function currentPlace() {
  const [view, query = ""] = location.hash.slice(1).split("?");
  return { view, place: new URLSearchParams(query) };
}

/**
 * For a small step, such as one of a slider, to which Back should not return.
 * @param {string} hash
 */
export function replacePlace(hash) {
  location.replace(location.href.split("#")[0] + hash);
}

/**
 * A whole number from the address, held within its range.
 * @param {URLSearchParams} place
 * @param {string} key
 * @param {number} length
 * @param {number} otherwise
 */
export function indexFrom(place, key, length, otherwise) {
  const written = Number.parseInt(place.get(key) ?? "", 10);
  return Number.isNaN(written) ? otherwise : Math.max(0, Math.min(length - 1, written));
}

/**
 * A row of links, of which one is the current choice.
 * @param {string} label
 * @param {[text: string, href: string, isCurrent: boolean][]} options
 */
export function choices(label, options) {
  const links = options.map(([text, href, isCurrent]) =>
    html("a", { href, "aria-current": isCurrent ? "true" : null }, text),
  );
  return html("nav", { class: "choices", "aria-label": label }, ...links);
}
