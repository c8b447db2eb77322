// The rater's way through the study. Text from the server is only ever set as textContent.

import { Player, showTexts } from "./clips.js";
import * as form from "./form.js";

const $ = (id) => document.getElementById(id);
const SCREENS = ["unlock", "welcome", "waiting", "stalled", "finished", "trial"];
const kept = sessionStorage; // lasts through a reload: accessKey, rater, and the open trial's draft
let trial, player, isSaving;

async function call(path, body) {
  const headers = kept.accessKey ? { Authorization: `Bearer ${encodeURIComponent(kept.accessKey)}` } : {};
  const post = body && { method: "POST", body: JSON.stringify(body) };
  if (post) headers["Content-Type"] = "application/json";
  const response = await fetch(`api/${path}`, { headers, ...post }).catch(() => {
    throw new Error("The study can't be reached. Check your connection, then try again.");
  });
  if (response.ok) return response.headers.get("Content-Type").startsWith("audio/") ? response.blob() : response.json();
  const { error } = await response.json().catch(() => ({}));
  throw Object.assign(new Error(error ?? `The study answered ${response.status}.`), { status: response.status });
}

function show(screen, notice = "") {
  for (const id of SCREENS) $(id).hidden = id !== screen;
  $("status").hidden = !trial || ["unlock", "welcome"].includes(screen);
  $("notice").textContent = notice;
  $("notice").hidden = !notice;
  const focus = { unlock: "key", welcome: "name", stalled: "retry" }[screen] ?? screen;
  $(focus).focus({ preventScroll: true });
  scrollTo(0, 0);
}

function fail(error) {
  if (error.status === 401) show("unlock", kept.accessKey ? error.message : "");
  else show("stalled", error.message);
}

async function enter(notice = "") {
  try {
    const study = await call("study");
    form.addRatings(study.criteria);
    for (const tip of document.querySelectorAll("[data-mode]")) tip.hidden = !study.modes.includes(tip.dataset.mode);
    if (kept.rater) await next({ notice });
    else show("welcome");
  } catch (error) {
    fail(error);
  }
}

async function join() {
  try {
    const { rater, known } = await call("raters", { rater: $("name").value });
    // Two people under one name would share one set of answers, so a known name is confirmed.
    if (known && $("known").hidden) return askIfReturning(true);
    kept.rater = rater;
    await next();
  } catch (error) {
    show("welcome", error.message);
  }
}

function askIfReturning(isAsked) {
  $("known").hidden = !isAsked;
  $("start").textContent = isAsked ? "Continue" : "Start";
}

async function next({ notice = "", autoplay = false } = {}) {
  player?.close();
  player = null;
  show("waiting");
  try {
    trial = await call("trials", { rater: kept.rater });
    if (trial.skipped) notice = `${count(trial.skipped, "pair")} had to be skipped: the audio couldn't be made.`;
    $("who").textContent = kept.rater;
    $("count").textContent = trial.ticket ? `Pair ${trial.done + 1} of ${trial.total}` : "Finished";
    Object.assign($("progress"), { max: trial.total || 1, value: trial.done });
    if (!trial.ticket) {
      $("summary").textContent = trial.done
        ? `Saved: ${count(trial.done, "answer")}. You can close this page.`
        : "No pairs are left to judge.";
      return show("finished", notice);
    }
    await present();
    show("trial", notice);
    if (autoplay) player?.toggle();
  } catch (error) {
    fail(error);
  }
}

const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;

async function present() {
  const saved = JSON.parse(kept.draft ?? "{}");
  const { heard = [false, false, false], entries = [] } = saved.ticket === trial.ticket ? saved : {};
  if (trial.mode === "listen") {
    const blobs = await Promise.all(heard.map((_, number) => call(`trials/${trial.ticket}/clips/${number}`)));
    player = new Player($("clips"), blobs, heard, update, () => fail(new Error("Your browser couldn't play a clip.")));
  } else {
    showTexts($("clips"), trial.texts);
  }
  form.restore(entries);
  $("problem").textContent = "";
  update();
}

function update() {
  const isLocked = Boolean(player?.heard.includes(false));
  $("questions").disabled = isLocked;
  let hint = player ? "Play any part again if you like, then choose." : "Read both replies, then choose.";
  if (isLocked) hint = "Hear all three to the end, and the questions unlock.";
  if (isLocked && player.playing < 0 && !player.heard.includes(true)) hint = "Press play, or the space bar, to listen.";
  if ($("hint").textContent !== hint) $("hint").textContent = hint;
  kept.draft = JSON.stringify({ ticket: trial.ticket, heard: player?.heard, entries: form.draft() });
}

async function save() {
  if (isSaving || $("questions").disabled) return;
  $("problem").textContent = form.missing() ?? "";
  if ($("problem").textContent) return;
  isSaving = true;
  try {
    await call(`trials/${trial.ticket}`, form.answer());
    await next({ autoplay: true });
  } catch (error) {
    // After a restart the trial is gone. Otherwise the answer stays on the page, to be sent again.
    if (error.status === 410 || error.status === 401) await enter(error.message);
    else $("problem").textContent = error.message;
  } finally {
    isSaving = false;
  }
}

function onKey(event) {
  if ($("trial").hidden || event.altKey || event.isComposing) return;
  const { target, key } = event;
  const isTyping = target.matches("textarea");
  if (key === "Enter" && !event.shiftKey && !target.matches("button")) {
    if (!event.repeat) save();
  } else if (key === "Escape" && isTyping) {
    $("trial").focus({ preventScroll: true });
  } else if (isTyping || event.ctrlKey || event.metaKey || event.repeat) {
    return;
  } else if (key === " ") {
    // On a control, the space bar keeps its usual job, unless it is the play button of a clip that has ended.
    if (!player || (target.matches("input, button") && !(target.matches(".play") && player.playing >= 0))) return;
    player.toggle();
  } else if (!form.rateByKey(event)) {
    const control = [...document.querySelectorAll("[data-key]")].find((one) => one.dataset.key === key.toLowerCase());
    if (!control) return;
    if (control.matches("textarea")) control.focus();
    else control.click();
  }
  event.preventDefault();
}

function onSubmit(id, action) {
  $(id).onsubmit = (event) => {
    event.preventDefault();
    action();
  };
}

onSubmit("unlock", () => {
  kept.accessKey = $("key").value.trim();
  enter();
});
onSubmit("welcome", join);
onSubmit("answer", save);
$("answer").oninput = () => {
  $("problem").textContent = "";
  update();
};
$("name").oninput = () => askIfReturning(false);
$("retry").onclick = () => enter();
$("leave").onclick = () => {
  kept.removeItem("rater");
  location.reload();
};
addEventListener("keydown", onKey);

// A link may carry #key=...&rater=... . Browsers send that part to no server, and it leaves the address bar here.
const link = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B"));
if (link.has("key")) kept.accessKey = link.get("key");
$("name").value = link.get("rater") ?? "";
history.replaceState(null, "", location.pathname);
enter();
