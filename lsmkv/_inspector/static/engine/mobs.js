// The MOB files, as wide as they are large, each filled to its live share.

import { byId, el, fill, mirror } from "../dom.js";
import { keepingFocus, rove } from "../keyboard.js";
import { bytes, counted, most, percent, short, sum } from "../format.js";

const MAX_LABELLED = 24;

export function drawMobs(table) {
  const mobs = table?.mobs ?? [];
  const rules = Object.entries(table?.mobThresholds ?? {}).map(([family, size]) => `over ${bytes(size)} in the family ${family}`);
  byId("mob").hidden = !rules.length && !mobs.length;
  const amount = mobs.length ? `${bytes(sum(mobs.map((mob) => mob.size)))} in ${counted(mobs.length, "file")}` : "none yet";
  byId("mob-size").textContent = amount + (rules.length ? `, for values ${rules.join(" or ")}` : "");
  const largest = most(mobs.map((mob) => mob.size), 1);
  byId("mobs").classList.toggle("dense", mobs.length > MAX_LABELLED);
  const update = (node, mob) => {
    node.style.setProperty("--size", mob.size / largest);
    node.style.setProperty("--share", mob.live);
    node.classList.toggle("cold", Boolean(mob.cold));
    node.title = `${mob.cold ?? mob.name}: ${bytes(mob.size)}, ${percent(mob.live)} live`;
    fill(node, { span: percent(mob.live) });
  };
  keepingFocus(byId("mobs"), () => mirror(byId("mobs"), mobs, (mob) => mob.name, newMob, update));
  rove(byId("mobs"), ".mob");
}

function newMob(mob) {
  const node = el("button.mob", el("i"), el("b", short(mob.name)), el("span"));
  node.dataset.file = mob.name;
  return node;
}
