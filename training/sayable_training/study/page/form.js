// The questions about a pair: building the ratings, and reading what was answered.

const form = document.getElementById("answer");
const REPLIES = [1, 2];
const MISSING = { choice: "Pick a reply.", margin: "Say how much better it is.", reason: "Say briefly why." };
let criteria = {};

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function addRatings(asked) {
  criteria = asked;
  const scale = (reply, name) => {
    const options = criteria[name].map((value) =>
      element("label", {}, element("input", { type: "radio", name: `${name}-${reply}`, value, required: true }), value),
    );
    const legend = element("legend", {}, name);
    return element("fieldset", { className: "scale" }, legend, element("div", { className: "options" }, ...options));
  };
  const columns = REPLIES.map((reply) =>
    element(
      "fieldset",
      {},
      element("legend", {}, `Rate reply ${reply}`),
      ...Object.keys(criteria).map((name) => scale(reply, name)),
    ),
  );
  const tip = element("p", { className: "quiet keys" }, "In a row, a number key picks that option and moves on.");
  const ratings = document.getElementById("ratings");
  ratings.replaceChildren(...columns, tip);
  ratings.hidden = !Object.keys(criteria).length;
}

// Picks an option of the rating that has the focus. False if the key means something else here.
export function rateByKey(event) {
  const scale = event.target.closest(".scale");
  if (!scale || !/^[1-9]$/.test(event.key)) return false;
  const option = scale.querySelectorAll("input")[event.key - 1];
  if (option) {
    option.click();
    const scales = [...form.querySelectorAll(".scale")];
    (scales[scales.indexOf(scale) + 1]?.querySelector("input") ?? form.elements.reason).focus();
  }
  return true;
}

// Moves to the first question that has no answer, and says what it needs.
export function missing() {
  const reason = form.elements.reason;
  const field = form.querySelector("input:invalid") ?? (reason.value.trim() ? null : reason);
  field?.focus();
  return field && (MISSING[field.name] ?? "Give each rating.");
}

export function answer() {
  const data = new FormData(form);
  const names = Object.keys(criteria);
  const ratings = REPLIES.map((reply) => Object.fromEntries(names.map((name) => [name, data.get(`${name}-${reply}`)])));
  return {
    choice: Number(data.get("choice")),
    margin: data.get("margin"),
    false_information: data.getAll("false").map(Number),
    reason: data.get("reason"),
    ratings: names.length ? ratings : null,
  };
}

export const draft = () => [...new FormData(form)];

export function restore(entries) {
  form.reset();
  for (const [name, value] of entries) {
    if (name === "reason") form.elements.reason.value = value;
    for (const input of form.querySelectorAll("input")) input.checked ||= input.name === name && input.value === value;
  }
}
