// Shows the trees of blocked processes, the statements, the waits and the events of the chosen period.

// ---- Trees ----

/** @param {TreeRow} row */
function treeItem(row) {
  const name = row.pid === 0 ? "A prepared transaction" : `pid ${row.pid}`;
  const client = [["application", row.application], ["role", row.role]]
    .filter(([, value]) => value !== null)
    .map(([label, value]) => (value === "*" ? `several ${label}s` : `${label} ${value}`));
  const age = row.seconds === null ? "" : ` for ${formatSeconds(row.seconds)}`;
  let state = "";
  if (row.waits_for !== null) state = `: waiting${age} for ${row.waits_for}`;
  else if (row.activity !== null && row.pid !== 0) state = `: ${row.activity}${age}`;

  return element("li", { className: row.depth === 0 ? "root" : "", style: `--depth: ${Math.min(row.depth, 12)}` },
    element("p", {}, element("strong", {}, name + (row.note ?? "")), client.length > 0 ? ` (${client.join(", ")})` : "", state),
    row.query === null ? null : statementBlock(row.query),
    row.earlier.length === 0 ? null : remark("Earlier in its transaction, it took locks with:"),
    ...row.earlier.map(statementBlock));
}

/** @param {Tree} tree */
function treeBlock(tree) {
  const waiters = tree.most_waiters === 1 ? "1 process waited" : `${formatNumber(tree.most_waiters)} processes waited at once`;
  const isMomentInView = overlapsView([tree.at, tree.at + 1]);
  return element("div", { className: "tree" },
    element("h3", {}, `${formatPeriodOrSecond(tree.since, tree.until)}: ${waiters}`),
    remark(`This was the queue at ${formatTime(tree.at)}${isMomentInView ? "" : ", which is outside the chosen period"}.`),
    element("ul", {}, ...tree.rows.map(treeItem)),
    tree.omitted_rows === 0 ? null : quietNote(`The report had no room for ${countOf(tree.omitted_rows, "more line")}.`));
}

function wasAnyProcessBlocked() {
  let wasBlocked = false;
  for (const step of shownSteps()) {
    forEachCell(step, (caller, wait) => {
      if (/^Lock:|BufferPin$|BufferCleanup$/.test(waitName(wait))) wasBlocked = true;
    });
  }
  return wasBlocked;
}

function showTrees() {
  const trees = report.trees.filter((tree) => overlapsView([tree.since, tree.until])).sort((a, b) => a.at - b.at);
  const nodes = trees.map(treeBlock);
  const wasBlocked = wasAnyProcessBlocked();
  if (trees.length === 0) {
    if (!hasSamplesInView()) nodes.push(quietNote(NOTHING_SAMPLED));
    else if (wasBlocked) nodes.push(quietNote("Processes were blocked, but the report has no tree for this period."));
    else nodes.push(quietNote("No sample shows a blocked process."));
  }
  if (wasBlocked && report.omitted_trees > 0) {
    nodes.push(quietNote(`The whole report leaves out ${countOf(report.omitted_trees, "other queue")}. ` +
      "pg_fastps --at TIME --blockers shows the queues of any time."));
  }
  byId("trees").replaceChildren(...nodes);
}

// ---- Statements and waits ----

/**
 * The time of one statement or one wait event.
 * @typedef {Object} TimeRow
 * @property {number} index into the report's statements or waits
 * @property {number} ms
 * @property {Map<number, number>} msByWait
 * @property {Set<Caller>} callers
 */

/**
 * Returns the rows with the most time first.
 * @param {function(number, number): number} indexOf returns the row of a cell, given its caller and its wait
 * @returns {TimeRow[]}
 */
function sumCells(indexOf) {
  const rows = new Map();
  for (const step of shownSteps()) {
    forEachCell(step, (caller, wait, ms) => {
      const index = indexOf(caller, wait);
      if (!rows.has(index)) rows.set(index, { index, ms: 0, msByWait: new Map(), callers: new Set() });
      const row = rows.get(index);
      row.ms += ms;
      row.msByWait.set(wait, (row.msByWait.get(wait) ?? 0) + ms);
      if (caller !== NO_INDEX) row.callers.add(report.callers[caller]);
    });
  }
  return [...rows.values()].filter((row) => row.ms > 0).sort((a, b) => b.ms - a.ms);
}

/**
 * @param {string} header
 * @param {TimeRow[]} rows
 * @param {function(TimeRow): Node[]} describe
 */
function timeTable(header, rows, describe) {
  if (rows.length === 0) return quietNote(hasSamplesInView() ? "No sample shows a working process." : NOTHING_SAMPLED);
  const totalMs = sum(rows.map((row) => row.ms));
  const percent = (ms) => (100 * ms) / totalMs;
  const rowOf = (row) => {
    const bar = [...row.msByWait].sort((a, b) => b[1] - a[1]).map(([wait, ms]) =>
      element("span", { title: waitName(wait), style: `width: ${percent(ms)}%; background: ${waitColor(wait)}` }));
    return element("tr", {},
      element("td", { className: "number" }, formatSeconds(row.ms / 1000)),
      element("td", { className: "share" }, percent(row.ms) < 0.5 ? "< 1%" : `${Math.round(percent(row.ms))}%`),
      element("td", {}, ...describe(row), element("div", { className: "bar" }, ...bar)));
  };
  const describeHidden = (hidden) =>
    `${countOf(hidden.length, "more row")}, with ${formatSeconds(sum(hidden.map((row) => row.ms)) / 1000)} in all`;
  return expandableTable([["Time", "number"], ["Share", "share"], [header, ""]], rows, rowOf, describeHidden);
}

/**
 * Returns a text such as "Application web · Role ann · Query id 42".
 * @param {Set<Caller>} callers
 */
function describeCallers(callers) {
  const MAX_VALUES = 4;
  const labels = { application: "Application", role: "Role", database: "Database", query_id: "Query id" };
  const parts = [];
  for (const [member, label] of Object.entries(labels)) {
    const values = [...new Set([...callers].map((caller) => caller[member]))].filter((value) => value !== null);
    if (values.length === 0) continue;
    const more = values.length > MAX_VALUES ? ` and ${values.length - MAX_VALUES} more` : "";
    parts.push(`${label}${values.length > 1 ? "s" : ""} ${values.slice(0, MAX_VALUES).join(", ")}${more}`);
  }
  return parts.join(" · ");
}

function showStatements() {
  const rows = sumCells((caller) => (caller === NO_INDEX ? NO_INDEX : report.callers[caller].statement));
  const describe = (row) => {
    if (row.index === NO_INDEX) return [quietNote("Small shares of statements, which had no room of their own")];
    return [statementBlock(report.statements[row.index]), remark(describeCallers(row.callers))];
  };
  byId("statements").replaceChildren(timeTable("Statement", rows, describe));
}

function showWaits() {
  const rows = sumCells((caller, wait) => wait);
  const describe = (row) => [colorLabel(waitName(row.index), waitColor(row.index))];
  byId("waits").replaceChildren(timeTable("Wait event, or CPU if there was none", rows, describe));
}

// ---- Events ----

/** @param {ServerEvent} event */
function eventRow(event) {
  const { date, clock } = dateAndClock(event.at);
  const caller = { application: event.application, role: event.role, database: null, query_id: null };
  return element("tr", {},
    element("td", {}, `${date} ${clock}`),
    element("td", {}, eventName(event)),
    element("td", {}, element("code", {}, event.detail ?? ""), remark(describeCallers(new Set([caller])))));
}

/**
 * @param {ServerEvent} event
 * @param {Period[]} periods
 */
function secondsFromNearestPeriod(event, periods) {
  const distances = periods.map(([since, until]) => Math.max(since - event.at, event.at - until, 0));
  return Math.min(Number.MAX_SAFE_INTEGER, ...distances);
}

/** Returns the events that are shown first if there are many: those of the whole server, then those near a finding. */
function eventsByImportance() {
  const periods = report.findings.flatMap((finding) => finding.periods);
  const rank = (event) => (Object.hasOwn(EVENT_NAMES, event.kind) ? secondsFromNearestPeriod(event, periods) : -1);
  const ranks = new Map(eventsInView().map((event) => [event, rank(event)]));
  return [...ranks.keys()].sort((a, b) => ranks.get(a) - ranks.get(b));
}

function showEvents() {
  const events = eventsByImportance();
  const byTime = (a, b) => a.at - b.at || a.micros - b.micros;
  const describeHidden = (hidden) => countOf(hidden.length, "more event");
  const headers = [[`Time (${view.usesLocalTime ? "local" : "UTC"})`, "time"], ["Event", "kind"], ["Detail", ""]];
  const nodes = [];
  if (events.length > 0) nodes.push(expandableTable(headers, events, eventRow, describeHidden, byTime));
  else if (hasSamplesInView()) nodes.push(quietNote("The report has no start, stop, crash, reload, DDL or ANALYZE for this period."));
  else nodes.push(quietNote(NOTHING_SAMPLED));
  if (report.lacks_events) nodes.push(quietNote("Some events of the most frequent kinds had no room."));
  byId("events").replaceChildren(...nodes);
}
