// One value in full: each way of reading it, its versions, and its download.

import { button, copyButton, el, link } from "../dom.js";
import { bytes, counted, moment, number } from "../format.js";
import { rove } from "../keyboard.js";
import { columnLabel } from "./cells.js";

const DECODED = { packed: "Packed", counter: "Counter" };

export function drawValue(value, place) {
  const ways = readings(value);
  const body = el("div.content");
  body.tabIndex = 0; // so that it scrolls by keyboard
  let copied = "";
  const tabs = ways.map(({ title, nodes, text }) => {
    const tab = button(title, () => {
      for (const other of tabs) other.ariaPressed = other === tab;
      body.replaceChildren(...nodes().filter(Boolean));
      copy.hidden = text === undefined;
      copied = text;
    });
    return tab;
  });
  const copy = copyButton("Copy", () => copied);
  tabs[0].click();
  const download = value.url
    ? Object.assign(el("a.button", "Download"), { href: value.url, download: "" })
    : el("small", "Its key and column name are too long for a download's URL.");
  const facts = [bytes(value.size), moment(value.timestamp), value.ttl && `TTL ${number(value.ttl)} s`];
  return [
    el("div.about", el("h3", columnLabel(value)), el("small", facts.filter(Boolean).join(" · "))),
    el("div.tools", el("div.segments", ...tabs), el("div.group", copy, download)),
    body,
    versions(value, place),
  ];
}

/** The likeliest first. */
function readings({ picture, decoded, json, text, textSize, hex, size, url }) {
  const rest = (shown) => shown < size && el("p.aside", `These are the first ${bytes(shown)} of ${bytes(size)}. The download has all.`);
  const asText = (title, content, shown = size) => ({ title, text: content, nodes: () => [rest(shown), el("pre", content)] });
  return [
    picture && url && { title: "Picture", nodes: () => [pictureAt(url, picture)] },
    decoded && asText(DECODED[decoded.kind] ?? "Value", decoded.text),
    json && asText("JSON", json),
    text !== null && !decoded && asText("Text", text, textSize),
    { title: "Hex", text: hex, nodes: () => [rest(hex.length / 2), el("pre.dump", dump(hex))] },
  ].filter(Boolean);
}

function pictureAt(url, type) {
  const [image, caption] = [Object.assign(el("img"), { src: url, alt: "The stored picture" }), el("small", type.toUpperCase())];
  image.onload = () => caption.append(`, ${image.naturalWidth} by ${image.naturalHeight} pixels`);
  image.onerror = () => caption.append(" by its first bytes, but the browser cannot read it");
  return el("div.picture", image, caption);
}

function dump(hex) {
  const lines = (hex.match(/.{1,32}/g) ?? []).map((line, at) => {
    const pairs = line.match(/../g);
    const text = pairs.map((pair) => String.fromCharCode(parseInt(pair, 16))).join("").replace(/[^ -~]/g, "·");
    return `${(16 * at).toString(16).padStart(4, "0")}  ${pairs.join(" ").padEnd(47)}  ${text}`;
  });
  return lines.join("\n");
}

function versions({ versions: all, moreVersions, timestamp, column }, place) {
  const entry = (version) => {
    const node = link({ ...place, column, at: version.timestamp }, el("code", version.timestamp), el("span", moment(version.timestamp)), el("small", bytes(version.size)));
    node.dataset.focus = version.timestamp;
    node.classList.toggle("chosen", version.timestamp === timestamp);
    return node;
  };
  const list = el("div.versions", ...all.map(entry));
  rove(list, "a", list.querySelector(".chosen"));
  return el("div", el("h4", moreVersions ? `The newest ${all.length} versions` : counted(all.length, "version")), list);
}
