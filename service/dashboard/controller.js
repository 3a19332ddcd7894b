// One controller: what it sees, what it does and why.

import { get, pathOf } from "./api.js";
import { controlPanels } from "./control.js";
import { html, note, show } from "./dom.js";
import { banditPanels, mdpPanels } from "./learners.js";
import { poolPanels } from "./pool.js";
import { steering } from "./steering.js";
import { ago, badges, count } from "./words.js";

const PANELS = { control: controlPanels, pool: poolPanels, bandit: banditPanels, mdp: mdpPanels };
const SPANS = [60, 240, 1000]; // decisions

export function controllerView(name, parameters, refresh) {
  const [summary, panels] = [html("div", { class: "row" }), html("div")];
  const controls = steering(name, refresh);
  const span = html("select", { change: refresh },
    SPANS.map((many) => html("option", { value: many, selected: many === SPANS[1] && "" }, `${count(many)} decisions`)));
  const beside = html("input", {
    placeholder: "another controller", value: parameters.get("beside"), maxlength: 128,
    change() {
      beside.value = beside.value.trim();
      history.replaceState(null, "", `#${name}?${new URLSearchParams({ beside: beside.value })}`);
      refresh();
    },
  });
  const comparison = html("label", { hidden: "" }, "Beside ", beside);
  const latest = async (of) =>
    (await get(`${pathOf(of)}/decisions`, { order: "newest", limit: span.value })).decisions.reverse();
  let drawn = {};

  return {
    element: html("div", {},
      summary,
      html("div", { class: "row tools" }, controls.element, html("label", {}, "Last ", span), comparison),
      panels),
    everyMs: 1000,
    async load() {
      const controller = await get(pathOf(name));
      const wanted = { data: controller.updated_at, choice: [span.value, beside.value].join() };
      // Redrawing would take away the reading under the pointer, so only a choice of the user's does.
      const stale = wanted.choice !== drawn.choice || (wanted.data !== drawn.data && !panels.querySelector("svg:hover"));
      const [decisions, other] = stale
        ? await Promise.all([latest(name), beside.value ? latest(beside.value).catch(() => null) : []])
        : [];
      return () => {
        const facts = `${controller.policy} · ${count(controller.step)} decisions · last seen ${ago(controller.seen_at)}`;
        show(summary, html("h1", {}, name), badges(controller), html("span", { class: "quiet" }, facts));
        controls.update(controller);
        comparison.hidden = !controller.spec.knobs;
        if (!stale) return;
        // Those from before it started afresh may be of another kind.
        const current = decisions.filter(({ step }) => step > controller.began);
        show(panels,
          current.length < decisions.length && note("It started afresh with another spec. Earlier decisions are in its export."),
          PANELS[controller.kind](controller, current, { name: beside.value, decisions: other }));
        drawn = wanted;
      };
    },
  };
}
