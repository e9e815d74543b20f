// This file draws each stage between its sources and its sinks, with the rates on the arrows.

import { html } from "./dom.js";
import { count, plural, rate } from "./format.js";
import { linkTo } from "./place.js";

/** @type {(name: string, caption?: string | false, kind?: string) => Element} */
const topic = (name, caption, kind = "") => html("li", { class: `topic ${kind}` }, name, caption && html("small", {}, caption));

/** @type {(perSecond: number | undefined, label: string) => Element} */
const arrow = (perSecond, label) =>
  html("div", { class: perSecond ? "arrow flowing" : "arrow" }, html("b", {}, rate(perSecond)), html("i"), html("small", {}, label));

/**
 * @param {import("./api.js").Stage} stage
 * @param {import("./api.js").Stage[]} all
 * @param {import("./history.js").Point | undefined} point
 * @param {boolean} chosen
 */
export function stageFlow(stage, all, point, chosen) {
  /** @type {(word: string, stages: {name: string}[]) => string | false} */
  const naming = (word, stages) => stages.length > 0 && `${word} ${stages.map((s) => s.name).join(", ")}`;
  const sources = stage.sources.map((name) => topic(name, naming("from", all.filter((s) => s.sinks.includes(name)))));
  const sinks = stage.sinks.map((name) => topic(name, naming("to", all.filter((s) => s.sources.includes(name)))));
  const { tasks, instances } = stage.status;
  return html("div", { class: "flow" },
    html("ul", { class: "sources" }, ...sources),
    arrow(point?.read, `lag ${count(point?.lag)}`),
    html("a", { class: "stage", href: linkTo(stage.name), "aria-current": String(chosen) },
      html("strong", {}, stage.name),
      html("span", { class: "steps" }, ...[stage.order, ...stage.steps].map((step) => html("span", {}, step))),
      html("small", {}, `${plural(tasks?.length ?? 0, "task")} on ${plural(instances?.length ?? 0, "instance")}`),
    ),
    arrow(point?.released, "released"),
    html("ul", { class: "sinks" }, ...sinks, topic(stage.dead_letters, `dead letters, ${rate(point?.letters)}`, "dead")),
  );
}
