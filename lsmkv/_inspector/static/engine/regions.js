// The regions along the key range, each store with its MemStore above its files, newest first.

import { byId, el, fill, mirror } from "../dom.js";
import { bytes, counted, most, percent, short, sum } from "../format.js";
import { keepingFocus, rove } from "../keyboard.js";

const MAX_LABELLED = 90; // with more files than this, each is a bare bar
const MAX_WIDE = 16; // and with more regions
const MAX_ABREAST = 7;
const SMALLEST_SCALE = 8000; // so that the first small file does not look full

export function drawRegions(table) {
  const regions = table?.regions ?? [];
  const files = regions.flatMap((region) => region.stores.flatMap((store) => store.files));
  const dense = files.length > MAX_LABELLED || regions.length > MAX_WIDE;
  const scale = most(files.map((file) => file.size), dense ? 1 : SMALLEST_SCALE);
  const busiest = most(regions.map((region) => region.recent), 0.01);

  byId("map-size").textContent = `${counted(regions.length, "region")}, ${counted(table?.stats.store_files ?? 0, "store file")}`;
  byId("map-scale").textContent = `file, up to ${bytes(scale)}`;
  const map = byId("regions");
  map.classList.toggle("dense", dense);
  const lanes = (regions[0]?.stores ?? []).map((_, at) => most(regions.map((r) => r.stores[at].files.length), 0));
  const bands = Math.max(Math.ceil(regions.length / MAX_ABREAST), 1);
  map.style.setProperty("--bands", bands);
  map.style.setProperty("--columns", Math.ceil(regions.length / bands));
  map.style.setProperty("--lanes", lanes.length);
  map.style.setProperty("--bars", Math.max(lanes.length + sum(lanes), 1));
  const update = (node, region) => {
    drawRange(node.firstChild, region, busiest, regions.length > 1);
    node.classList.toggle("hot", region.hot);
    mirror(node.lastChild, region.stores, (store) => store.family, newStore, (child, store) =>
      drawStore(child, store, table.flushSize, scale),
    );
  };
  keepingFocus(map, () => mirror(map, regions, (region) => region.id, newRegion, update));
  rove(map, ".file");
}

function newRegion() {
  const start = el("code.start", el("span.shared"), el("span.own"));
  return el("div.region", el("div.range", start, el("small.load")), el("div.stores"));
}

function drawRange(node, { start, stop, heading, size, reads, writes, recent, hot }, busiest, hasRivals) {
  const load = hot ? `hot spot: ${percent(recent)} of load` : `${percent(recent)} of recent load`;
  fill(node, { ".shared": heading[0], ".own": start ? heading[1] : "(start)", ".load": hasRivals && recent !== null ? load : bytes(size) });
  node.title = `[${start}, ${stop}): ${bytes(size)}. ${counted(writes, "write")} and ${counted(reads, "read")} since the region was made.`;
  node.style.setProperty("--share", hasRivals ? recent / busiest : 0);
}

function newStore(store) {
  const memstore = el("div.memstore", el("b", "MemStore"), el("span.amount"), el("em"), el("code.keys"));
  return el("div.store", el("div.family", store.family), memstore, el("div.files"));
}

function drawStore(node, store, flushSize, scale) {
  const [, memstore, files] = node.children;
  const share = Math.min(store.fill / flushSize, 1);
  memstore.style.setProperty("--share", share);
  memstore.title = `MemStore: ${bytes(store.fill)} of the ${bytes(flushSize)} at which it is flushed`;
  const puts = store.rows - store.markers;
  const held = [puts && counted(puts, "row"), store.markers && counted(store.markers, "marker")];
  fill(memstore, { ".amount": held.filter(Boolean).join(", ") || "empty" });
  memstore.classList.toggle("crowded", held.every(Boolean));
  mirror(memstore.lastChild, store.latest, ({ row }) => row, ({ row }) => el("span", row), (key, { marker }) => {
    key.classList.toggle("marker", marker);
    key.title = marker ? "a delete marker" : "";
  });

  // After a merge, one store may hold both halves of a file.
  mirror(files, store.files, (file) => `${file.name} ${file.low}`, newFile, (child, file) => {
    const look = `${file.size} ${file.high} ${scale}`;
    if (child.dataset.look === look) return; // as most of a thousand files do
    child.dataset.look = look;
    child.style.setProperty("--share", file.size / scale);
    child.classList.toggle("shared", file.shared);
    const high = file.highIncluded ? file.high : `before ${file.high}`;
    const markers = file.markers ? `${counted(file.markers, "marker")} ` : "";
    fill(child, { ".amount": bytes(file.size), ".marker": markers, ".span": `${file.low} – ${high}` });
    child.title = [
      `${file.name}: ${bytes(file.size)}, rows ${file.low} to ${high}`,
      file.markers ? counted(file.markers, "delete marker") : "",
      file.shared ? "Since a split, this region has only part of the file." : "",
    ].filter(Boolean).join("\n");
  });
}

function newFile(file) {
  const node = el("button.file", el("b", short(file.name)), el("span.amount"), el("em"), el("code.keys", el("span.marker"), el("span.span")));
  node.dataset.file = file.name;
  return node;
}
