// Draws the charts and tables of the HTML report from the JSON that html_report.cpp has put into the page.
// Statements and names come from database users, so they are only ever added as text nodes, never as HTML.
"use strict";

// ---- The data ----
//
// All points in time are Unix times in seconds.

/**
 * One time step of the charts.
 * @typedef {Object} Bucket
 * @property {number} seconds how many of the bucket's seconds were sampled
 * @property {?number} overflows lock requests that found no free fast-path slot; null if they were not counted
 * @property {number} connects
 * @property {number} exits
 * @property {number} blocked_ms the sampled time for which processes waited for locks and pins
 * @property {number[][]} cells each is [index into queries, index into waits, milliseconds]
 */

/**
 * The tree of blocked processes under one root blocker, a process that blocked others but was not blocked itself.
 * @typedef {Object} Tree
 * @property {string} text the tree, as pg_fastps prints it
 * @property {number} at the time that the text shows
 * @property {?number} pid the root blocker; null if the queue had no single root process
 * @property {number} began when the root blocker's statement or idle transaction began
 * @property {number} ended when that statement or idle transaction ended
 * @property {number} blocks the most processes that the root blocker blocked at one time
 */

/**
 * @typedef {Object} Report
 * @property {string} server
 * @property {number} first the start of the first bucket
 * @property {number} width the length of each bucket, in seconds
 * @property {Bucket[]} buckets
 * @property {number[]} starts the times at which the server started
 * @property {string[]} waits the waits that took the most time, followed by "(other)"
 * @property {string[]} queries the statements that took the most time, followed by "(other)"
 * @property {Tree[]} trees
 * @property {number} omitted_trees how many trees were left out to limit the size of the page
 * @property {boolean} lacks_episodes the server had no room to store all long or blocking statements, waits and idle
 *     transactions (episodes), so trees may be missing
 * @property {boolean} lacks_query_text --no-query-text has replaced statements with labels
 * @property {{severity: string, kind: string, advice: string, query: ?string, query_label?: string, fix: ?string}[]}
 *     advice
 * @property {string[]} blind_spots what the advice could not see
 */

const byId = (id) => document.getElementById(id);

/** @type {Report} */
const report = JSON.parse(byId("data").textContent);

const bucketStart = (index) => report.first + index * report.width;
const reportEnd = bucketStart(report.buckets.length);

// ---- Colors and small elements ----

const RED_ORANGE = "#d55e00";
const BLUE = "#0072b2";
const AMBER = "#e69f00";
const GREEN = "#009e73";
const GRAY = "#9aa3ad";

// The list has as many colors as kMaxNamedWaits in html_report.cpp.
const unusedWaitColors = [RED_ORANGE, BLUE, AMBER, "#cc79a7", "#56b4e9", "#7b4fb0", "#8c6d31", "#b2182b"];
const waitColors = report.waits.map((name) => {
  if (name === "CPU") return GREEN;
  if (name === "(other)") return GRAY;
  return unusedWaitColors.shift();
});

/** Returns a time in UTC, such as "2026-03-01 03:12:45". */
function formatTime(unixSeconds) {
  const isoTime = new Date(unixSeconds * 1000).toISOString();
  return isoTime.slice(0, "YYYY-MM-DDTHH:MM:SS".length).replace("T", " ");
}

/** Creates an element. A child that is a string becomes a text node. */
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

/** Creates a label with a colored square in front. */
function colorLabel(text, color) {
  const swatch = element("span", { className: "swatch", style: `background: ${color}` });
  return element("span", {}, swatch, text);
}

const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const zeroForEachWait = () => report.waits.map(() => 0);

// ---- The sections that depend on the selected period ----

const MAX_TABLE_ROWS = 20;

/**
 * Fills a table with the rows that took the most time. Each row gets a bar that is divided by wait.
 * @param {string} id
 * @param {{label: Node, msByWait: number[]}[]} rows
 */
function fillTable(id, rows) {
  const rankedRows = rows
    .map((row) => ({ ...row, ms: sum(row.msByWait) }))
    .filter((row) => row.ms > 0)
    .sort((a, b) => b.ms - a.ms);
  const totalMs = sum(rankedRows.map((row) => row.ms));
  const percentOfTotal = (ms) => (100 * ms) / totalMs;

  const tableRows = rankedRows.slice(0, MAX_TABLE_ROWS).map((row) => {
    const seconds = row.ms / 1000;
    const decimals = seconds < 1000 ? 1 : 0;
    const barSegments = row.msByWait.map((ms, wait) =>
      element("span", { style: `width: ${percentOfTotal(ms)}%; background: ${waitColors[wait]}` }));
    return element("tr", {},
      element("td", { className: "number" }, seconds.toFixed(decimals)),
      element("td", { className: "number" }, `${Math.round(percentOfTotal(row.ms))}%`),
      element("td", {}, row.label, element("div", { className: "bar" }, ...barSegments)));
  });
  byId(id).tBodies[0].replaceChildren(...tableRows);
}

/** Shows the time of these buckets by statement and by wait. */
function showTables(buckets) {
  const makeRow = (label) => ({ label, msByWait: zeroForEachWait() });
  const queryRows = report.queries.map((text) => makeRow(element("code", {}, text)));
  const waitRows = report.waits.map((name, wait) => makeRow(colorLabel(name, waitColors[wait])));
  for (const [query, wait, ms] of buckets.flatMap((bucket) => bucket.cells)) {
    queryRows[query].msByWait[wait] += ms;
    waitRows[wait].msByWait[wait] += ms;
  }
  fillTable("queries", queryRows);
  fillTable("waits", waitRows);
}

function showTrees(since, until) {
  const section = byId("trees");
  section.replaceChildren();
  const trees = report.trees.filter((tree) => tree.began < until && tree.ended >= since);
  for (const tree of trees) {
    const blockedCount = tree.blocks === 1 ? "1 process" : `up to ${tree.blocks} processes`;
    const blocker = tree.pid === null ? "a queue of" : `pid ${tree.pid} blocked`;
    const caption = `${formatTime(tree.at)}: ${blocker} ${blockedCount}`;
    section.append(element("p", {}, caption), element("pre", {}, tree.text));
  }

  const addNote = (text) => section.append(element("p", { className: "quiet" }, text));
  if (report.omitted_trees > 0) addNote(`Smaller queues left out of the whole report: ${report.omitted_trees}.`);
  if (report.lacks_episodes) addNote("The board had no room for all episodes, so some queues may be missing.");
  if (trees.length === 0) {
    const isInPeriod = (index) => {
      const start = report.first + index * report.width;
      return start >= since && start < until;
    };
    const wasAnyBlocked = report.buckets.some((bucket, index) => isInPeriod(index) && bucket.blocked_ms > 0);
    addNote(wasAnyBlocked ? "Processes were blocked, but no queue is shown for this period." : "No sample shows a blocked process.");
  }
}

function showServerStarts(since, until) {
  const starts = report.starts.filter((time) => time >= since && time < until);
  byId("starts").textContent = starts.length > 0 ? starts.map(formatTime).join(", ") : "None.";
}

/** Updates the tables, the trees and the server starts. The period is widened to whole buckets. */
function showPeriod(selectedSince, selectedUntil) {
  const firstBucket = Math.max(Math.floor((selectedSince - report.first) / report.width), 0);
  const endBucket = Math.min(Math.ceil((selectedUntil - report.first) / report.width), report.buckets.length);
  const since = bucketStart(firstBucket);
  const until = bucketStart(endBucket);
  const isWholeReport = firstBucket === 0 && endBucket === report.buckets.length;

  byId("span").textContent = `${formatTime(since)} to ${formatTime(until)} UTC`;
  byId("reset").hidden = isWholeReport;
  showTables(report.buckets.slice(firstBucket, endBucket));
  showTrees(since, until);
  showServerStarts(since, until);
}

// ---- The charts ----
//
// The chart library, dygraphs, measures time in milliseconds.

const compactNumberFormat = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const charts = []; // empty until all charts have been drawn once
let isSyncing = false; // zooming the other charts makes dygraphs call syncToChart() for them too

/** Called when a chart has been drawn. Applies that chart's period to the other charts and to the tables. */
function syncToChart(drawnChart) {
  if (isSyncing || charts.length === 0) return;
  isSyncing = true;
  const [sinceMs, untilMs] = drawnChart.xAxisRange();
  for (const chart of charts) {
    if (chart !== drawnChart) chart.updateOptions({ dateWindow: [sinceMs, untilMs] });
  }
  showPeriod(sinceMs / 1000, untilMs / 1000);
  isSyncing = false;
}

/** Draws a red vertical line for each start of the server. */
function drawServerStarts(canvas, plotArea, chart) {
  const lineWidth = 2;
  canvas.fillStyle = "#d0021b";
  for (const time of report.starts) {
    canvas.fillRect(chart.toDomXCoord(time * 1000), plotArea.y, lineWidth, plotArea.h);
  }
}

/**
 * Draws a step chart of rates per second.
 * @param {string} id
 * @param {string[]} seriesColors
 * @param {function(Bucket): Array<?number>} totalsOf returns a bucket's total for each series
 * @param {Object} extraOptions for dygraphs
 */
function drawChart(id, seriesColors, totalsOf, extraOptions) {
  // A step is drawn from one point to the next, so the last bucket needs a second point at its end.
  const buckets = [...report.buckets, report.buckets.at(-1)];
  const points = buckets.map((bucket, i) => {
    // NaN leaves a gap in the chart.
    const toRate = (total) => (bucket.seconds === 0 || total === null ? NaN : total / bucket.seconds);
    return [new Date(bucketStart(i) * 1000), ...totalsOf(bucket).map(toRate)];
  });
  return new Dygraph(byId(id), points, {
    labels: ["time", ...seriesColors.map((color, i) => `series ${i}`)],
    colors: seriesColors,
    stepPlot: true,
    includeZero: true,
    labelsUTC: true,
    axes: { y: { axisLabelFormatter: (value) => compactNumberFormat.format(value) } },
    legend: "never",
    gridLineColor: "#e8ebef",
    axisLineColor: GRAY,
    underlayCallback: drawServerStarts,
    drawCallback: syncToChart,
    ...extraOptions,
  });
}

/** Returns the seconds spent in each wait. Divided by the sampled seconds, that is the average number of processes. */
function secondsByWait(bucket) {
  const seconds = zeroForEachWait();
  for (const [, wait, ms] of bucket.cells) seconds[wait] += ms / 1000;
  return seconds;
}

function showLegends() {
  const allCells = report.buckets.flatMap((bucket) => bucket.cells);
  const sampledWaits = new Set(allCells.map(([, wait]) => wait));
  for (const [wait, name] of report.waits.entries()) {
    if (sampledWaits.has(wait)) byId("legend").append(colorLabel(name, waitColors[wait]));
  }
  byId("session-legend").append(colorLabel("connects", BLUE), colorLabel("exits", AMBER));
}

function showCharts() {
  const stacked = { stackedGraph: true, stackedGraphNaNFill: "none", fillAlpha: 0.9, strokeWidth: 0 };
  const backendsChart = drawChart("backends", waitColors, secondsByWait, stacked);
  const overflowsChart = drawChart("overflows", [RED_ORANGE], (bucket) => [bucket.overflows], { fillGraph: true });
  const sessionsChart = drawChart("sessions", [BLUE, AMBER], (bucket) => [bucket.connects, bucket.exits], {});
  charts.push(backendsChart, overflowsChart, sessionsChart);

  // When one chart is reset, syncToChart() resets the rest of the page.
  byId("reset").onclick = () => backendsChart.updateOptions({ dateWindow: [report.first * 1000, reportEnd * 1000] });
}

// ---- The whole page ----

function showAdvice() {
  for (const row of report.advice) {
    const heading = element("strong", {}, `${row.severity}: ${row.kind}. `);
    byId("advice").append(element("p", {}, heading, row.advice));
    for (const code of [row.query ?? row.query_label, row.fix]) {
      if (code) byId("advice").append(element("p", {}, element("code", {}, code)));
    }
  }
  const notes = report.advice.length === 0 ? ["Nothing was found."] : [];
  byId("advice-notes").textContent = [...notes, ...report.blind_spots].join(" ");
}

function showReport() {
  byId("server").textContent = `What happened on ${report.server}`;
  byId("no-query-text").hidden = !report.lacks_query_text;
  const hasSamples = report.buckets.some((bucket) => bucket.seconds > 0);
  if (!hasSamples) {
    byId("empty").hidden = false;
    return;
  }
  // The charts take their size from their elements, so the elements must be visible first.
  document.querySelector("main").hidden = false;
  showLegends();
  showCharts();
  showPeriod(report.first, reportEnd);
  showAdvice();
}

showReport();
