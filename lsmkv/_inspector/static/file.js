// The inside of a file: its bytes to scale, its index, and one block's cells.

import { ask } from "./api.js";
import { byId, el, grid } from "./dom.js";
import { bytes, counted, number, times } from "./format.js";

/** `query` has the table, and either a row to look for or an index part and a block. */
export async function openFile(name, query) {
  const show = (part, block) => openFile(name, { table: query.table, part, block });
  const content = await ask(`files/${name}`, query).then(
    (file) => (file.values ? mobFile(file) : storeFile(file, show)),
    (error) => [el("p.error", error.message)],
  );
  const scrolled = byId("file").open ? byId("file-body").querySelector(".index")?.scrollTop : 0;
  byId("file-name").textContent = name;
  byId("file-body").replaceChildren(...content);
  if (!byId("file").open) byId("file").showModal();
  byId("file-body").querySelector(".index")?.scrollTo(0, scrolled);
  byId("file-body").querySelector("tr.chosen")?.scrollIntoView({ block: "nearest" });
}

function storeFile(file, show) {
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
    layout(file, show),
    el(
      "div.columns",
      el("section", el("h3", "Index", file.parts > 1 && partChooser(file, show)), index(file, show)),
      el("section", el("h3", `Cells of block ${file.block}`), cells(file)),
    ),
  ];
}

function layout(file, show) {
  const piece = (description, label, size) => {
    const node = el(description, el("b", label), el("small", bytes(size)));
    node.style.setProperty("--size", size);
    node.title = `${label}, ${bytes(size)}`;
    return node;
  };
  const blocks = file.blocks.flatMap((block, at) => {
    const node = piece(at === file.block ? "button.chosen" : "button", `block ${at}`, block.size);
    node.onclick = () => show(file.part, at);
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

function partChooser(file, show) {
  const input = Object.assign(el("input"), { type: "number", min: 0, max: file.parts - 1, value: file.part });
  input.onchange = () => input.value && input.reportValidity() && show(input.value, 0);
  return el("label", "part ", input, ` of 0 to ${number(file.parts - 1)}`);
}

function index(file, show) {
  const table = grid(
    ["block", "last row", "offset", "cached"],
    file.blocks.map((block, at) => [String(at), block.last, number(block.offset), block.cached ? "yes" : ""]),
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
  const rows = file.values.map((value) => [number(value.offset), bytes(value.size), value.starts_with]);
  const problems = file.problem ? [el("p.error", file.problem)] : [];
  return [facts, ...problems, listing(["offset", "size", "starts with"], rows, file.more)];
}

const listing = (headings, rows, more) =>
  el("div.cells", grid(headings, rows), more && el("p.aside", "lsmkv dump shows the rest."));
