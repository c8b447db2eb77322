// The overview's cards on canaries, replicas and changes.

import { el, prose, styled, table } from "./dom.js";
import { count, label, moment, percent, whole } from "./format.js";

const entry = (title, aside, ...rest) => el("div.entry", el("div.row", title, aside), rest);

export const bar = (share, tone = "") => el(`div.bar.${tone}`, styled(el("span"), "--share", `${share * 100}%`));

export function canaries({ adapters }) {
  const running = adapters.filter((adapter) => adapter.canary);
  if (running.length) return running.map(canary);
  const advice = "None is running. To try a new version on a tenth of conversations:";
  return [el("p.empty", advice), el("pre", "sayable adapters push NAME DIR --canary 10")];
}

function canary({ name, live, canary: { version, share, started_at, conversations, faults } }) {
  const rate = (fault, side) => percent(conversations[side] ? fault[side] / conversations[side] : null);
  const rows = faults.map((fault) => [label(fault.fault), rate(fault, "canary"), rate(fault, "live"), verdict(fault)]);
  const sizes = `${count(conversations.canary, "conversation")} since ${moment(started_at)}`;
  return entry(
    el("b", `${name}@${version}`),
    el("span.badge.warn", `${percent(share)} of calls`),
    el("p.muted", `${sizes}, against ${whole(conversations.live)} on ${name}@${live}`),
    table(["Fault", "Canary", "Live", "To rollback"], rows),
    el("p.muted", "It is promoted once every fault is cleared, and rolled back when a bar fills."),
  );
}

function verdict({ cleared, to_rollback }) {
  if (cleared) return el("span.good", "Cleared");
  const meter = bar(to_rollback, to_rollback >= 0.5 ? "bad" : "warn");
  const name = `${percent(to_rollback)} of the evidence for a rollback`;
  return Object.assign(meter, { role: "img", ariaLabel: name, title: name });
}

export function replicas({ replicas }) {
  return replicas.map(({ name, up, problem, in_flight, adapters }) => {
    const loaded = adapters.length ? `Holds ${adapters.join(", ")}.` : "Holds no adapters.";
    return entry(
      el("b", name === "managed" ? "Managed engine" : name),
      up ? el("span.badge.good", "up") : el("span.badge.bad", "down"),
      up ? el("p.muted", `${count(in_flight, "request")} in flight. ${loaded}`) : el("p.bad", `It ${problem}.`),
    );
  });
}

export function changes({ changes }) {
  if (!changes.length) return el("p.empty", "No adapter has been pushed yet.");
  return changes.map(({ name, version, change, at, by, reason }) => {
    const tone = ["rolled_back", "refused"].includes(change) ? "bad" : "";
    return entry(
      el("span", el(`span.${tone}`, label(change)), " ", el("b", version ? `${name}@${version}` : name)),
      el("time.muted", `${by}, ${moment(at)}`),
      reason && el("p.muted", prose(reason)),
    );
  });
}
