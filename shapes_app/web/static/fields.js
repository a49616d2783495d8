// Form fields that the new game and the explorer share.

import { capital, html } from "./dom.js";

const ALWAYS_SHOWN = ["goal", "gift"];

export const field = (label, control) => html("label", { class: "field" }, html("span", {}, label), control);

/** `choices` are pairs of a value and its text. */
export const select = (attributes, choices, chosen) =>
  html(
    "select",
    attributes,
    choices.map(([value, text]) => html("option", { value: String(value), selected: value === chosen }, text)),
  );

/** A number or a choice, as the server's `form` describes it. */
function control({ min, max, choices }, value, label) {
  if (!choices) {
    const element = html("input", { type: "number", min, max, value, required: true });
    function read() {
      if (!element.validity.valid) throw new Error(`${label} must be a whole number from ${min} to ${max}.`);
      return Number(element.value);
    }
    return { element, read };
  }
  const element = select({}, choices, choices.find(([choice]) => String(choice) === String(value))?.[0]);
  return { element, read: () => choices[element.selectedIndex][0] };
}

function single(option, value) {
  const { element, read } = control(option, value, `“${option.label}”`);
  return { element: field(option.label, element), read };
}

/** An option with one item for each of its places. Those that have named sets get a menu of them too. */
function several({ label, item, places, named }, values) {
  const controls = places.map((text, place) => control(item, values[place], `“${label} ${text}”`));
  const read = () => controls.map((each) => each.read());
  const names = Object.keys(named);
  const nameOf = () => names.find((name) => String(named[name]) === String(read())) ?? "";
  const choose = () => named[menu.value]?.forEach((value, place) => (controls[place].element.value = value));
  const menu = select({ oninput: choose }, [...names.map((name) => [name, name]), ["", "your own"]], nameOf());
  for (const { element } of controls) element.addEventListener("change", () => (menu.value = nameOf()));
  const items = controls.map(({ element }, place) => field(capital(places[place]), element));
  return {
    element: html(
      "fieldset",
      {},
      html("legend", {}, label),
      names.length > 0 && field("Preset", menu),
      html("div", { class: "items" }, items),
    ),
    read,
  };
}

/**
 * Fields for the rule options in `form`, set to `rules`. The house rules are folded away while they are the `standard`.
 * `read()` gives the present values, or throws if there is an `invalid()` field, whose value is not allowed.
 */
export function ruleFields(form, rules, standard) {
  const fields = form.map((option) => ({
    ...option,
    ...(option.places ? several : single)(option, rules[option.name]),
  }));
  const house = fields.filter(({ name }) => !ALWAYS_SHOWN.includes(name));
  const group = (some) =>
    html(
      "div",
      { class: "fields" },
      some.map(({ element }) => element),
    );
  const open = house.some(({ name }) => String(rules[name]) !== String(standard[name]));
  const details = html("details", { open }, html("summary", {}, "House rules"), group(house));
  details.addEventListener("invalid", () => (details.open = true), { capture: true });
  const element = html("div", { class: "rule-fields" }, group(fields.filter((each) => !house.includes(each))), details);
  return {
    element,
    read: () => Object.fromEntries(fields.map(({ name, read }) => [name, read()])),
    invalid: () => element.querySelector("input:invalid"),
  };
}
