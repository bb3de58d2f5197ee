// Lets the reader examine a chart with a mouse, a finger or the keyboard. Pointing at a time step shows its values,
// and dragging sideways chooses a period.

/** @param {number} step */
function describeStep(step) {
  const since = report.edges[step];
  const until = report.edges[step + 1];
  const lines = [element("p", {}, element("strong", {}, formatPeriodOrSecond(since, until)))];
  const sampledSeconds = report.series.sampled_seconds[step];
  const rowSeconds = report.series.longest_row_seconds[step];
  if (sampledSeconds > 0 && sampledSeconds < until - since) {
    lines.push(remark(`Only ${formatDuration(Math.round(sampledSeconds))} of this time were sampled.`));
  }
  if (rowSeconds > until - since) lines.push(remark(`These are averages over ${formatDuration(rowSeconds)}.`));
  return lines;
}

/**
 * @param {Chart} chart
 * @param {number} step
 */
function describeValues(chart, step) {
  if (report.series.sampled_seconds[step] === 0) return [line("Not sampled")];
  if (chart.layers.some((layer) => layer.values[step] === null)) return [line("Not counted")];
  const valueLine = (layer) =>
    element("p", {}, colorLabel(`${layer.name}: ${formatNumber(layer.values[step])}`, layer.color));
  const lines = chart.layers.filter((layer) => layer.values[step] > 0).reverse().map(valueLine);
  if (lines.length === 0) lines.push(line("None"));
  if (lines.length > 1) lines.push(line(`In all: ${formatNumber(sum(chart.layers.map((layer) => layer.values[step])))}`));
  if (chart.limit) lines.push(valueLine(chart.limit));
  return lines;
}

/** @param {number} step */
function describeEventsOfStep(step) {
  const isInStep = (event) => event.shown_at >= report.edges[step] && event.shown_at < report.edges[step + 1];
  const names = new Set(report.events.filter(isInStep).map(eventName));
  return names.size === 0 ? [] : [line(`Events: ${[...names].join(", ")}`)];
}

class ChartPointer {
  /**
   * @param {Chart} chart
   * @param {Scale} scale
   * @param {HTMLElement} figure
   * @param {SVGElement} svg
   */
  constructor(chart, scale, figure, svg) {
    this.chart = chart;
    this.scale = scale;
    this.figure = figure;
    this.svg = svg;
    this.cursor = svgElement("rect", { class: "cursor", y: scale.top, height: scale.bottom - scale.top, width: 0 });
    this.tooltip = element("div", { className: "tooltip", role: "status", hidden: true });
    /** @type {?number} the step whose values are shown */
    this.step = null;
    /** @type {?{x: number, y: number}} where the button or the finger went down, in the window */
    this.dragStart = null;
  }

  listen() {
    this.svg.append(this.cursor);
    this.figure.append(this.tooltip);
    this.svg.onpointerdown = (event) => this.press(event);
    this.svg.onpointermove = (event) => this.move(event);
    this.svg.onpointerup = (event) => this.release(event);
    // The browser cancels the pointer when a finger starts to scroll the page.
    this.svg.onpointercancel = () => this.hide();
    this.svg.onpointerleave = (event) => {
      if (event.pointerType !== "touch") this.hide();
    };
    this.svg.onblur = () => this.hide();
    this.svg.ondblclick = showWholeReport;
    this.svg.onkeydown = (event) => this.pressKey(event);
  }

  /** @param {number} windowX */
  stepUnder(windowX) {
    const box = this.svg.getBoundingClientRect();
    const time = this.scale.timeAt(((windowX - box.left) * this.scale.width) / box.width);
    return Math.min(stepAt(time), view.endStep - 1);
  }

  /**
   * Returns the period that the pointer has been dragged over, or null if it has not been dragged sideways.
   * @param {PointerEvent} event
   * @returns {?Period}
   */
  draggedPeriod(event) {
    const MIN_PIXELS = 8;
    if (this.dragStart === null) return null;
    const across = Math.abs(event.clientX - this.dragStart.x);
    const upOrDown = Math.abs(event.clientY - this.dragStart.y);
    if (across < MIN_PIXELS || across * 2 < upOrDown) return null;
    const steps = [this.stepUnder(this.dragStart.x), this.stepUnder(event.clientX)];
    return [report.edges[Math.min(...steps)], report.edges[Math.max(...steps) + 1]];
  }

  /** @param {PointerEvent} event */
  press(event) {
    if (event.button !== 0) return;
    this.dragStart = { x: event.clientX, y: event.clientY };
    this.svg.setPointerCapture(event.pointerId);
    this.showStep(this.stepUnder(event.clientX));
  }

  /** @param {PointerEvent} event */
  move(event) {
    const period = this.draggedPeriod(event);
    if (period === null) this.showStep(this.stepUnder(event.clientX));
    else this.show(period, [line(formatPeriod(...period))]);
  }

  /** @param {PointerEvent} event */
  release(event) {
    const period = this.draggedPeriod(event);
    this.dragStart = null;
    if (period !== null) showPeriod(...period);
  }

  /** @param {KeyboardEvent} event */
  pressKey(event) {
    const moveTo = (step) => this.showStep(Math.min(Math.max(step, view.firstStep), view.endStep - 1));
    const actions = {
      ArrowLeft: () => moveTo((this.step ?? view.endStep) - 1),
      ArrowRight: () => moveTo((this.step ?? view.firstStep - 1) + 1),
      Home: () => moveTo(view.firstStep),
      End: () => moveTo(view.endStep - 1),
      "+": zoomIn,
      "=": zoomIn,
      "-": zoomOut,
      Escape: showWholeReport,
    };
    if (!Object.hasOwn(actions, event.key) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    actions[event.key]();
  }

  /** @param {number} step */
  showStep(step) {
    this.step = step;
    const lines = [...describeStep(step), ...describeValues(this.chart, step), ...describeEventsOfStep(step)];
    this.show([report.edges[step], report.edges[step + 1]], lines);
  }

  /**
   * Marks the period, and shows the lines on the side that has more room.
   * @param {Period} period
   * @param {Node[]} lines
   */
  show([since, until], lines) {
    const left = this.scale.x(since);
    const right = Math.max(this.scale.x(until), left + 2);
    this.cursor.setAttribute("x", left);
    this.cursor.setAttribute("width", right - left);

    const middle = (left + right) / 2;
    const distance = Math.min((right - left) / 2, 20) + 8;
    const isOnLeftHalf = middle < this.scale.width / 2;
    this.tooltip.style.left = isOnLeftHalf ? `${middle + distance}px` : "";
    this.tooltip.style.right = isOnLeftHalf ? "" : `${this.scale.width - middle + distance}px`;
    this.tooltip.style.top = `${this.figure.offsetHeight - this.scale.height + this.scale.top}px`;
    this.tooltip.replaceChildren(...lines);
    this.tooltip.hidden = false;
  }

  hide() {
    this.dragStart = null;
    this.step = null;
    this.cursor.setAttribute("width", 0);
    this.tooltip.hidden = true;
  }
}
