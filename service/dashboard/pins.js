// The dialog that pins knobs, or an arm.

import { setting } from "./numbers.js";
import { Button, Note, html, own } from "./parts.js";
import { useLayoutEffect, useRef, useState } from "./vendor/hooks.js";

const DECIMAL = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;

class Mistyped extends Error {}

export function PinDialog({ controller, problem, pause, close }) {
  const dialog = useRef();
  // As they were when it opened: what others pin meanwhile is not this user's change.
  const [fields] = useState(() => (controller.spec.knobs ? knobFields(controller) : [armField(controller)]));
  const [texts, setTexts] = useState(fields.map((field) => field.text));
  const [mistake, setMistake] = useState("");
  useLayoutEffect(() => {
    const [element, opener] = [dialog.current, document.activeElement];
    element.showModal();
    return () => {
      element.close();
      opener.focus();
    };
  }, []);

  function submit(event) {
    event.preventDefault();
    setMistake("");
    try {
      pause(controller.spec.knobs ? changedPins(fields, texts) : { action: fields[0].read(texts[0]) });
    } catch (error) {
      if (!(error instanceof Mistyped)) throw error;
      setMistake(error.message);
    }
  }

  return html`
    <dialog ref=${dialog} onClose=${close} aria-label="Pin">
      <form onSubmit=${submit}>
        <h2>Pin ${controller.name}</h2>
        ${fields.map((field, index) => html`
          <${Field} ...${field} text=${texts[index]} edit=${(text) => setTexts((last) => last.with(index, text))} />`)}
        ${controller.spec.knobs && html`<${Note}>A knob that is left empty holds where it is.<//>`}
        ${(mistake || problem) && html`<p class="bad" role="alert">${mistake || problem}</p>`}
        <div class="row"><button>Pause and pin</button><${Button} onClick=${close}>Cancel<//></div>
      </form>
    </dialog>`;
}

function Field({ label, options, placeholder, text, edit }) {
  const shared = { value: text, onInput: (event) => edit(event.target.value) };
  // Not type="number": browsers hand over "abc" as empty, and "0,5" as 5.
  const input = options
    ? html`<select ...${shared}>${options.map(([value, words]) => html`<option value=${value}>${words}</option>`)}</select>`
    : html`<input ...${shared} placeholder=${placeholder} autocomplete="off" size="12" />`;
  return html`<label><span>${label}</span>${input}</label>`;
}

function changedPins(fields, texts) {
  const changes = fields.flatMap(({ name, text, read }, index) => {
    const typed = texts[index].trim();
    return typed === text ? [] : [[name, typed ? read(typed) : null]];
  });
  return { keep_pins: true, ...(changes.length && { action: Object.fromEntries(changes) }) };
}

const knobFields = ({ spec, paused, knobs }) =>
  Object.entries(spec.knobs).map(([name, knob]) =>
    (knob.choices ? choiceField : rangeField)(name, knob, own(paused?.action, name), setting(own(knobs, name), knob)));

const rangeField = (name, { min, max }, pin, inForce) => ({
  name,
  label: `${name} (${min} to ${max})`,
  placeholder: `now ${inForce}`,
  text: String(pin ?? ""),
  read(text) {
    if (!DECIMAL.test(text)) throw new Mistyped(`${name}: “${text}” is not a number. Write it like 1200 or 0.5, with no comma or unit.`);
    if (+text < min || +text > max) throw new Mistyped(`${name}: ${text} is not between ${min} and ${max}.`);
    return +text;
  },
});

// An option's value is always text, so it holds the choice's position, and "1" is not taken for 1.
const choiceField = (name, { choices }, pin, inForce) => ({
  name,
  label: `${name} (now ${inForce})`,
  options: [["", ""], ...choices.map((choice, position) => [String(position), String(choice)])],
  text: choices.includes(pin) ? String(choices.indexOf(pin)) : "",
  read: (position) => choices[position],
});

function armField({ spec, paused }) {
  const names = Array.isArray(spec.arms) ? spec.arms : Object.keys(spec.arms);
  return { label: "Arm", options: names.map((name) => [name, name]), text: paused?.action ?? names[0], read: (name) => name };
}
