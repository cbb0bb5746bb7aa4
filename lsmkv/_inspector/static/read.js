// A real get or scan: its path lights up on the map, and a panel tells it in order.

import { ask } from "./api.js";
import { byId, el, grid } from "./dom.js";
import { bytes, counted, number, short } from "./format.js";
import { isAboutRead, showNote } from "./note.js";

const MAX_STEPS = 30;
const MAX_SKIPS = 6;
const SKIPS = { "Bloom filter": "Bloom: no", "key range": "range: no", "time range": "time: no" };

let wanted = null; // the read on show
let latest = 0; // answers to earlier requests are dropped

export const readKind = () => wanted?.kind;

/** Resolves to whether the read succeeded. */
export async function startRead(kind, query) {
  wanted = { kind, query, isNew: true };
  if (!(await repeatRead())) return false;
  document.querySelector(".region[data-read]")?.scrollIntoView({ block: "nearest" });
  return true;
}

export function endRead() {
  wanted = null;
  latest += 1;
  byId("read").hidden = true;
  lightUp(null);
}

/** The files have changed, and so may the path. */
export async function repeatRead() {
  if (!wanted) return null;
  const [mine, { kind, query }] = [++latest, wanted];
  const read = await ask(kind, query).catch((error) => error);
  if (mine !== latest) return null;
  const failed = read instanceof Error;
  byId("read").hidden = false;
  byId("read-body").replaceChildren(...(failed ? [el("p.error", read.message)] : story(read)));
  lightUp(failed ? null : read);
  if (wanted.isNew || isAboutRead()) {
    const title = kind === "scan" ? "Scan" : `Get ${read.row ?? ""}`;
    showNote({ kind: "read", title, why: failed ? "It failed." : summary(read) });
  }
  wanted.isNew = false;
  return failed ? null : read;
}

function summary(read) {
  const files = read.regions.flatMap((region) => region.stores.flatMap((store) => (store.consulted ? store.files : [])));
  const used = files.filter((file) => file.blocks_read || file.cache_hits).length;
  const where = `${read.regions.length} of ${counted(read.region_count, "region")}`;
  const opened = files.length ? `, and looked inside ${used} of ${counted(files.length, "file")} there` : "";
  const nothing = read.hidden.length ? " All that it found is hidden." : " It found nothing.";
  return `It went to ${where}${opened}.${read.cells ? "" : read.rejected ? " The filter passed no row." : nothing}`;
}

function fileVerdict(file) {
  if (file.skipped) return ["skipped", SKIPS[file.skipped] ?? file.skipped, `skipped by ${file.skipped}`];
  if (!file.blocks_read && !file.cache_hits) return ["skipped", "not needed", "not needed"];
  const cost = [
    file.blocks_read && `${counted(file.blocks_read, "block")} from disk`,
    file.cache_hits && `${counted(file.cache_hits, "block")} from cache`,
  ].filter(Boolean).join(", ");
  if (file.rows) return ["found", "found", `${counted(file.rows, "row")}, ${cost}`];
  return ["missed", "no row", `${file.bloom_false_positives ? "Bloom false positive" : "no row"}, ${cost}`];
}

const memstoreVerdict = (store) =>
  store.memstore_rows ? ["found", "found", counted(store.memstore_rows, "row")] : ["missed", "no row", "no row"];

function lightUp(read) {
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
      mark(memstore, memstoreVerdict(store));
      store.files.forEach((file, at) => {
        if (files?.children[at]?.dataset.file === file.name) mark(files.children[at], fileVerdict(file));
      });
    }
  }
}

function story(read) {
  const isGet = read.row !== null;
  const stores = read.regions.flatMap((region) => region.stores.filter((store) => store.consulted));
  if (read.index_store) stores.unshift({ ...read.index_store, family: "index" });
  const steps = stores.flatMap(stepsOf);
  const mobs = read.mob_reads + read.mob_cache_hits;
  const hidden = Object.entries(read.hidden_counts).map(([cause, n]) => `${number(n)} by ${cause}`);
  const answer = read.answer.map(({ row, column, value, size }) => [
    ...(isGet ? [] : [row]),
    column,
    value.endsWith("…") ? `${bytes(size)}: ${value}` : value,
  ]);
  return [
    el(
      "p",
      el("b", isGet ? "Get " : "Scan", isGet && el("code", read.row)),
      `: ${isGet ? "" : `${counted(read.rows, "row")}${read.rows === read.limit ? " (the limit)" : ""}, `}`,
      counted(read.cells, "cell"),
    ),
    read.index_reason && el("p", `${read.index ? `Index ${read.index}` : "No index"}: ${read.index_reason}`),
    read.rejected && el("p", `The filter rejected ${counted(read.rejected, "row")}.`),
    el("ol.steps", ...steps.slice(0, MAX_STEPS)),
    steps.length > MAX_STEPS && el("p.aside", `and ${number(steps.length - MAX_STEPS)} more`),
    mobs && el("p.aside", `${counted(mobs, "MOB value")}, ${number(read.mob_reads)} from disk`),
    hidden.length && el("p.aside", `Cells hidden: ${hidden.join(", ")}`),
    answer.length && grid([...(isGet ? [] : ["row"]), "column", "value"], answer),
    read.cells > answer.length && el("p.aside", `and ${counted(read.cells - answer.length, "more cell")}`),
  ].filter(Boolean);
}

function stepsOf(store) {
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
    ...(store.memstore_size ? [step("MemStore", memstoreVerdict(store))] : []),
    ...[...groups.values()].map((files) => step(name(files), fileVerdict(files[0]))),
  ];
}
