// This file polls the server, and puts the parts of the page together.

import { getKeys, getOverview, getKey, Locked, setToken, swapTokenForPass } from "./api.js";
import { drawChart } from "./chart.js";
import { byId, field, html, note, show } from "./dom.js";
import { History } from "./history.js";
import { keyTable, keyDetails } from "./keys.js";
import { linkTo, place, takeToken } from "./place.js";
import { figures, health, taskTable, trouble } from "./tasks.js";
import { stageFlow } from "./topology.js";

/** @type {Map<string, History>} */
const histories = new Map();
/** @type {import("./api.js").Stage[]} */
let stages = [];

/** @returns {import("./api.js").Stage | undefined} */
const chosenStage = () => stages.find((stage) => stage.name === place().stage) ?? stages[0];

/** @param {unknown} error */
const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** @type {(health: [text: string, tone: string], problem?: string) => void} */
function showHealth([text, tone], problem = "") {
  show(byId("health"), new Text(text));
  byId("health").className = `badge ${tone}`;
  show(byId("problem"), new Text(problem));
  byId("problem").hidden = !problem;
}

function drawStage() {
  const stage = chosenStage();
  if (!stage) return;
  const points = histories.get(stage.name)?.points ?? [];
  show(byId("topology"), ...stages.map((s) => stageFlow(s, stages, histories.get(s.name)?.last, s === stage)));
  show(byId("figures"), ...(stage.status.problem ? [] : figures(stage.status.tasks ?? [])));
  drawChart(byId("throughput"), points, ["read", "released"]);
  drawChart(byId("backlog"), points, ["lag", "held"]);
  show(byId("tasks"), taskTable(stage.status));
}

async function refreshOverview() {
  let overview;
  try {
    overview = await getOverview();
  } catch (error) {
    showHealth(["no answer", "stopped"], `This instance does not answer, so the figures below are out of date: ${messageOf(error)}`);
    return;
  }
  ({ stages } = overview);
  for (const { name, status } of stages) {
    const history = histories.get(name) ?? new History();
    history.add(status);
    histories.set(name, history);
  }
  document.title = `${overview.name} · eosproc`;
  show(byId("name"), new Text(overview.name));
  showHealth(health(stages), stages.flatMap(trouble).join("\n"));
  drawStage();
}

/**
 * Makes a refresher for a part of the page that may need the token. Only its latest answer is shown.
 * @param {string} id
 * @param {(stage: import("./api.js").Stage) => Promise<Element[]>} build
 */
function guarded(id, build) {
  let latest = 0;
  return async () => {
    const stage = chosenStage();
    if (!stage) return;
    const request = ++latest;
    let locked = false;
    const content = await build(stage).catch((error) => {
      locked = error instanceof Locked;
      if (locked && id === "details") return [note("Enter the token to see a key's records.")];
      if (locked) show(byId("why-locked"), new Text(messageOf(error)));
      return locked ? [] : [html("p", { class: "problem" }, messageOf(error))];
    });
    if (request !== latest) return;
    if (id === "keys") byId("unlock").hidden = !locked;
    show(byId(id), ...content);
  };
}

const refreshKeys = guarded("keys", async (stage) => keyTable(await getKeys(stage.name, field("reason").value), stage));

const refreshDetails = guarded("details", async (stage) => {
  const { key } = place();
  return key === null ? [note("Choose a key to see what it waits for, and the commands that move it on.")] : keyDetails(await getKey(stage.name, key));
});

/** @type {(millis: number, refresh: () => Promise<unknown>) => Promise<never>} */
async function poll(millis, refresh) {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, millis));
    if (!document.hidden) await refresh();
  }
}

/** @type {(id: string, handle: () => void) => void} */
function onSubmit(id, handle) {
  byId(id).addEventListener("submit", (event) => {
    event.preventDefault();
    handle();
  });
}

function useLinkedToken() {
  const token = takeToken();
  if (token !== null) setToken(token);
}

const refreshBoth = () => Promise.all([refreshKeys(), refreshDetails()]);

onSubmit("find", () => (location.hash = linkTo(chosenStage()?.name ?? "", field("wanted").value)));
onSubmit("unlock", async () => {
  setToken(field("token").value);
  field("token").value = "";
  await swapTokenForPass(chosenStage()?.name ?? "").catch(() => {}); // The refresh shows what is wrong.
  refreshBoth();
});
byId("reason").addEventListener("change", refreshKeys);
addEventListener("resize", drawStage);
addEventListener("hashchange", async () => {
  useLinkedToken();
  drawStage();
  await refreshBoth();
  if (place().key !== null) byId("key").scrollIntoView({ block: "nearest" });
});

useLinkedToken();
await refreshOverview();
refreshBoth();
poll(1000, refreshOverview);
poll(3000, refreshKeys);
poll(10_000, refreshDetails); // This is polled least often, because it reads the journal.
