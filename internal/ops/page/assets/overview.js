// This file draws what is seen at first sight: the verdict, and the findings behind it.

import { advice } from "./command.js";
import { diagram } from "./diagram.js";
import { html } from "./dom.js";
import { age, clockTime, count, duration, plural } from "./format.js";
import { examples } from "./lists.js";
import { asOf, badge, prose } from "./parts.js";
import { linkTo } from "./place.js";

/** @typedef {import("./api.js").Overview} Overview */
/** @typedef {import("./api.js").Finding} Finding */

/**
 * Returns the overview as it may be shown once its server has gone quiet. Nothing in it is live or fine.
 * @param {Overview} last
 * @param {import("./answers.js").Answer<Overview>} answer
 * @returns {Overview}
 */
export function outOfTouch(last, { error, askedAt }) {
  const isGone = Boolean(error) || Date.now() - (askedAt ?? Date.now()) > 2000;
  const headline = isGone ? "This page's server does not answer" : "Reading the status";
  const why = `${error ?? "No answer has come."} The stages may still run on other instances: open another one's page, or run \`eosproc status\`.`;
  /** @type {Finding[]} */
  const gone = isGone ? [{ id: "gone", level: "unknown", title: headline, why, since: last.now }] : [];
  return {
    ...last, level: "unknown", headline,
    findings: [...gone, ...last.findings.map((f) => ({ ...f, old: true }))],
    stages: last.stages.map((stage) => ({ ...stage, level: "unknown", live: false })),
  };
}

const signs = { fine: "✓", warning: "!", unknown: "?", problem: "!" };

/** @type {(overview: Overview, answeredAt: number) => Element} */
export function verdict({ level, headline, findings, stages }, answeredAt) {
  const old = stages.filter((stage) => !stage.live);
  const oldest = old.flatMap((stage) => stage.read ?? []).sort((a, b) => Date.parse(a) - Date.parse(b))[0];
  const live = `Live · checked ${duration(Date.now() - answeredAt)} ago`;
  const notLive = old.length < stages.length ? `Not live: ${old.map((stage) => stage.name).join(", ")}` : "Not live";
  const titles = findings.filter((f) => f.title !== headline && !f.old);
  return html("div", { class: `verdict ${level}` },
    html("span", { class: "sign", "aria-hidden": "true" }, signs[level]),
    html("h2", { role: "status" }, headline),
    html("p", { class: "live" }, old.length === 0 ? live : notLive, oldest && " · figures ", oldest && asOf(age(oldest))),
    titles.length > 0 && html("a", { class: "summary", href: "#" },
      `${titles[0].stage}: ${titles[0].title}${titles.length > 1 ? `, and ${count(titles.length - 1)} more` : ""}`));
}

/** @param {Finding} finding */
function when({ since, seen, old }) {
  if (since) return html("time", { datetime: since }, `${old ? "" : `for ${age(since)}, `}since ${clockTime(since)}`);
  return seen && html("time", { datetime: seen }, `since ${clockTime(seen)} or earlier`);
}

/** @type {(f: Finding, overview: Overview) => Element} */
function finding(f, { stages, locked }) {
  const list = (f.keys || f.letters) && { list: f.letters ? "letters" : "keys", stage: f.stage, reason: f.keys };
  const read = stages.find((stage) => stage.name === f.stage)?.read;
  return html("li", { class: `finding ${f.old ? "old" : f.level}`, "data-key": `${f.stage} ${f.id}` },
    html("p", { class: "meta" },
      f.old ? asOf(age(read)) : badge(f.level),
      f.stage && html("a", { href: linkTo({ stage: f.stage }) }, f.stage),
      when(f)),
    html("h3", {}, f.title),
    f.why && html("p", { "data-key": "why" }, ...prose(f.why)),
    f.where && html("p", { class: "note", "data-key": "where" }, `Where: ${f.where}`),
    f.detail && html("pre", {}, f.detail),
    list && !locked && !f.old && examples(list),
    list && html("a", { class: "more", href: linkTo(list) }, f.letters ? "Show the dead letters" : "Show the keys"),
    f.next && advice(f.next));
}

/** @type {(findings: Finding[], overview: Overview) => Element} */
export const findingList = (findings, overview) =>
  html("ol", { id: "findings", "aria-label": "Findings" }, ...findings.map((f) => finding(f, overview)));

/** @param {Overview} overview */
function allChecked({ stages }) {
  const tasks = stages.reduce((n, stage) => n + stage.sum.tasks, 0);
  const checks = [
    `Every task is running: ${plural(tasks, "task")} in ${plural(stages.length, "stage")}.`,
    "Kafka and every instance answer.",
    "No service or handler is failing.",
    "No key is stuck, and no dead letter is open.",
    "No stage is far behind, and no clock is held.",
  ];
  return html("ul", { class: "card checked" }, ...checks.map((check) => html("li", {}, check)));
}

/** @param {Overview} overview */
export const overviewView = (overview) => html("div", { class: "overview", "data-key": "overview" },
  overview.level === "fine" ? allChecked(overview) : findingList(overview.findings, overview),
  diagram(overview));
