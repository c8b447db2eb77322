// One prompt to two models, side by side.

import { $, el, fill, say, table } from "./dom.js";
import { count, duration, whole, words } from "./format.js";
import { marked } from "./marks.js";
import { chat, explain } from "./server.js";
import { silence, toggleReading } from "./voice.js";

const sides = ["First model", "Second model"].map((name) => {
  const side = $("#side").content.firstElementChild.cloneNode(true);
  $("select", side).ariaLabel = name;
  $("select", side).onchange = () => clear(side);
  for (const part of side.querySelectorAll(".heard, .written")) {
    const button = $("button", part);
    button.onclick = () => toggleReading(button, $(".text", part).textContent, (why) => say($(".failure", side), why));
  }
  return side;
});
$("#sides").append(...sides);
let running = null;

/** Fills the menus. At first they hold the base model and an adapter, or a live version and its canary. */
export function offerModels({ models, adapters }) {
  const trial = adapters.find((adapter) => adapter.canary);
  const defaults = trial
    ? [trial.live, trial.canary.version].map((version) => `${trial.name}@${version}`)
    : [models[0], adapters[0]?.name ?? models[1]];
  sides.forEach((side, i) => {
    const menu = $("select", side);
    const chosen = [menu.value, defaults[i], models[0]].find((name) => models.includes(name));
    fill(menu, models.map((name) => new Option(name, name)));
    menu.value = chosen;
  });
  showBusy();
}

function showBusy() {
  $("#send").disabled = running !== null || !$("select", sides[0]).value;
  $("#stop").hidden = running === null;
  for (const side of sides) $("select", side).disabled = running !== null;
}

function clear(side) {
  silence();
  for (const part of side.querySelectorAll(".text, .scores, .timing")) part.replaceChildren();
  for (const part of side.querySelectorAll(".hint, .failure, .heard, .written")) part.hidden = true;
}

async function answer(side, fields, signal) {
  clear(side);
  const [heard, written] = [$(".heard", side), $(".written", side)];
  heard.hidden = false;
  $("button", heard).disabled = true;
  const model = $("select", side).value;
  const start = performance.now();
  let spoken = "";
  try {
    for await (const { text, choice, version } of chat({ ...fields, model }, signal)) {
      if (text && !spoken) {
        const wait = `First sentence in ${duration((performance.now() - start) / 1000)}`;
        const isNamed = version === "base" || model.includes("@");
        fill($(".timing", side), isNamed ? wait : `${wait}, from version ${version}`);
      }
      spoken += text;
      $(".text", heard).append(text);
      if (choice.sayable) showRepairs(side, spoken, choice);
    }
  } catch (error) {
    if (!signal.aborted) say($(".failure", side), explain(error));
    heard.hidden = !spoken;
  }
  for (const part of [heard, written]) $("button", part).disabled = !$(".text", part).textContent.trim();
}

function showRepairs(side, spoken, { sayable: { raw, scores }, finish_reason }) {
  const { heard, written } = marked(raw, spoken);
  fill($(".heard .text", side), heard);
  fill($(".written .text", side), written);
  $(".written", side).hidden = raw === spoken;
  const row = (name, show) => [name, show(scores.raw), show(scores.spoken)];
  const fault = (text) => (text ? el("b.bad", text) : el("span.good", "None"));
  const kinds = (found) => Object.entries(found).map(([kind, number]) => `${words(kind)} ×${number}`).join(", ");
  const notes = [
    !spoken.trim() && "The caller would hear nothing.",
    raw === spoken && "Nothing needed repair.",
    finish_reason === "length" && "The reply ran into the token limit.",
  ];
  fill(
    $(".scores", side),
    el("p.muted", notes.filter(Boolean).join(" ")),
    table(
      ["Score", "Raw", "Spoken"],
      [
        row("List", (score) => fault(score.has_list && count(score.list_items, "item"))),
        row("Other unspeakable text", (score) => fault(kinds(score.unspeakable))),
        row("Reading ease", (score) => whole(score.reading_ease)),
        row("Words", (score) => whole(score.words)),
        row("Discourse markers", (score) => whole(score.discourse_markers)),
        row("Time to say", (score) => `${whole(score.seconds)} s`),
      ],
    ),
  );
}

$("#ask").onsubmit = async (event) => {
  event.preventDefault();
  const system = $("#system").value.trim();
  const fields = {
    messages: [...(system ? [{ role: "system", content: system }] : []), { role: "user", content: $("#prompt").value }],
    // An empty box gives NaN, which JSON sends as null: the engine's own default.
    temperature: $("#temperature").valueAsNumber,
    max_tokens: $("#max-tokens").valueAsNumber,
  };
  running = new AbortController();
  showBusy();
  await Promise.all(sides.map((side) => answer(side, fields, running.signal)));
  running = null;
  showBusy();
};
$("#stop").onclick = () => running.abort();
$("#prompt").onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  $("#send").click();
};
