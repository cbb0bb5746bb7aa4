// Where the load is now. A region's counters run from its birth, so a hot region that keeps
// splitting would always look idle beside its older neighbours.

const FADE = 0.85; // at each frame that brings new load

let last = { table: null, totals: new Map(), heat: new Map() };

/** Each region's id, and its reads and writes, with older ones counting for less and less. */
export function recentLoad(table, regions) {
  if (table !== last.table) last = { table, totals: new Map(), heat: new Map() };
  const totals = new Map(regions.map(({ id, reads, writes }) => [id, reads + writes]));
  const fade = [...totals].some(([id, total]) => total > (last.totals.get(id) ?? 0)) ? FADE : 1;
  const heat = new Map();
  for (const [id, total] of totals) {
    const added = total - (last.totals.get(id) ?? 0); // below zero after a split
    heat.set(id, added < 0 ? total : (last.heat.get(id) ?? 0) * fade + added);
  }
  last = { table, totals, heat };
  return heat;
}
