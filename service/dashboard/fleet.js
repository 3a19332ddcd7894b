// The fleet, a page at a time, with those in trouble first.

import { get } from "./api.js";
import { html, note, show, table } from "./dom.js";
import { CONDITIONS, ago, aim, badges, count, number, setting } from "./words.js";

const PAGE = 50;
const TYPING_MS = 200;
const MOST_SHOWN = 4; // signals or knobs in one row

export function fleetView(parameters, refresh) {
  const query = { search: "", condition: "", offset: 0, ...Object.fromEntries(parameters) };
  let typing;

  function change(changes) {
    Object.assign(query, { offset: 0 }, changes);
    history.replaceState(null, "", `#?${new URLSearchParams(given())}`);
    refresh();
  }
  const given = () => Object.fromEntries(Object.entries(query).filter(([, value]) => value));

  const [tiles, list, pager] = ["tiles", "card", "row"].map((name) => html("div", { class: name }));
  const search = html("input", {
    type: "search", placeholder: "Find by name", "aria-label": "Find by name", maxlength: 128, value: query.search,
    input() {
      clearTimeout(typing);
      typing = setTimeout(() => search.isConnected && change({ search: search.value.trim() }), TYPING_MS);
    },
  });

  const tile = ([name, many]) =>
    html("button", {
      class: `tile ${many ? name : "none"}`,
      "aria-pressed": String(query.condition === name),
      click: () => change({ condition: query.condition === name ? "" : name }),
    }, html("b", {}, count(many)), CONDITIONS[name]);

  const turn = (text, by, possible) =>
    html("button", { disabled: !possible && "", click: () => change({ offset: Math.max(+query.offset + by, 0) }) }, text);

  function draw({ counts, controllers }) {
    const total = query.condition ? counts[query.condition] : Object.values(counts).reduce((a, b) => a + b);
    const [first, last] = [+query.offset, +query.offset + controllers.length];
    const empty = query.search || query.condition || first ? "None match." : "There are no controllers yet. Start a sidecar, or PUT a spec.";
    const head = ["Controller", "Condition", "Signals", "Knobs", "Policy", "Decisions", "Last seen"];
    show(tiles, Object.entries(counts).map(tile));
    show(list, controllers.length ? table(head, controllers.map(row)) : note(empty));
    show(pager, (first > 0 || last < total) && [
      turn("Previous", -PAGE, first > 0),
      note(`${count(first + 1)} to ${count(last)} of ${count(total)}`),
      turn("Next", PAGE, last < total),
    ]);
  }

  return {
    element: html("div", {}, tiles, search, list, pager),
    everyMs: 3000,
    async load() {
      const fleet = await get("v1/fleet", { ...given(), limit: PAGE });
      return () => draw(fleet);
    },
  };
}

function row(entry) {
  const breaksLimit = ({ value, ceiling, floor }) => value !== null && (value > ceiling || value < floor);
  const signals = Object.entries(entry.signals ?? {}).sort(([, a], [, b]) => breaksLimit(b) - breaksLimit(a));
  return [
    html("a", { href: `#${entry.name}` }, entry.name),
    badges(entry),
    [entry.condition === "overloaded" && entry.visitors && losses(entry.visitors), few(signals, ([name, signal]) => [
      `${name} `, html("b", { class: breaksLimit(signal) && "bad" }, number(signal.value)),
      html("span", { class: "quiet" }, ` ${aim(signal)}`),
    ])],
    few(Object.entries(entry.knobs ?? {}), ([name, value]) => [`${name} `, html("b", {}, setting(value))]),
    entry.policy,
    count(entry.step),
    ago(entry.seen_at),
  ];
}

const losses = (visitors) =>
  html("div", {}, "visitors lost ", html("b", { class: "bad" }, number(visitors.left_per_second + visitors.shed_per_second)),
    html("span", { class: "quiet" }, ` a second, queue ${number(visitors.queue)}`));

const few = (entries, line) => [
  entries.slice(0, MOST_SHOWN).map((entry) => html("div", {}, line(entry))),
  entries.length > MOST_SHOWN && note(`and ${entries.length - MOST_SHOWN} more`),
];
