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
  for (const ids of lineages(totals.keys())) {
    // Daughters share their parent's heat, or each split would make the neighbours look hot.
    const inherited = ((last.heat.get(ids[0]) ?? 0) * fade) / ids.length;
    for (const id of ids) {
      const added = totals.get(id) - (ids.length > 1 ? 0 : (last.totals.get(id) ?? 0)); // below zero after a reset
      heat.set(id, added < 0 ? totals.get(id) : inherited + added);
    }
  }
  last = { table, totals, heat };
  return heat;
}

/** Each region of the last frame, with those that have split off it since. */
function lineages(ids) {
  const groups = [];
  for (const id of ids) {
    if (last.totals.has(id) || !groups.length) groups.push([id]);
    else groups.at(-1).push(id);
  }
  return groups;
}
