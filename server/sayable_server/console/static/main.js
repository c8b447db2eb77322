// Chooses the page, asks for a key where the server has one, and keeps the figures fresh.

import { $, say } from "./dom.js";
import { clock } from "./format.js";
import { showOverview } from "./overview.js";
import { offerModels } from "./playground.js";
import { showReference } from "./reference.js";
import { explain, get, key } from "./server.js";

const PAGES = ["overview", "playground", "api"];
const FIRST_PAGE = location.pathname.endsWith("/docs") ? "api" : "overview";
const REFRESH_MS = 5000;
let access = null; // What the key opens, once the server has said.
let latest = null;
let round = 0;
let timer;

function showPage() {
  const page = PAGES.find((name) => location.hash === `#${name}`) ?? FIRST_PAGE;
  const open = page === "api" || access?.api || (access?.admin && page === "overview");
  for (const name of PAGES) {
    $(`#${name}`).hidden = !(name === page && open && (latest || page === "api"));
    $(`nav [href="#${name}"]`).ariaCurrent = name === page ? "page" : null;
  }
  if (page === "api") showReference();
  $("#unlock").hidden = open || access === null;
  $("#wrong-key").hidden = !key.get() || access?.admin;
  $("#forget").hidden = !(open && key.get());
}

function showHealth(text, tone, problem) {
  say($("#health"), text);
  $("#health").className = `badge ${tone}`;
  say($("#problem"), problem);
}

function showSummary(summary) {
  const down = summary.replicas.filter((replica) => !replica.up).length;
  if (summary.problem) showHealth("Not ready", "bad", summary.problem);
  else if (down) showHealth(`${down} of ${summary.replicas.length} replicas down`, "warn");
  else showHealth("Ready", "good");
  showOverview(summary);
  offerModels(summary);
}

async function refresh() {
  clearTimeout(timer);
  const thisRound = ++round;
  const span = $("#span :checked").value;
  try {
    const opens = await get("console/access");
    const summary = opens.api || opens.admin ? await get(`console/summary?span=${span}`) : null;
    if (thisRound !== round) return;
    [access, latest] = [opens, summary];
    $("#overview").classList.remove("stale");
    showPage();
    if (summary) showSummary(summary);
    else showHealth();
  } catch (error) {
    if (thisRound !== round) return;
    const since = latest ? ` These figures are from ${clock(latest.times.at(-1), { seconds: true })}.` : "";
    showHealth("No connection", "bad", `${explain(error)}${since} Trying again.`);
    $("#overview").classList.add("stale");
  }
  if (!document.hidden) timer = setTimeout(refresh, REFRESH_MS);
}

$("#unlock").onsubmit = (event) => {
  event.preventDefault();
  // A header can't carry other characters, and no key holds any.
  key.set($("#key").value.trim().replace(/[^ -~]/g, "?"));
  $("#key").value = "";
  refresh();
};
$("#forget").onclick = () => {
  key.forget();
  location.reload();
};
$("#span").onchange = refresh;
document.onvisibilitychange = () => document.hidden || refresh();
matchMedia("(prefers-color-scheme: dark)").onchange = () => latest && showOverview(latest);
window.onhashchange = showPage;
refresh();
