// A statement that reads, its rows, and its plan.

import { byId, el, grid, link } from "../dom.js";
import { counted, number } from "../format.js";
import { go } from "../route.js";
import { Task } from "../task.js";
import { alignNumbers, brief } from "./cells.js";

const form = byId("sql-form");

const task = new Task(byId("sql-view"), "sql", ({ columns, rows, more, plan, examples }) => {
  if (examples) return suggestions(examples);
  const sheet = el("div.sheet", rows.length ? alignNumbers(grid(columns, rows.map((row) => row.map(cell)))) : el("p.empty", "No rows."));
  sheet.tabIndex = 0; // so that it scrolls by keyboard
  sheet.onclick = ({ target }) => String(getSelection()) || target.closest("td")?.classList.toggle("open");
  const summary = `${more ? "The first " : ""}${counted(rows.length, "row")} in ${number(task.milliseconds)} ms`;
  return [
    plan && Object.assign(el("details.plan", el("summary", "Plan"), el("pre", plan)), { open: true }),
    sheet,
    el("div.pager", summary + (more ? ". LIMIT and OFFSET give others." : "")),
  ];
});

const cell = (value) => (value ? el("div", brief(value)) : el("div", el("small", "NULL")));

function suggestions(examples) {
  if (!examples.length) return [el("p.empty", "No table has types. A program gives them with db.sql(\"CREATE TABLE …\") or CREATE VIEW, or with db.load().")];
  const example = (sql) => el("li", link({ view: "sql", sql }, el("code", sql)));
  return [el("ul.examples", ...examples.map(example))];
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  go({ view: "sql", sql: form.sql.value });
});
form.sql.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
});

export const sqlView = {
  show({ sql = "" }, asked) {
    form.sql.value = sql;
    task.show({ sql }, asked);
  },
  follow: (state) => task.query.sql && task.follow(state),
  leave: () => task.cancel(),
};
