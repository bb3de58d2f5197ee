// Draws the report from its data. Users' text enters the page only as text nodes.
"use strict";

/** @typedef {{seconds: number, overflows: ?number, connects: number, exits: number, cells: number[][]}} Bucket */
/** @typedef {{at: number, began: number, ended: number, pid: number, blocks: number, text: string}} Tree */
/** @typedef {{severity: string, kind: string, advice: string, query: string}} Advice */

/** @type {function(string): HTMLElement} */
const byId = (id) => document.getElementById(id);

/**
 * @type {{server: string, first: number, width: number, starts: number[], buckets: Bucket[], waits: string[],
 *         queries: string[], trees: Tree[], unshown_trees: number, is_thinned: boolean, advice: Advice[],
 *         lacks_query_text: boolean}}
 */
const data = JSON.parse(byId("data").textContent);

const palette = ["#d55e00", "#0072b2", "#e69f00", "#cc79a7", "#56b4e9", "#7b4fb0", "#8c6d31", "#b2182b"];
const unused = [...palette];
const colors = data.waits.map((name) => (name === "CPU" ? "#009e73" : name === "(other)" ? "#9aa3ad" : unused.shift()));
const end = data.first + data.buckets.length * data.width;

/** @type {function(number): string} */
const timeText = (seconds) => new Date(seconds * 1000).toISOString().slice(0, 19).replace("T", " ");

/** @type {function(string, Object, ...(string|Node)): HTMLElement} */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** @type {function(string, string): HTMLElement} */
const labelled = (name, color) => element("span", {}, element("span", { className: "swatch", style: `background: ${color}` }), name);

/** Each row has its milliseconds by wait. @type {function(string, {label: Node, byWait: number[]}[]): void} */
function fillTable(id, rows) {
  const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
  const ranked = rows.map((row) => ({ ...row, ms: sum(row.byWait) })).filter((row) => row.ms > 0).sort((a, b) => b.ms - a.ms);
  const total = sum(ranked.map((row) => row.ms));
  const lines = ranked.slice(0, 20).map((row) => {
    const parts = row.byWait.map((ms, wait) => element("span", { style: `width: ${(100 * ms) / total}%; background: ${colors[wait]}` }));
    return element("tr", {}, element("td", { className: "number" }, (row.ms / 1000).toFixed(row.ms < 1e6 ? 1 : 0)),
      element("td", { className: "number" }, `${Math.round((100 * row.ms) / total)}%`),
      element("td", {}, row.label, element("div", { className: "bar" }, ...parts)));
  });
  byId(id).tBodies[0].replaceChildren(...lines);
}

/** In seconds. @type {function(number, number): void} */
function showTables(since, until) {
  const first = Math.max(Math.floor((since - data.first) / data.width), 0);
  const last = Math.min(Math.ceil((until - data.first) / data.width), data.buckets.length);
  [since, until] = [data.first + first * data.width, data.first + last * data.width];
  byId("span").textContent = `${timeText(since)} to ${timeText(until)} UTC`;
  byId("reset").hidden = first === 0 && last === data.buckets.length;

  const noTime = () => data.waits.map(() => 0);
  const queries = data.queries.map((text) => ({ label: element("code", {}, text), byWait: noTime() }));
  const waits = data.waits.map((name, wait) => ({ label: labelled(name, colors[wait]), byWait: noTime() }));
  for (const [query, wait, ms] of data.buckets.slice(first, last).flatMap((bucket) => bucket.cells)) {
    queries[query].byWait[wait] += ms;
    waits[wait].byWait[wait] += ms;
  }
  fillTable("queries", queries);
  fillTable("waits", waits);

  const trees = data.trees.filter((tree) => tree.began < until && tree.ended >= since);
  const notes = [
    data.unshown_trees > 0 && `${data.unshown_trees} lesser queues of the whole report are left out.`,
    data.is_thinned && "The board had no room for all episodes of this report.",
    trees.length === 0 && (data.unshown_trees > 0 || data.is_thinned ? "None is shown for this stretch." : "Nobody was held up for a second."),
  ];
  byId("trees").replaceChildren(
    ...trees.flatMap((tree) => [element("p", {}, `${timeText(tree.at)}: up to ${tree.blocks} behind ${tree.pid}`), element("pre", {}, tree.text)]),
    ...notes.filter(Boolean).map((note) => element("p", { className: "quiet" }, note)));
  byId("starts").textContent = data.starts.filter((at) => at >= since && at < until).map(timeText).join(", ") || "None.";
}

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const charts = [];
let isSyncing = false;

/** @type {function(Dygraph): void} */
function follow(leader) {
  if (isSyncing || charts.length === 0) return;
  isSyncing = true;
  const range = leader.xAxisRange();
  for (const chart of charts) if (chart !== leader) chart.updateOptions({ dateWindow: range });
  showTables(range[0] / 1000, range[1] / 1000);
  isSyncing = false;
}

/** `valuesOf` gives a bucket's sums. @type {function(string, string[], function(Bucket): ?number[], Object): Dygraph} */
function drawChart(id, seriesColors, valuesOf, options) {
  // A last point ends the last step.
  const points = [...data.buckets, data.buckets.at(-1)].map((bucket, i) => [
    new Date((data.first + i * data.width) * 1000),
    ...valuesOf(bucket).map((sum) => (bucket.seconds === 0 || sum === null ? NaN : sum / bucket.seconds)),
  ]);
  const markStarts = (canvas, area, chart) => {
    canvas.fillStyle = "#d0021b";
    for (const at of data.starts) canvas.fillRect(chart.toDomXCoord(at * 1000), area.y, 2, area.h);
  };
  return new Dygraph(byId(id), points, {
    labels: ["time", ...seriesColors.map((color, i) => `series ${i}`)],
    colors: seriesColors,
    stepPlot: true,
    includeZero: true,
    labelsUTC: true,
    axes: { y: { axisLabelFormatter: (value) => compact.format(value) } },
    legend: "never",
    gridLineColor: "#e8ebef",
    axisLineColor: "#9aa3ad",
    underlayCallback: markStarts,
    drawCallback: follow,
    ...options,
  });
}

byId("server").textContent = `What happened on ${data.server}`;
byId("no-query-text").hidden = !data.lacks_query_text;
if (data.buckets.some((bucket) => bucket.seconds > 0)) {
  document.querySelector("main").hidden = false;
  const secondsByWait = (bucket) => {
    const seconds = data.waits.map(() => 0);
    for (const [, wait, ms] of bucket.cells) seconds[wait] += ms / 1000;
    return seconds;
  };
  const occurs = (wait) => data.buckets.some((bucket) => bucket.cells.some((cell) => cell[1] === wait));
  const sessionColors = [palette[1], palette[2]];
  byId("legend").append(...data.waits.map((name, wait) => labelled(name, colors[wait])).filter((label, wait) => occurs(wait)));
  byId("session-legend").append(labelled("connects", sessionColors[0]), labelled("exits", sessionColors[1]));
  charts.push(
    drawChart("backends", colors, secondsByWait, { stackedGraph: true, stackedGraphNaNFill: "none", fillAlpha: 0.9, strokeWidth: 0 }),
    drawChart("overflows", [palette[0]], (bucket) => [bucket.overflows], { fillGraph: true }),
    drawChart("sessions", sessionColors, (bucket) => [bucket.connects, bucket.exits], {}));
  byId("reset").onclick = () => charts[0].updateOptions({ dateWindow: [data.first * 1000, end * 1000] });
  showTables(data.first, end);
  byId("advice").append(...data.advice.flatMap((row) => [
    element("p", {}, element("strong", {}, `${row.severity}: ${row.kind}. `), row.advice),
    element("p", {}, element("code", {}, row.query)),
  ]));
} else {
  byId("empty").hidden = false;
}
