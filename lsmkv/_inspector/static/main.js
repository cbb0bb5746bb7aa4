// Wires the controls to the server, and each frame that it sends to the modules that draw.

import { ask } from "./api.js";
import { drawCharts } from "./charts.js";
import { byId, setOptions } from "./dom.js";
import { openFile } from "./file.js";
import { drawLog } from "./log.js";
import { drawMobs } from "./mobs.js";
import { isAboutRead, showError, showNote } from "./note.js";
import { Player } from "./player.js";
import { endRead, readKind, repeatRead, startRead } from "./read.js";
import { drawRegions } from "./regions.js";
import { drawTimeline } from "./timeline.js";

const POLL = 700; // ms
const TYPING = 150;
const WELCOME = {
  playground: ["A real database with tiny thresholds.", "Put a row or run a workload, then type a key or click a file."],
  empty: ["The database has no tables.", "They will appear here when its writer creates them."],
  folder: ["Watching, read-only.", "Type a row key to see the path of its read, or click a file."],
};

let shown = null; // the frame on the screen
let readAt = null; // the contents that the read on show was of
let requests = 0; // goes up with anything that makes a poll under way out of date

const valueOf = (id) => byId(id).value;

function welcome() {
  const [title, why] = WELCOME[shown.table ? shown.mode : "empty"];
  showNote({ kind: "summary", title, why });
}

function draw(frame) {
  const first = shown === null || shown.table?.name !== frame.table?.name;
  if (first) endRead(); // it was of another table
  shown = frame;
  document.body.dataset.mode = frame.mode;
  document.body.dataset.moment = frame.note?.kind ?? "";
  byId("where").textContent = frame.path ?? "playground";
  setOptions(byId("table"), frame.tables.map((name) => [name, name]));
  setOptions(byId("workload"), Object.entries(frame.workloads ?? {}));
  byId("table").value = frame.table?.name ?? "";
  byId("syncs").checked = frame.syncs;
  byId("compacts").checked = frame.table?.compacts;

  if (frame.note) showNote(frame.note);
  else if (first) welcome();
  drawLog(frame.log, frame.replayed);
  drawRegions(frame.table);
  drawMobs(frame.table);
  drawCharts(frame);
  drawTimeline(frame.timeline);
}

const player = new Player(draw, () => {
  requests += 1;
  document.body.ariaBusy = player.busy;
  byId("run").textContent = player.running ? "Pause" : "Run";
  if (!player.busy) followChanges();
});

async function refresh() {
  const [mine, table] = [++requests, valueOf("table")];
  const seen = shown && table === (shown.table?.name ?? "") ? shown.version : "";
  const frame = await ask("state", { table, seen });
  if (!frame || mine !== requests) return;
  draw(frame);
  await followChanges();
}

async function poll(failed = false) {
  try {
    if (!player.busy && !document.hidden) {
      await refresh();
      if (failed) welcome();
      failed = false;
    }
  } catch (error) {
    showError(error);
    failed = true;
  }
  setTimeout(poll, POLL, failed);
}

// Reads

let typing;

function followChanges() {
  if (readAt === shown.contents) return;
  readAt = shown.contents;
  // In a real table a filtered scan may read everything, so it runs only when it is asked for.
  if (shown.mode === "playground" || readKind() === "get") return repeatRead();
}

function closeRead() {
  endRead();
  if (isAboutRead()) welcome();
}

/** One that was asked for, and not only typed, also counts toward the playground's figures. */
async function read(kind, asked = true) {
  clearTimeout(typing);
  if (!shown?.table || (kind === "get" && !valueOf("row"))) return closeRead();
  const [row, stop, filter] = ["row", "stop", "filter"].map(valueOf);
  readAt = shown.contents;
  const succeeded = await startRead(kind, { table: shown.table.name, row, stop, filter });
  if (succeeded && asked && shown.mode === "playground") player.perform(kind, { row, stop });
}

// A listener, because an `onkeydown` handler that returns false cancels the key.
function onEnter(id, action) {
  byId(id).addEventListener("keydown", ({ key }) => key === "Enter" && action());
}

byId("row").oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(read, TYPING, "get", false);
};
onEnter("row", () => read("get"));
for (const id of ["stop", "filter"]) onEnter(id, () => read("scan"));
byId("get").onclick = () => (valueOf("row") ? read("get") : byId("row").focus());
byId("scan").onclick = () => read("scan");
byId("read-close").onclick = closeRead;
byId("table").onchange = () => {
  endRead();
  refresh().catch(showError);
};

// Files

document.querySelector("main").onclick = ({ target }) => {
  const name = target.closest("[data-file]")?.dataset.file;
  if (name) openFile(name, { table: shown.table.name, row: readKind() ? valueOf("row") : "" });
};
byId("file-close").onclick = () => byId("file").close();

// The playground

function perform(action) {
  clearTimeout(typing);
  const isWrite = action === "put" || action === "delete";
  if (!isWrite) closeRead();
  else if (!valueOf("row")) byId("row").focus();
  if (action === "cut" || action === "reset") player.stop();
  const form = isWrite ? { row: valueOf("row"), column: valueOf("column"), value: valueOf("value") } : {};
  player.perform(action, form).then(() => action === "reset" && welcome());
}

for (const button of document.querySelectorAll("[data-action]")) {
  button.onclick = () => perform(button.dataset.action);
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

poll();
