// This file puts the page together. All of it is drawn again whenever an answer comes, and twice a second for the ages.

import { changes, forgetUnwanted, isOld, want } from "./answers.js";
import { get, hasToken, setToken, swapTokenForPass } from "./api.js";
import { remember } from "./chart.js";
import { byId, field, html, show } from "./dom.js";
import { compact, setClock } from "./format.js";
import { keyView } from "./key.js";
import { listView } from "./lists.js";
import { outOfTouch, overviewView, verdict } from "./overview.js";
import { backToFirstPages, prose } from "./parts.js";
import { linkTo, place, takeToken } from "./place.js";
import { stageView } from "./stage.js";

/** @typedef {import("./api.js").Overview} Overview */
/** @typedef {import("./place.js").Place} Place */

/** @type {Overview | undefined} */
let last;
/** It counts the tokens that were given, so that each gets an answer of its own at once. */
let tokens = 0;

async function askOverview() {
  /** @type {Overview} */
  const overview = await get("page/overview");
  setClock(overview.now);
  overview.stages.forEach(remember);
  return overview;
}

/** @param {Place} at */
const viewOf = (at) => (at.key !== undefined ? "key" : at.list ? (at.list === "letters" ? "letters" : "keys") : at.stage ? "stage" : "overview");

/** @type {(at: Place, overview: Overview) => import("./dom.js").Child} */
function content(at, overview) {
  const view = viewOf(at);
  if (view === "overview") return overviewView(overview);
  if (view === "stage") return stageView(at, overview);
  if (overview.locked) return false;
  return view === "key" ? keyView(at.stage ?? overview.stages[0].name, at.key ?? "", overview) : listView({ ...at, list: view }, overview);
}

/** @type {(at: Place, overview: Overview) => Element[]} */
function tabs(at, { stages }) {
  /** @type {(view: string, words: string, of?: "stuck" | "open_letters") => Element} */
  const tab = (view, words, of) => {
    const n = of && stages.every((stage) => stage.live) ? stages.reduce((sum, stage) => sum + stage.sum[of], 0) : 0;
    const href = linkTo(of ? { list: view, search: at.search } : {});
    return html("a", { href, "aria-current": view === viewOf(at) && "page" }, words, n > 0 && html("span", { class: "count" }, compact(n)));
  };
  return [tab("overview", "Overview"), tab("keys", "Stuck keys", "stuck"), tab("letters", "Dead letters", "open_letters")];
}

/** @param {string | undefined} why */
function showLock(why) {
  byId("unlock").hidden = !why;
  byId("unlock").classList.toggle("wrong", hasToken());
  show(byId("why-locked"), ...prose(why ?? ""));
}

function draw() {
  if (document.hidden) { // A tab that nobody looks at asks nothing, so its title must claim nothing.
    document.title = `${last?.name ?? ""} · eosproc`;
    return;
  }
  const answer = want(["overview", tokens], 1000, askOverview);
  last = answer.data ?? last;
  if (!last) {
    show(byId("verdict"), html("div", { class: "verdict unknown" }, html("span", { class: "sign" }, "?"), html("h2", {}, answer.error ?? "Reading the status")));
    return;
  }
  const [at, overview] = [place(), isOld(answer) ? outOfTouch(last, answer) : last];
  document.title = `${overview.headline} · ${overview.name} · eosproc`;
  document.body.className = `on-${viewOf(at)}`;
  show(byId("name"), overview.name, html("small", {}, " eosproc"));
  show(byId("views"), ...tabs(at, overview));
  show(byId("verdict"), verdict(overview, answer.at));
  if (answer.data) showLock(overview.locked);
  show(byId("view"), content(at, overview));
  forgetUnwanted();
}

let shownView = "";

/** A new view starts at the top, and takes the focus if the link that led there is gone. */
function arrive() {
  const token = takeToken();
  if (token !== null) {
    setToken(token);
    tokens++;
  }
  const at = place();
  field("wanted").value = at.search ?? "";
  backToFirstPages();
  draw();
  if (shownView && document.activeElement === document.body) byId("view").focus({ preventScroll: true });
  if (shownView !== viewOf(at)) scrollTo(0, 0);
  shownView = viewOf(at);
}

/** @type {(id: string, handle: () => void) => void} */
function onSubmit(id, handle) {
  byId(id).addEventListener("submit", (event) => {
    event.preventDefault();
    handle();
  });
}

onSubmit("search", () => (location.hash = linkTo({ list: place().list ?? "keys", search: field("wanted").value.trim() })));
onSubmit("unlock", async () => {
  setToken(field("token").value);
  field("token").value = "";
  await swapTokenForPass(last?.stages[0].name ?? "").catch(() => {}); // The next overview says what is wrong.
  tokens++;
  draw();
});
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
  event.preventDefault();
  field("wanted").select();
});
addEventListener("hashchange", arrive);
document.addEventListener("visibilitychange", draw);
changes.addEventListener("change", draw);
history.scrollRestoration = "manual";
arrive();
setInterval(draw, 500);
