// The overview's figures on replies.

import { Chart, charted, swatch } from "./charts.js";
import { $, el, fill, table } from "./dom.js";
import { count, duration, label, moment, percent, versionName, whole } from "./format.js";
import { bar, canaries, changes, replicas } from "./rollout.js";

const charts = [
  new Chart($("#chart-lur"), {
    title: "List usage rate",
    fields: ["raw_lur", "spoken_lur"],
    format: percent,
    atLeast: 0.1,
    atMost: 1,
    describe: (step) => `${percent(step.raw_lur)} raw, ${percent(step.spoken_lur)} spoken`,
  }),
  new Chart($("#chart-ease"), { title: "Reading ease", fields: ["reading_ease"], format: whole, atLeast: 100 }),
  new Chart($("#chart-words"), { title: "Words a reply", fields: ["words"], format: whole, atLeast: 20 }),
  new Chart($("#chart-wait"), { title: "First sentence", fields: ["first_sentence_p50"], format: duration, atLeast: 0.1 }),
];

export function showOverview(summary) {
  const { since, times, total, versions } = summary;
  const drawn = charted(versions);
  fill($("#scope"), `Since ${moment(since)}, on host ${summary.host}`);
  fill($("#tiles"), tiles(total));
  $("#no-traffic").hidden = versions.length > 0;
  for (const card of document.querySelectorAll(".with-traffic")) card.hidden = versions.length === 0;
  fill($("#first-call"), firstCall(summary));
  fill($("#legend"), legend(drawn));
  fill($("#versions"), versionTable(summary, drawn));
  fill($("#repairs"), repairs(summary));
  fill($("#canaries"), canaries(summary));
  fill($("#replicas"), replicas(summary));
  fill($("#changes"), changes(summary));
  if (versions.length) for (const chart of charts) chart.show(since, times, drawn);
}

function tiles(total) {
  const tile = (title, value, note, tone = "") =>
    el("section.card", el("h2", title), el(`strong.${tone}`, value), el("p.muted", note));
  const spokenTone = total.replies ? (total.spoken_lur ? "bad" : "good") : "";
  const slowest = total.first_sentence_p95 === null ? "" : `. 95% within ${duration(total.first_sentence_p95)}`;
  const requests = `Of ${whole(total.requests)}, with ${whole(total.rejected)} rejected`;
  return [
    tile("Raw list usage", percent(total.raw_lur), "As the models wrote"),
    tile("Spoken list usage", percent(total.spoken_lur), "As callers heard", spokenTone),
    tile("First sentence", duration(total.first_sentence_p50), `Median${slowest}`),
    tile("Replies", whole(total.replies), `Not counting ${whole(total.cancelled)} interrupted`),
    tile("Failed requests", whole(total.failed), requests, total.failed ? "bad" : ""),
  ];
}

function legend(drawn) {
  const names = drawn.map(({ name, color }) => el("span", swatch(color), name));
  return [names, el("span.strokes.muted", el("span", "Raw"), el("span.dashed", "Spoken"))];
}

function versionTable(summary, drawn) {
  const rows = summary.versions.map((version) => {
    const { total } = version;
    const name = versionName(version);
    return [
      [swatch(drawn.find((line) => line.name === name)?.color), name, " ", standing(version, summary)],
      whole(total.replies),
      el("b", percent(total.raw_lur)),
      el(total.spoken_lur ? "b.bad" : "span", percent(total.spoken_lur)),
      whole(total.reading_ease),
      whole(total.words),
      duration(total.first_sentence_p50),
      duration(total.first_sentence_p95),
      el(total.failed ? "b.bad" : "span", whole(total.failed)),
    ];
  });
  const headings = ["Replies", "Raw LUR", "Spoken LUR", "Reading ease", "Words", "First sentence", "95% within", "Failed"];
  return table(["Model", ...headings], rows);
}

function standing({ model, version }, { adapters, changes }) {
  const adapter = adapters.find(({ name }) => name === model);
  if (version === "base") return el("span.badge.muted", "base");
  if (Number(version) === adapter?.live) return el("span.badge.good", "live");
  if (Number(version) === adapter?.canary?.version) return el("span.badge.warn", "canary");
  const last = changes.find((change) => change.name === model && change.version === Number(version));
  return last?.change === "rolled_back" && el("span.badge.bad", "rolled back");
}

function repairs({ repairs, total }) {
  const kinds = Object.entries(repairs);
  if (!kinds.length) {
    return el("p.empty", total.replies ? `None in ${count(total.replies, "reply", "replies")}.` : "None yet.");
  }
  const most = kinds[0][1];
  const row = ([kind, number]) => [el("span", label(kind)), bar(number / most), el("span", whole(number))];
  return el("div.repairs", kinds.map(row));
}

function firstCall({ adapters, models }) {
  const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  const model = adapters[0]?.name ?? models[0] ?? "voice";
  const body = JSON.stringify({ model, messages: [{ role: "user", content: "How do I make tea?" }] });
  return [
    `curl ${new URL("v1/chat/completions", location.href)}`,
    '-H "Authorization: Bearer $SAYABLE_API_KEY"',
    "-H 'Content-Type: application/json'",
    `-d ${quoted(body)}`,
  ].join(" \\\n  ");
}
