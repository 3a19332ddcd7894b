// Pause, pin and resume.

import { pathOf, post } from "./api.js";
import { html, note, show } from "./dom.js";
import { setting } from "./words.js";

export function steering(name, refresh) {
  const buttons = html("span", { class: "row" });
  const problem = html("p", { class: "bad", role: "alert" });
  const dialog = html("dialog");
  let controller;

  async function send(verb, body) {
    try {
      await post(`${pathOf(name)}/${verb}`, body);
      problem.textContent = "";
      dialog.close();
      refresh();
    } catch (error) {
      problem.textContent = error.status ? error.message : "No answer from the service, so this may not have happened.";
      (dialog.open ? dialog : buttons.parentNode).append(problem);
      if (error.status === 403 || error.status === 401) askForToken();
    }
  }

  function askForToken() {
    problem.append(" ", html("button", { click: () => (sessionStorage.clear(), location.reload()) }, "Use another token"));
  }

  function pin() {
    const fields = controller.spec.knobs ? knobFields(controller) : armField(controller);
    problem.textContent = "";
    dialog.replaceChildren(html("form", {
      submit(event) {
        event.preventDefault();
        send("pause", { action: fields.read() });
      },
    },
      html("h2", {}, `Pin ${name}`),
      fields.elements,
      html("div", { class: "row" },
        html("button", {}, "Pause and pin"),
        html("button", { type: "button", click: () => dialog.close() }, "Cancel"))));
    dialog.showModal();
  }

  return {
    element: html("div", { class: "row grows" }, buttons, dialog),
    update(latest) {
      controller = latest;
      const { paused, spec } = controller;
      show(buttons,
        paused && html("button", { click: () => send("resume", {}) }, "Resume"),
        !paused && spec.knobs && html("button", { click: () => send("pause", {}) }, "Pause"),
        (spec.knobs || spec.arms) && html("button", { click: pin }, "Pin…"),
        paused?.action && note(`Pinned: ${pinned(paused.action, spec)}`));
    },
  };
}

const pinned = (action, { knobs }) =>
  typeof action === "string" ? action : Object.entries(action).map(([name, value]) => `${name} ${setting(value, knobs[name])}`).join(", ");

function knobFields({ spec, paused, knobs }) {
  const pins = new Map(Object.entries(paused?.action ?? {}));
  const fields = Object.entries(spec.knobs).map(([name, knob]) =>
    ({ name, ...(knob.choices ? choiceField : rangeField)(knob, pins.get(name), knobs?.[name]) }));
  return {
    elements: [
      fields.map(({ name, hint, input }) => html("label", {}, `${name} (${hint})`, input)),
      note("A knob that is left empty holds where it is."),
    ],
    read: () => Object.fromEntries(fields.filter(({ input }) => input.value).map(({ name, read }) => [name, read()])),
  };
}

function rangeField({ min, max }, pin, inForce) {
  const input = html("input", { type: "number", step: "any", min, max, value: pin, placeholder: inForce });
  return { input, hint: `${min} to ${max}`, read: () => +input.value };
}

// An option's value is always text, so it holds the choice's position, and "1" is not taken for 1.
function choiceField(knob, pin, inForce) {
  const options = knob.choices.map((choice, position) =>
    html("option", { value: position, selected: choice === pin && "" }, setting(choice, knob)));
  const input = html("select", {}, html("option", { value: "" }), options);
  return { input, hint: `now ${setting(inForce, knob)}`, read: () => knob.choices[input.value] };
}

function armField({ spec, paused }) {
  const names = Array.isArray(spec.arms) ? spec.arms : Object.keys(spec.arms);
  const select = html("select", {}, names.map((name) => html("option", { value: name, selected: name === paused?.action && "" }, name)));
  return { elements: html("label", {}, "Arm", select), read: () => select.value };
}
