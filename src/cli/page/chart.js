// Draws one chart of the chosen period as SVG. Each time step is a column of stacked rectangles, so that nothing is
// painted between two steps, or where nothing was sampled.

/**
 * @typedef {Object} Layer
 * @property {string} name
 * @property {string} color
 * @property {Array<?number>} values one for each step of the report; null if the value is not known
 */

/**
 * @typedef {Object} Chart
 * @property {string} id
 * @property {string} title
 * @property {Layer[]} layers from the bottom up
 * @property {Layer} [limit] is drawn as a dashed line
 * @property {boolean} [isMain] the main chart is taller, has the labels of the events, and is never left out
 */

const GAP_COLOR = "#eef0f3";
const GAP_BACKGROUND = `repeating-linear-gradient(135deg, ${GAP_COLOR} 0 3px, ${GRAY} 3px 4px)`;

// The events that are marked in the charts. The later ones are more important.
const EVENT_COLORS = { ddl: "#0072b2", reload: "#566070", promotion: "#1c2430", stop: "#1c2430", start: "#1c2430",
  crash: "#b2182b" };
const EVENT_NAMES = { ddl: "DDL", analyze: "ANALYZE", temporary_table: "Temporary table" };

/** @param {ServerEvent} event */
const eventName = (event) => EVENT_NAMES[event.kind] ?? capitalize(event.kind);

const eventsInView = () => report.events.filter((event) => overlapsView([event.shown_at, event.shown_at + 1]));

/**
 * @param {string} tag
 * @param {Object} attributes
 * @param {...(Node|string)} children
 */
function svgElement(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

/**
 * Returns the smallest of 1, 2, 5, 10, 20 and so on, or of their tenths, that is at least this number.
 * @param {number} number
 */
function roundUp(number) {
  const power = 10 ** Math.floor(Math.log10(number));
  return [1, 2, 5, 10].map((factor) => factor * power).find((round) => round >= number);
}

/** Converts times and values to positions in a chart. */
class Scale {
  /**
   * @param {Chart} chart
   * @param {number} width
   */
  constructor(chart, width) {
    this.width = width;
    this.height = chart.isMain ? 220 : 104;
    this.left = 46;
    this.right = width - 8;
    this.top = chart.isMain ? 18 : 8;
    this.bottom = this.height - 20;

    const totalAt = (step) => sum(chart.layers.map((layer) => layer.values[step] ?? 0));
    const highest = Math.max(...shownSteps().map((step) => Math.max(totalAt(step), chart.limit?.values[step] ?? 0)));
    this.valueTick = highest > 0 ? roundUp(highest / (chart.isMain ? 5 : 3)) : 1;
    this.tickCount = Math.max(Math.ceil(highest / this.valueTick), 1);
  }

  /** @param {number} time */
  x(time) {
    const fraction = Math.min(Math.max((time - viewSince()) / (viewUntil() - viewSince()), 0), 1);
    return Math.round((this.left + fraction * (this.right - this.left)) * 100) / 100;
  }

  /** @param {number} value */
  y(value) {
    const fraction = value / (this.valueTick * this.tickCount);
    return Math.round((this.bottom - fraction * (this.bottom - this.top)) * 100) / 100;
  }

  /** @param {number} x */
  timeAt(x) {
    const fraction = Math.min(Math.max((x - this.left) / (this.right - this.left), 0), 1);
    return viewSince() + fraction * (viewUntil() - viewSince());
  }
}

// ---- Axes ----

const axisNumberFormat = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {Scale} scale */
function valueAxis(scale) {
  const nodes = [];
  for (let tick = 0; tick <= scale.tickCount; ++tick) {
    const value = tick * scale.valueTick;
    const y = scale.y(value);
    nodes.push(
      svgElement("line", { class: tick === 0 ? "axis" : "grid", x1: scale.left, x2: scale.right, y1: y, y2: y }),
      svgElement("text", { x: scale.left - 5, y: y + 4, "text-anchor": "end" }, axisNumberFormat.format(value)));
  }
  return nodes;
}

/** @param {Scale} scale */
function timeAxis(scale) {
  const DAY = 86400;
  const PIXELS_PER_LABEL = 78;
  const shortestInterval = ((viewUntil() - viewSince()) * PIXELS_PER_LABEL) / (scale.right - scale.left);
  const intervals = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200];
  const interval = intervals.find((seconds) => seconds >= shortestInterval) ?? Math.ceil(shortestInterval / DAY) * DAY;

  const nodes = [];
  const offset = zoneOffset(viewSince());
  for (let time = Math.ceil((viewSince() + offset) / interval) * interval - offset; time <= viewUntil(); time += interval) {
    const { date, clock } = dateAndClock(time);
    let label = interval < 60 ? clock : clock.slice(0, 5);
    if (clock === "00:00:00" || interval >= DAY) label = date;
    const x = scale.x(time);
    const labelX = Math.min(x, scale.width - label.length * 3.4);
    nodes.push(
      svgElement("line", { class: "axis", x1: x, x2: x, y1: scale.bottom, y2: scale.bottom + 4 }),
      svgElement("text", { x: labelX, y: scale.bottom + 16, "text-anchor": "middle" }, label));
  }
  return nodes;
}

// ---- Values ----

/**
 * @param {Layer[]} layers
 * @param {Scale} scale
 */
function stackedLayers(layers, scale) {
  const totals = shownSteps().map(() => 0);
  return layers.map((layer) => {
    let path = "";
    for (const [i, step] of shownSteps().entries()) {
      const value = layer.values[step] ?? 0;
      if (value === 0) continue;
      // A step is at least one pixel wide, so that a short peak stays visible in a long period.
      const left = scale.x(report.edges[step]);
      const right = Math.max(scale.x(report.edges[step + 1]), left + 1);
      path += `M${left} ${scale.y(totals[i])}V${scale.y(totals[i] + value)}H${right}V${scale.y(totals[i])}Z`;
      totals[i] += value;
    }
    return svgElement("path", { class: "layer", d: path, fill: layer.color, "shape-rendering": "crispEdges" });
  });
}

/**
 * @param {Layer} limit
 * @param {Scale} scale
 */
function limitLine(limit, scale) {
  let path = "";
  for (const step of shownSteps()) {
    const value = limit.values[step];
    if (value === null) continue;
    const continuesLine = step > view.firstStep && limit.values[step - 1] === value;
    if (!continuesLine) path += `M${scale.x(report.edges[step])} ${scale.y(value)}`;
    path += `H${scale.x(report.edges[step + 1])}`;
  }
  return svgElement("path", { class: "limit", d: path });
}

// ---- Gaps ----

/**
 * Returns the periods that were sampled, but in which this chart's values are not known.
 * @param {Chart} chart
 * @returns {Period[]}
 */
function findUnknownPeriods(chart) {
  const periods = [];
  for (const step of shownSteps()) {
    const isUnknown = report.series.sampled_seconds[step] > 0 && chart.layers.some((layer) => layer.values[step] === null);
    if (!isUnknown) continue;
    if (periods.at(-1)?.[1] === report.edges[step]) periods.at(-1)[1] = report.edges[step + 1];
    else periods.push([report.edges[step], report.edges[step + 1]]);
  }
  return periods;
}

/**
 * Covers the periods with stripes, and labels those that are wide enough.
 * @param {Period[]} periods
 * @param {string} label
 * @param {Scale} scale
 */
function shadedPeriods(periods, label, scale) {
  const STRIPE_DISTANCE = 7;
  const nodes = [];
  for (const [since, until] of periods) {
    const x = scale.x(since);
    const width = Math.max(scale.x(until) - x, 1);
    const height = scale.bottom - scale.top;
    let stripes = "";
    for (let start = -height; start < width; start += STRIPE_DISTANCE) stripes += `M${start} ${height}l${height} ${-height}`;
    // The inner svg element clips the stripes.
    nodes.push(svgElement("svg", { class: "gap", x, y: scale.top, width, height },
      svgElement("rect", { width, height, fill: GAP_COLOR }),
      svgElement("path", { d: stripes, stroke: "#c5cbd3" })));
    if (width < 72) continue;
    const position = { x: x + width / 2, y: scale.top + height / 2 + 4, "text-anchor": "middle" };
    nodes.push(svgElement("text", { class: "gap-label", ...position }, label));
  }
  return nodes;
}

// ---- Events ----

/**
 * An event of the whole server is a line. DDL is only a short mark, because there can be much of it.
 * @param {boolean} isMainChart
 * @param {Scale} scale
 */
function eventMarks(isMainChart, scale) {
  const PIXELS_PER_LETTER = 7;
  const kinds = Object.keys(EVENT_COLORS);
  const events = eventsInView()
    .filter((event) => kinds.includes(event.kind) && (isMainChart || event.kind !== "ddl"))
    .sort((a, b) => kinds.indexOf(b.kind) - kinds.indexOf(a.kind));

  const nodes = [];
  const labelledRanges = [];
  for (const event of events) {
    const x = scale.x(event.at);
    const color = EVENT_COLORS[event.kind];
    const y2 = event.kind === "ddl" ? scale.top + 6 : scale.bottom;
    const strokeWidth = event.kind === "crash" ? 2 : 1;
    // The more important mark is painted last.
    nodes.unshift(svgElement("line", { x1: x, x2: x, y1: scale.top - 3, y2, stroke: color, "stroke-width": strokeWidth }));

    const labelWidth = eventName(event).length * PIXELS_PER_LETTER + 4;
    const isFree = (left) => labelledRanges.every(([from, to]) => left + labelWidth <= from || left >= to);
    const left = [x - labelWidth / 2, x, x - labelWidth, x + labelWidth / 2]
      .map((candidate) => Math.min(candidate, scale.width - labelWidth))
      .find(isFree);
    if (!isMainChart || left === undefined) continue;
    labelledRanges.push([left, left + labelWidth]);
    const position = { x: left + labelWidth / 2, y: scale.top - 6, "text-anchor": "middle" };
    nodes.push(svgElement("text", { class: "event-label", style: `fill: ${color}`, ...position }, eventName(event)));
  }
  return nodes;
}

// ---- The whole chart ----

/**
 * @param {Chart} chart
 * @param {number} width in pixels
 */
function drawChart(chart, width) {
  const scale = new Scale(chart, width);
  const gaps = report.gaps.filter(overlapsView);
  const unknownPeriods = findUnknownPeriods(chart);
  const svg = svgElement("svg",
    { id: chart.id, viewBox: `0 0 ${width} ${scale.height}`, tabindex: 0, role: "img", "aria-label": chart.title },
    ...valueAxis(scale),
    ...timeAxis(scale),
    ...stackedLayers(chart.layers, scale),
    ...shadedPeriods(unknownPeriods, "not counted", scale),
    ...shadedPeriods(gaps, "not sampled", scale),
    ...(chart.limit ? [limitLine(chart.limit, scale)] : []),
    ...eventMarks(chart.isMain === true, scale));

  const needsNames = chart.isMain || chart.layers.length > 1 || chart.layers[0].name !== chart.title;
  const labels = needsNames ? chart.layers.map((layer) => colorLabel(layer.name, layer.color)) : [];
  if (chart.limit) labels.push(element("span", { style: `color: ${chart.limit.color}` }, `- - ${chart.limit.name}`));
  if (chart.isMain && gaps.length > 0) labels.push(colorLabel("Not sampled", GAP_BACKGROUND));
  if (unknownPeriods.length > 0) labels.push(colorLabel("Not counted", GAP_BACKGROUND));
  const caption = element("figcaption", {}, element("h2", {}, chart.title), element("div", { className: "legend" }, ...labels));
  const figure = element("figure", {}, caption, svg);
  new ChartPointer(chart, scale, figure, svg).listen();
  return figure;
}
