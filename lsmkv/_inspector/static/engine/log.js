// The write-ahead log: a tick for each record, and the newest records spelled out.

import { byId, el, fill, mirror } from "../dom.js";
import { bytes, counted, number, short } from "../format.js";

const SPELLED_OUT = 12;

/** During a recovery, `replayed` is the sequence number that it has reached. */
export function drawLog(log, replayed = Infinity) {
  const paint = (node, record) => {
    node.dataset.state = record.state;
    node.classList.toggle("waiting", record.seq > replayed && record.state !== "lost");
    node.classList.toggle("current", record.seq === replayed);
  };
  byId("log-size").textContent = log.count ? `${bytes(log.size)} in ${counted(log.count, "file")}` : "none";

  mirror(
    byId("log-files"),
    log.files,
    (file) => file.name,
    (file) => el("div.log-file", el("b", short(file.name)), el("div.ticks")),
    (node, file) => {
      node.title = `${file.name}, ${bytes(file.size)}`;
      node.classList.toggle("partial", file.partial);
      mirror(node.lastChild, file.records, (record) => record.seq, () => el("i"), paint);
    },
  );

  const records = log.files.flatMap((file) => file.records);
  byId("lost-legend").hidden = !records.some((record) => record.state === "lost");
  // During a replay the window follows it, with the next few records in sight.
  const end = Math.max(records.findLastIndex((record) => record.seq <= replayed) + 4, SPELLED_OUT / 2);
  mirror(
    byId("log-records"),
    records.slice(0, end).slice(-SPELLED_OUT),
    (record) => record.seq,
    () => el("span.record", el("small"), el("code")),
    (node, record) => {
      const more = record.rows > 1 ? ` +${number(record.rows - 1)}` : "";
      fill(node, { small: record.verb, code: record.row + more });
      node.title = `Sequence number ${record.seq}`;
      paint(node, record);
    },
  );
}
