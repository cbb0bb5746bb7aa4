// The three amplifications, with a point for each change, and the other rates.

import { byId, el, svg } from "../dom.js";
import { bytes, counted, most, number, percent, times } from "../format.js";

const CHARTS = {
  write: "Bytes written to store and MOB files, for each byte put",
  read: "Store files in a store: how many a read may have to consult",
  space: "Bytes on disk, for each byte that is likely to be live",
};

export function drawCharts({ table, history, stalls }) {
  const stats = table?.stats;
  const allDead = stats && !stats.live_size && stats.store_file_size + stats.mob_size > 0;
  const now = (kind) => (kind === "space" && allDead ? Infinity : stats[`${kind}_amplification`]);
  const chartOf = (kind) => chart(kind, now(kind), history.map((point) => point[kind]));
  byId("charts").replaceChildren(...(stats ? Object.keys(CHARTS).map(chartOf) : []));
  byId("rates").replaceChildren(
    ...(stats ? rates(stats, stalls) : []).map(([name, value]) => el("div", el("dt", name), el("dd", value))),
  );
}

function rates(stats, stalls) {
  const indexes = Object.entries(stats.indexes).map(([name, index]) => [
    `index ${name} on ${index.columns.join(", ")}`,
    index.ready ? `${counted(index.entries, "key")}, ${bytes(index.store_file_size)}` : "being built",
  ]);
  return [
    ["cache hits", percent(stats.cache_hit_rate)],
    ["Bloom false positives", percent(stats.bloom_false_positive_rate)],
    ["compression", times(stats.compression_ratio)],
    ["MOB garbage", bytes(stats.mob_garbage)],
    ...(stats.cold_files ? [["cold", bytes(stats.cold_size)]] : []),
    ["stalls", number(stalls)],
    ...indexes,
  ];
}

function chart(kind, now, past) {
  const values = [...past, now].filter((value) => value !== null);
  if (values.length === 1) values.push(values[0]);
  const top = Math.ceil(most(values.filter(Number.isFinite), 2));
  const y = (value) => 100 - (100 * Math.min(value, top)) / top;
  const points = values.map((value, at) => `${(100 * at) / (values.length - 1)},${y(value)}`).join(" ");
  const plot = svg(
    "svg",
    { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": true },
    svg("polygon", { points: `0,100 ${points} 100,100` }),
    svg("line", { x1: 0, x2: 100, y1: y(1), y2: y(1) }),
    svg("polyline", { points }),
  );
  const node = el(`figure.${kind}`, el("figcaption", kind, el("b", times(now))), plot, el("small", `0 to ${top}×`));
  node.title = `${CHARTS[kind]}. The dotted line is 1×.`;
  return node;
}
