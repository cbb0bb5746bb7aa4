// The inside of a file: its bytes to scale, its index, and one block's cells.

import { ask } from "../api.js";
import { byId, el, grid } from "../dom.js";
import { bytes, counted, number, times } from "../format.js";
import { keepingFocus, rove } from "../keyboard.js";
import { go, here, pick } from "../route.js";

const [dialog, body] = [byId("file"), byId("file-body")];

let latest = 0; // answers to earlier requests are dropped

const show = (part, block) => go({ ...here(), part: String(part), block: String(block) }, { replace: true, asked: false });

/** The place names the file, and either an index part and a block, or a row to look for. */
export async function showFile(place) {
  const mine = ++latest;
  if (!place.file) return dialog.close();
  const content = await ask(`files/${encodeURIComponent(place.file)}`, pick(place, ["table", "row", "part", "block"])).then(
    (file) => (file.values ? mobFile(file) : storeFile(file)),
    (error) => [el("p.error", error.message)],
  );
  if (mine !== latest) return;
  const scrolled = dialog.open ? body.querySelector(".index")?.scrollTop : 0;
  byId("file-name").textContent = place.file;
  keepingFocus(body, () => body.replaceChildren(...content));
  for (const blocks of body.querySelectorAll(".layout, .index")) rove(blocks, "button", blocks.querySelector("button.chosen"));
  if (!dialog.open) dialog.showModal();
  body.querySelector(".index")?.scrollTo(0, scrolled);
  body.querySelector("tr.chosen")?.scrollIntoView({ block: "nearest" });
}

byId("file-close").onclick = () => dialog.close();
dialog.addEventListener("close", () => {
  const { file, part, block, ...place } = here();
  if (file && !dialog.open) go(place, { asked: false });
  if (document.activeElement === document.body && place.view === "engine") byId("regions").focus(); // its file has gone
});

function storeFile(file) {
  const facts = [
    `Family ${file.family}`,
    bytes(file.size),
    counted(file.rows, "row"),
    counted(file.markers, "delete marker"),
    `compression ${times(file.rawSize / file.size)}`,
    file.bloomBits ? `Bloom filter of ${number(file.bloomBits)} bits${file.parts > 1 ? " in this part" : ""}` : "no Bloom filter",
  ];
  return [
    el("p", facts.join(" · ")),
    layout(file),
    el(
      "div.columns",
      el("section", el("h3", "Index", file.parts > 1 && partChooser(file)), index(file)),
      el("section", el("h3", `Cells of block ${file.block}`), cells(file)),
    ),
  ];
}

function layout(file) {
  const piece = (description, label, size) => {
    const node = el(description, el("b", label), el("small", bytes(size)));
    node.style.setProperty("--size", size);
    node.title = `${label}, ${bytes(size)}`;
    return node;
  };
  const blocks = file.blocks.flatMap((block, at) => {
    const node = piece(at === file.block ? "button.chosen" : "button", `block ${at}`, block.size);
    node.onclick = () => show(file.part, at);
    node.dataset.focus = `layout ${at}`;
    return block.segmentsSize ? [piece("span.wide", "wide rows", block.segmentsSize), node] : [node];
  });
  return el(
    blocks.length > 16 ? "div.layout.dense" : "div.layout",
    piece("span", "header", file.headerSize),
    file.part > 0 && el("i", "…"),
    ...blocks,
    piece("span.part", "index, Bloom", file.partSize),
    file.part < file.parts - 1 && el("i", "…"),
    piece("span", "summary", file.summarySize),
    piece("span", "footer", file.footerSize),
  );
}

function partChooser(file) {
  const input = Object.assign(el("input"), { type: "number", min: 0, max: file.parts - 1, value: file.part });
  input.dataset.focus = "part";
  input.onchange = () => input.value && input.reportValidity() && show(input.value, 0);
  return el("label", "part ", input, ` of 0 to ${number(file.parts - 1)}`);
}

function index(file) {
  const choice = (at) => {
    const node = el(at === file.block ? "button.chosen" : "button", String(at));
    node.dataset.focus = `index ${at}`;
    return node;
  };
  const table = grid(
    ["block", "last row", "offset", "cached"],
    file.blocks.map((block, at) => [choice(at), block.last, number(block.offset), block.cached ? "yes" : ""]),
  );
  [...table.tBodies[0].rows].forEach((row, at) => {
    row.classList.toggle("chosen", at === file.block);
    row.onclick = () => show(file.part, at);
  });
  return el("div.index", table);
}

function cells(file) {
  const content = ({ type, value, mob }) => {
    if (mob) return el("span.reference", `→ MOB #${mob.number}, ${bytes(mob.size)} at ${number(mob.offset)}`);
    return type === "Put" ? value : el("span.marker", `${type} marker`);
  };
  const rows = file.cells.map((cell) => [cell.row, cell.column || "(family)", cell.timestamp, content(cell)]);
  return listing(["row", "column", "timestamp", "value"], rows, file.more);
}

function mobFile(file) {
  const facts = el("p", `Family ${file.family} · ${bytes(file.size)} · values in the order of their puts`);
  if (file.cold) return [facts, el("p", "It is in cold storage, at ", el("code", file.cold))];
  const rows = file.values.map(({ offset, size, state, cell, starts_with: start }) => [
    number(offset),
    bytes(size),
    el(`span.${state ?? "unknown"}`, state ?? "not known"),
    cell ? `${cell.row} ${cell.column}` : "",
    start,
  ]);
  const hidden = file.values.some(({ state }) => state === "hidden");
  const key = hidden ? [el("p.aside", "A hidden value is deleted or replaced, and counts as live until a flush or compaction drops its cell.")] : [];
  const problems = file.problem ? [el("p.error", file.problem)] : [];
  return [facts, ...problems, ...key, listing(["offset", "size", "state", "cell", "starts with"], rows, file.more)];
}

const listing = (headings, rows, more) =>
  Object.assign(el("div.cells", grid(headings, rows), more && el("p.aside", "lsmkv dump shows the rest.")), { tabIndex: 0 });
