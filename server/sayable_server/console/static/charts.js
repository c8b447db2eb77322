// Line charts on uPlot, with a line for each version and a colour that stays with it.

import { el, fill, styled } from "./dom.js";
import { clock, count, versionName } from "./format.js";

const SHORTEST_SECONDS = 120;
const TICK_SECONDS = [0.5, 1, 2, 5, 10, 15, 30, 60, 120, 240, 360, 720].map((minutes) => minutes * 60);
const theme = (name) => getComputedStyle(document.documentElement).getPropertyValue(name).trim();
let slots = new Map();

/** The busiest versions, as many as there are colours, each with its `name` and `color`. */
export function charted(versions) {
  const palette = theme("--series").split(/\s+/);
  const busiest = versions.toSorted((a, b) => b.total.requests - a.total.requests).slice(0, palette.length);
  const chosen = versions.filter((version) => busiest.includes(version));
  const base = chosen.find((version) => version.version === "base");
  const names = chosen.filter((version) => version !== base).map(versionName);
  slots = new Map([...slots].filter(([name]) => names.includes(name)));
  for (const name of names.toReversed().filter((name) => !slots.has(name))) {
    const taken = [...slots.values()];
    slots.set(name, palette.findIndex((_, slot) => !taken.includes(slot)));
  }
  return chosen.map((version) => {
    const name = versionName(version);
    return { ...version, name, color: version === base ? theme("--series-base") : palette[slots.get(name)] };
  });
}

export const swatch = (color) => styled(el("span.swatch"), "--color", color ?? "transparent");

export class Chart {
  /** Of the `fields`, the first is drawn solid and a second dashed. `atLeast` and `atMost` bound the axis's top. */
  constructor(node, { title, fields, format, atLeast, atMost = Infinity, describe = (step) => format(step[fields[0]]) }) {
    Object.assign(this, { node, fields, format, atLeast, atMost, describe, tip: el("div.tip") });
    Object.assign(node, { role: "img", ariaLabel: `${title} over time. The table of versions has the totals.` });
    new ResizeObserver(() => this.plot?.setSize(this.size())).observe(node);
  }

  size() {
    return { width: this.node.clientWidth, height: this.node.clientHeight };
  }

  show(since, times, versions) {
    Object.assign(this, { since, times, versions });
    const lines = versions.flatMap((version) => this.fields.map((field, dashed) => ({ version, field, dashed })));
    const data = [times, ...lines.map(({ version, field }) => version.steps.map((step) => step?.[field] ?? null))];
    const look = JSON.stringify([theme("--card"), versions.map(({ name, color }) => [name, color])]);
    if (look === this.look) return this.plot.setData(data);
    this.look = look;
    this.plot?.destroy();
    this.plot = new uPlot(this.options(lines), data, this.node);
    this.tip.hidden = true;
    this.plot.over.append(this.tip);
  }

  options(lines) {
    const axis = { stroke: theme("--muted"), font: "11px system-ui, sans-serif", ticks: { show: false } };
    const times = (plot, ticks, index, space, step) => ticks.map((tick) => clock(tick, { seconds: step < 60 }));
    return {
      ...this.size(),
      padding: [8, 24, 0, 0],
      legend: { show: false },
      cursor: { y: false, drag: { x: false } },
      scales: {
        x: { range: () => [Math.min(this.since, this.times.at(-1) - SHORTEST_SECONDS), this.times.at(-1)] },
        y: { range: (plot, low, high) => [0, Math.min(this.atMost, Math.max(this.atLeast, high * 1.1))] },
      },
      axes: [
        { ...axis, size: 24, space: 64, incrs: TICK_SECONDS, grid: { show: false }, values: times },
        { ...axis, size: 54, grid: { stroke: theme("--line"), width: 1 }, values: (plot, ticks) => ticks.map(this.format) },
      ],
      series: [
        {},
        ...lines.map(({ version: { color }, dashed }) => ({
          stroke: color,
          width: 2,
          dash: dashed ? [5, 7].map((length) => length * devicePixelRatio) : [],
          // Only a value with no neighbour needs a dot to be seen.
          points: { show: true, size: 6, fill: dashed ? theme("--card") : color, filter: lonePoints },
        })),
      ],
      hooks: { setCursor: [(plot) => this.showTip(plot)] },
    };
  }

  showTip({ cursor: { idx, left }, over }) {
    const rows = this.versions
      .map((version) => ({ ...version, step: version.steps[idx] }))
      .filter(({ step }) => step?.replies)
      .map(({ color, name, step }) => [
        el("div", swatch(color), name),
        el("p", el("b", this.describe(step)), el("span.muted", `, from ${count(step.replies, "reply", "replies")}`)),
      ]);
    this.tip.hidden = !rows.length;
    if (!rows.length) return;
    fill(this.tip, el("div.muted", clock(this.times[idx], { seconds: true })), rows);
    const width = this.tip.offsetWidth;
    this.tip.style.left = `${Math.max(-54, left + width + 12 < over.clientWidth ? left + 12 : left - width - 12)}px`;
  }
}

function lonePoints(plot, series) {
  const values = plot.data[series];
  const missing = (i) => (values[i] ?? null) === null;
  return [...values.keys()].filter((i) => !missing(i) && missing(i - 1) && missing(i + 1));
}
