// This file draws the waiting keys, and the details of one key.

import { badge, html, note, row, table } from "./dom.js";
import { age, count } from "./format.js";
import { linkTo, place } from "./place.js";

/**
 * @param {import("./api.js").KeyList} list
 * @param {import("./api.js").Stage} stage
 */
export function keyTable({ keys, more }, stage) {
  if (keys.length === 0) return [note("No key is waiting.")];
  const chosen = place().key;
  const rows = keys.map((k) => row(
    html("a", { href: linkTo(stage.name, k.key), "aria-current": String(k.key === chosen) },
      html("code", {}, k.key || "''"),
      html("small", {}, k.why)),
    badge(k.wait),
    age(k.since, stage.status.time),
    count(k.held),
  ));
  const list = html("div", { class: "scroll" }, table(["Key", "Wait", "For", "Held records"], rows));
  return more ? [list, note(`These ${keys.length} keys have waited longest. The command "eosproc keys" lists the rest.`)] : [list];
}

/** @param {import("./api.js").Moment} moment */
function momentItem({ kind, time, title, detail, value }) {
  return html("li", { class: kind },
    html("p", {}, html("span", {}, title), time && html("time", { datetime: time, title: time }, new Date(time).toLocaleString())),
    detail && html("small", {}, detail),
    value && html("pre", {}, value),
  );
}

/** @param {import("./api.js").KeyView} view */
export function keyDetails(view) {
  return [
    html("h3", {}, html("code", {}, view.key), view.wait !== "none" && badge(view.wait)),
    note([`task ${view.task}`, ...view.state].join(" · ")),
    ...(["none", "busy", "clock"].includes(view.wait) ? [note(view.why)] : []),
    html("ol", { class: "timeline" }, ...view.timeline.map(momentItem)),
    ...view.next.map(({ command, does }) => html("div", { class: "advice" }, html("small", {}, does), html("pre", {}, command))),
  ];
}
