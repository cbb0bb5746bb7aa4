// Shows the view that the URL names, and keeps it told of the database's state.
//
// A view has `show(place, asked)`, `follow(state)` and `leave()`.

import { askState } from "./api.js";
import { rowView } from "./data/row.js";
import { rowsView } from "./data/rows.js";
import { sqlView } from "./data/sql.js";
import { drawTableList, tablesView } from "./data/tables.js";
import { byId, setCurrent } from "./dom.js";
import { engineView, isPlaying, onPlayed } from "./engine/engine.js";
import { here, linkTo, onMove } from "./route.js";

const POLL = 700; // ms
const VIEWS = { tables: tablesView, rows: rowsView, row: rowView, sql: sqlView, engine: engineView };

let state = null; // the server's latest
let stateOf = null; // the table that it was asked about
let name = null; // of the view on show
let requests = 0; // goes up with anything that makes a poll under way out of date

const tabOf = (view) => (view === "engine" || view === "sql" ? view : "data");

function move(place, asked) {
  if (!state) return;
  const home = state.mode === "playground" ? "engine" : "tables";
  const [from, to] = [name, Object.hasOwn(VIEWS, place.view) ? place.view : home];
  if (from !== to) VIEWS[from]?.leave();
  document.body.dataset.view = name = to;
  byId("data").hidden = to === "engine";
  const section = (view) => byId(view === "engine" ? view : `${view}-view`);
  for (const view of Object.keys(VIEWS)) section(view).hidden = view !== to;
  document.title = [place.table, to === "tables" ? null : to, "lsmkv"].filter(Boolean).join(" · ");

  // Each tab leads to the table in hand, and SQL back to its last statement.
  const table = to === "engine" && (place.table ?? state.table?.name);
  byId("data-tab").href = linkTo(table ? { view: "rows", table } : { view: "tables" });
  byId("engine-tab").href = linkTo({ view: "engine", table: place.table });
  if (to === "sql") byId("sql-tab").href = linkTo(place);
  for (const tab of ["data", "sql", "engine"]) setCurrent(byId(`${tab}-tab`), tab === tabOf(to));
  drawTableList(state.tables, to, place.table);

  // Reads of the playground cost nothing, so there a view never comes back outdated.
  VIEWS[to].show(place, asked || (from === "engine" && to !== from && state.mode === "playground"), state);
  if (from && from !== to && !document.activeElement.checkVisibility?.()) section(to).focus();
  if ((place.table ?? "") !== stateOf) refresh();
}

async function refresh() {
  const [mine, table, asked] = [++requests, here().table ?? "", performance.now()];
  const news = await askState(table, table === stateOf ? state.version : "").catch((error) => error);
  if (mine !== requests) return;
  byId("trouble").hidden = !(news instanceof Error);
  if (news instanceof Error) return void (byId("trouble").textContent = news.message);
  const first = state === null;
  [state, stateOf] = [news ?? state, table];
  state.asked = asked;
  document.body.dataset.mode = state.mode;
  byId("where").textContent = state.path ?? "playground";
  byId("sql-tab").hidden = !state.hasSql;
  if (first) return move(here(), false);
  if (news) drawTableList(state.tables, name, here().table);
  VIEWS[name].follow(state);
}

async function poll() {
  if (!isPlaying() && !document.hidden) await refresh();
  setTimeout(poll, POLL);
}

onPlayed((frame) => {
  requests += 1;
  if (frame) state = frame;
});
onMove(move);
poll();
