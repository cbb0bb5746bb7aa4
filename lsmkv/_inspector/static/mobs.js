// The MOB files, as wide as they are large, each filled to its live share.

import { byId, el, fill, mirror } from "./dom.js";
import { bytes, counted, most, percent, short, sum } from "./format.js";

const MAX_LABELLED = 24;

export function drawMobs(table) {
  const mobs = table?.mobs ?? [];
  byId("mob").hidden = !Object.keys(table?.mobThresholds ?? {}).length && !mobs.length;
  byId("mob-size").textContent = mobs.length
    ? `${bytes(sum(mobs.map((mob) => mob.size)))} in ${counted(mobs.length, "file")}`
    : "none yet: a large value goes here, and only a reference to the log";
  const largest = most(mobs.map((mob) => mob.size), 1);
  byId("mobs").classList.toggle("dense", mobs.length > MAX_LABELLED);
  mirror(byId("mobs"), mobs, (mob) => mob.name, newMob, (node, mob) => {
    node.style.setProperty("--size", mob.size / largest);
    node.style.setProperty("--share", mob.live);
    node.classList.toggle("cold", Boolean(mob.cold));
    node.title = `${mob.cold ?? mob.name}: ${bytes(mob.size)}, ${percent(mob.live)} live`;
    fill(node, { span: percent(mob.live) });
  });
}

function newMob(mob) {
  const node = el("button.mob", el("i"), el("b", short(mob.name)), el("span"));
  node.dataset.file = mob.name;
  return node;
}
