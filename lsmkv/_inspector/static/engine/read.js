// A real get or scan: its path lights up on the map, and a panel tells it in order.

import { byId, el, grid, setLink } from "../dom.js";
import { bytes, counted, number, short } from "../format.js";
import { READ, pick } from "../route.js";
import { Task } from "../task.js";
import { isAboutRead, showNote } from "./note.js";

const MAX_STEPS = 30;
const MAX_SKIPS = 6;
const SKIPS = { "Bloom filter": "Bloom: no", "key range": "range: no", "time range": "time: no" };
const CONDITIONS = { row: "from", stop: "up to", prefix: "with prefix", after: "after", before: "before", columns: "of columns", filter: "with filter" };

let lit = null; // the read whose path is on the map

const task = new Task(byId("read"), "get", draw, () => {
  light(null);
  if (isAboutRead()) showNote({ kind: "read", title: task.route === "get" ? "Get" : "Scan", why: "" });
});

export async function showRead(place, asked) {
  const query = { ...pick(place, READ), answer: false };
  const route = place.read === "scan" ? "scan" : "get";
  if (!asked && route === task.route && task.has(query)) return;
  task.route = route;
  byId("read").hidden = false;
  byId("read-data").textContent = route === "get" ? "Open the row" : "Show the rows";
  setLink(byId("read-data"), route === "get" ? { view: "row", ...pick(place, ["table", "row"]) } : { view: "rows", ...pick(place, READ) });
  showNote({ kind: "read", title: "", why: "" });
  if (await task.run(query)) document.querySelector(".region[data-read]")?.scrollIntoView({ block: "nearest" });
}

export function endRead() {
  task.clear();
  byId("read").hidden = true;
}

/** In a real table a scan may read everything, so it runs again only when it is asked to. */
export function followRead(state) {
  if (state.mode === "folder" && task.route === "scan") task.follow(state);
  else if (task.isOutdated(state)) task.run(task.query, true);
}

/** The map has been drawn anew. */
export const relight = () => lit && light(lit);

function draw(read, query) {
  light(read);
  if (isAboutRead()) showNote({ kind: "read", title: read.row === null ? "Scan" : `Get ${read.row}`, why: summary(read) });
  return story(read, query);
}

function summary(read) {
  const files = read.regions.flatMap((region) => region.stores.flatMap((store) => (store.consulted ? store.files : [])));
  const used = files.filter((file) => file.blocks_read || file.cache_hits).length;
  const where = `${read.regions.length} of ${counted(read.region_count, "region")}`;
  const opened = files.length ? `, and looked inside ${used} of ${counted(files.length, "file")} there` : "";
  const nothing = read.hidden.length ? " All that it found is hidden." : " It found nothing.";
  return `It went to ${where}${opened}.${read.cells ? "" : read.rejected ? " The filter passed no row." : nothing}`;
}

/** A get that comes upon only a delete marker has not found data. */
function findings(read, source, rows) {
  const { values = 0, markers = 0 } = read.holdings?.[source] ?? {};
  if (markers && values && read.cells) return ["found", "found", "data and a marker"];
  if (markers) return ["marker", "marker", values ? "a marker and hidden data" : "a delete marker"];
  if (read.holdings && !read.cells && read.hidden.length) return ["missed", "hidden", "data that is hidden"];
  return ["found", "found", counted(rows, "row")];
}

function fileVerdict(read, file) {
  if (file.skipped) return ["skipped", SKIPS[file.skipped] ?? file.skipped, `skipped by ${file.skipped}`];
  if (!file.blocks_read && !file.cache_hits) return ["skipped", "not needed", "not needed"];
  const cost = [
    file.blocks_read && `${counted(file.blocks_read, "block")} from disk`,
    file.cache_hits && `${counted(file.cache_hits, "block")} from cache`,
  ].filter(Boolean).join(", ");
  if (file.rows) {
    const [state, word, what] = findings(read, file.name, file.rows);
    return [state, word, `${what}, ${cost}`];
  }
  return ["missed", "no row", `${file.bloom_false_positives ? "Bloom false positive" : "no row"}, ${cost}`];
}

const memstoreVerdict = (read, store) =>
  store.memstore_rows ? findings(read, store.family, store.memstore_rows) : ["missed", "no row", "no row"];

function light(read) {
  lit = read;
  const map = byId("regions");
  map.classList.toggle("reading", read !== null);
  for (const node of map.querySelectorAll("[data-read]")) delete node.dataset.read;
  const child = (parent, key) => [...(parent?.children ?? [])].find((node) => node.dataset.key === key);
  const mark = (node, [state, word]) => {
    if (!node) return; // the map is a moment older or newer than the read
    node.dataset.read = state;
    node.querySelector("em").textContent = word;
  };
  for (const region of read?.regions ?? []) {
    const regionNode = child(map, region.id);
    if (regionNode) regionNode.dataset.read = "consulted";
    for (const store of region.stores.filter((each) => each.consulted)) {
      const [, memstore, files] = child(regionNode?.lastChild, store.family)?.children ?? [];
      mark(memstore, memstoreVerdict(read, store));
      store.files.forEach((file, at) => {
        if (files?.children[at]?.dataset.file === file.name) mark(files.children[at], fileVerdict(read, file));
      });
    }
  }
}

function story(read, query) {
  const isGet = read.row !== null;
  const stores = read.regions.flatMap((region) => region.stores.filter((store) => store.consulted));
  if (read.index_store) stores.unshift({ ...read.index_store, family: "index" });
  const steps = stores.flatMap((store) => stepsOf(read, store));
  const mobs = read.mob_reads + read.mob_cache_hits;
  const hidden = Object.entries(read.hidden_counts).map(([cause, n]) => `${number(n)} by ${cause}`);
  const answer = read.answer.map(({ column, value, size }) => [column, value.endsWith("…") ? `${bytes(size)}: ${value}` : value]);
  const conditions = Object.entries(CONDITIONS).filter(([box]) => query[box] && !(isGet && box === "row"));
  return [
    el(
      "p",
      el("b", isGet ? "Get " : "Scan", isGet && el("code", read.row)),
      ...conditions.flatMap(([box, words]) => [` ${words} `, el("code", query[box].slice(0, 200))]),
      `: ${isGet ? "" : `${counted(read.rows, "row")}${read.rows === read.limit ? " (the limit)" : ""}, `}`,
      counted(read.cells, "cell"),
    ),
    read.index_reason && el("p", `${read.index ? `Index ${read.index}` : "No index"}: ${read.index_reason}`),
    read.rejected && el("p", `The filter rejected ${counted(read.rejected, "row")}.`),
    el("ol.steps", ...steps.slice(0, MAX_STEPS)),
    steps.length > MAX_STEPS && el("p.aside", `and ${number(steps.length - MAX_STEPS)} more`),
    mobs && el("p.aside", `${counted(mobs, "MOB value")}, ${number(read.mob_reads)} from disk`),
    hidden.length && el("p.aside", `Cells hidden: ${hidden.join(", ")}`),
    answer.length && grid(["column", "value"], answer),
    isGet && read.cells > answer.length && el("p.aside", `and ${counted(read.cells - answer.length, "more cell")}`),
  ];
}

function stepsOf(read, store) {
  const step = (name, [state, , sentence]) => {
    const node = el("li", el("code", store.family), el("b", name), el("span", sentence));
    node.dataset.read = state;
    return node;
  };
  // In a large store, files that were passed over for one reason share a line.
  const isBrief = (file) => store.files.length > MAX_SKIPS && file.skipped;
  const groups = Map.groupBy(store.files, (file) => isBrief(file) || file);
  const name = (files) => (files.length > 1 ? counted(files.length, "file") : short(files[0].name));
  return [
    ...(store.memstore_size ? [step("MemStore", memstoreVerdict(read, store))] : []),
    ...[...groups.values()].map((files) => step(name(files), fileVerdict(read, files[0]))),
  ];
}
