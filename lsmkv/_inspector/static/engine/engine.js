// The engine view: wires its controls to the server, and each frame to the modules that draw.

import { byId, setOptions } from "../dom.js";
import { READ, go, here, linkTo, pick } from "../route.js";
import { drawCharts } from "./charts.js";
import { showFile } from "./file.js";
import { drawLog } from "./log.js";
import { drawMobs } from "./mobs.js";
import { isAboutRead, showNote } from "./note.js";
import { Player } from "./player.js";
import { endRead, followRead, relight, showRead } from "./read.js";
import { drawRegions } from "./regions.js";
import { Replay } from "./replay.js";
import { drawTimeline } from "./timeline.js";

const TYPING = 150; // ms
const WELCOME = {
  playground: ["A real database with tiny thresholds.", "Put a row or run a workload, then type a key or click a file."],
  empty: ["The database has no tables.", "They will appear here when its writer creates them."],
  folder: ["Watching, read-only.", "Type a row key to see the path of its read, or click a file."],
};

let shown = null; // the frame on the screen
let boxed = null; // the read that the boxes describe, as a link
let typing;
let played = () => {};

const valueOf = (id) => byId(id).value;

function welcome() {
  const [title, why] = WELCOME[shown.table ? shown.mode : "empty"];
  showNote({ kind: "summary", title, why });
}

function draw(frame) {
  const first = shown === null || shown.table?.name !== frame.table?.name;
  shown = frame;
  byId("engine").dataset.moment = frame.note?.kind ?? "";
  setOptions(byId("table"), frame.tables.map((name) => [name, name]));
  setOptions(byId("workload"), Object.entries(frame.workloads ?? {}));
  byId("table").value = frame.table?.name ?? "";
  if (!frame.note) { // a frame on the way may be from before the click took effect
    byId("syncs").checked = frame.syncs;
    byId("compacts").checked = frame.table?.compacts;
  }
  byId("filter").placeholder = `such as col("${frame.table?.regions[0].stores[0].family}:kind") == "xray"`;

  if (frame.note) showNote(frame.note);
  else if (first && !here().read) welcome();
  drawLog(frame.log, frame.replayed);
  drawRegions(frame.table);
  drawMobs(frame.table);
  drawCharts(frame);
  drawTimeline(frame.timeline);
  relight();
}

const replay = new Replay(draw);
const player = new Player(draw, replay, (latest) => {
  played(latest);
  document.body.ariaBusy = player.busy;
  byId("run").textContent = player.running ? "Pause" : "Run";
  if (latest && !player.busy) followRead({ ...latest, asked: performance.now() });
});

export const isPlaying = () => player.busy;

/** `listener` hears of each action as it begins, and of the state after it. */
export const onPlayed = (listener) => (played = listener);

export const engineView = {
  show(place, asked, state) {
    if (place.read && boxed !== (boxed = linkTo(pick(place, READ)))) {
      for (const id of ["row", "stop", "filter"]) byId(id).value = place[id] ?? "";
    }
    this.follow(state);
    const table = place.table ?? shown.table?.name;
    if (place.read && table) {
      replay.end();
      showRead({ ...place, table }, asked);
    } else {
      endRead();
      if (isAboutRead()) welcome();
    }
    showFile({ ...place, table });
  },
  follow(state) {
    if (player.busy) return;
    if (state.version !== shown?.version || state.table?.name !== shown.table?.name) {
      replay.end();
      draw(state);
    }
    const { table } = here();
    if (table && !state.tables.includes(table)) go({ view: "engine" }, { replace: true }); // it was dropped
    else followRead(state);
  },
  leave() {
    stopTyping();
    player.stop();
    replay.end();
    endRead();
    showFile({});
  },
};

// Reads

const base = () => ({ view: "engine", table: shown.table?.name });

function stopTyping() {
  clearTimeout(typing);
  typing = null;
}

function closeRead() {
  stopTyping();
  if (here().read) go(base());
}

/** One that was asked for, and not only typed, also counts toward the playground's figures. */
function read(kind, asked = true) {
  stopTyping();
  if (!shown.table || (kind === "get" && !valueOf("row"))) return closeRead();
  const [row, stop, filter] = ["row", "stop", "filter"].map(valueOf);
  const place = { ...base(), read: kind, row, stop: kind === "scan" && stop, filter: shown.mode === "folder" && filter };
  boxed = linkTo(pick(place, READ));
  go(place, { replace: !asked && here().read === "get" });
  if (asked && kind === "get" && shown.mode === "playground") player.perform("get", { row });
}

// A listener, because an `onkeydown` handler that returns false cancels the key.
function onEnter(id, action) {
  byId(id).addEventListener("keydown", ({ key }) => key === "Enter" && action());
}

byId("row").oninput = () => {
  stopTyping();
  typing = setTimeout(read, TYPING, "get", false);
};
onEnter("row", () => read("get"));
for (const id of ["stop", "filter"]) onEnter(id, () => read("scan"));
byId("get").onclick = () => (valueOf("row") ? read("get") : byId("row").focus());
byId("scan").onclick = () => read("scan");
byId("read-close").onclick = () => {
  closeRead();
  byId("row").focus();
};
byId("table").onchange = () => go({ view: "engine", table: valueOf("table") });

document.querySelector("main").addEventListener("click", ({ target }) => {
  const file = target.closest("[data-file]")?.dataset.file;
  if (file) go({ ...here(), ...base(), file }, { asked: false });
});

// The playground

function perform(action) {
  const [row, column, value] = ["row", "column", "value"].map(valueOf);
  const write = { put: { row, column, value }, "delete-column": { row, column }, "delete-row": { row } }[action];
  if (!write) {
    closeRead();
    if (action === "cut" || action === "reset") player.stop();
    return player.perform(action).then(() => action === "reset" && welcome());
  }
  const missing = ["row", "column"].find((box) => write[box] === "");
  if (!missing) {
    if (typing) read("get", false); // now, or its note would replace the write's
    return player.perform(action.split("-")[0], write);
  }
  showNote({ kind: "error", title: "Not done", why: `Type a ${missing} first.` });
  return byId(missing).focus();
}

for (const button of document.querySelectorAll("[data-action]")) {
  // The second click of a double click would cut the power again, and so skip the replay.
  button.onclick = ({ detail }) => (button.id === "cut" && detail > 1) || perform(button.dataset.action);
}
for (const id of ["syncs", "compacts"]) {
  byId(id).onchange = () => player.perform(`set-${id}`, { on: byId(id).checked });
}
onEnter("value", () => perform("put"));
byId("run").onclick = () => {
  closeRead();
  if (player.running) player.stop();
  else player.start(() => valueOf("workload"));
};
