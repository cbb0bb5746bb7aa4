// What has happened, newest first. A compaction shows the store's files, and which it chose.

import { byId, el, mirror } from "../dom.js";
import { bytes } from "../format.js";

const MAX_FILES = 16;

export function drawTimeline(entries) {
  mirror(byId("timeline"), entries, (entry) => `${entry.id} ${entry.time}`, newEntry);
}

function newEntry({ kind, title, where, why, files, time }) {
  const node = el(
    "li",
    el("div.title", el("b", title), where ? el("code", where) : null),
    files?.length ? el("div.choice", ...files.slice(-MAX_FILES).map(candidate)) : null,
    why ? el("p", why) : null,
  );
  node.dataset.kind = kind;
  node.title = new Date(time).toLocaleTimeString();
  return node;
}

function candidate({ number, size, chosen }) {
  const node = el(chosen ? "span.chosen" : "span", `#${number}`);
  node.style.setProperty("--size", size);
  node.title = `#${number}, ${bytes(size)}: ${chosen ? "chosen" : "left alone"}`;
  return node;
}
