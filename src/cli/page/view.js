// Keeps what the reader has chosen, which is a run of time steps, a finding and a time zone. The choice is in the
// URL's fragment, so that it can be bookmarked, and so that the browser's Back button undoes it.

const view = {
  firstStep: 0,
  endStep: 0, // the step after the last one that is shown
  /** @type {?number} an index into the report's findings */
  finding: null,
  usesLocalTime: false,
};

const stepCount = () => report.edges.length - 1;
const viewSince = () => report.edges[view.firstStep];
const viewUntil = () => report.edges[view.endStep];
const isWholeReport = () => view.firstStep === 0 && view.endStep === stepCount();
const shownSteps = () => Array.from({ length: view.endStep - view.firstStep }, (_, i) => view.firstStep + i);

/** @param {Period} period */
const overlapsView = ([since, until]) => since < viewUntil() && until > viewSince();

const hasSamplesInView = () => shownSteps().some((step) => report.series.sampled_seconds[step] > 0);

/**
 * Returns the step that has this time, or else the nearest step.
 * @param {number} time
 */
function stepAt(time) {
  const nextStep = report.edges.findIndex((edge) => edge > time);
  return nextStep === -1 ? stepCount() - 1 : Math.max(nextStep - 1, 0);
}

// ---- The URL ----

/** @param {number} time */
const toIsoTime = (time) => new Date(time * 1000).toISOString().replace(".000", "");

/** Sets the view from the URL. A part that is missing or unreadable gets its default. */
function readViewFromUrl() {
  const parameters = new URLSearchParams(location.hash.slice(1));
  const since = Date.parse(parameters.get("since")) / 1000;
  const until = Date.parse(parameters.get("until")) / 1000;
  const hasPeriod = since < until && since < report.edges.at(-1) && until > report.edges[0];
  view.firstStep = hasPeriod ? stepAt(since) : 0;
  view.endStep = hasPeriod ? stepAt(until - 0.001) + 1 : stepCount();
  const finding = Number.parseInt(parameters.get("finding"), 10) - 1;
  view.finding = finding in report.findings ? finding : null;
  view.usesLocalTime = parameters.get("zone") === "local";
}

/** The page is drawn again when the URL has changed. */
function writeViewToUrl() {
  const parts = [];
  if (!isWholeReport()) parts.push(`since=${toIsoTime(viewSince())}`, `until=${toIsoTime(viewUntil())}`);
  if (view.finding !== null) parts.push(`finding=${view.finding + 1}`);
  if (view.usesLocalTime) parts.push("zone=local");
  // An empty fragment would scroll to the top.
  location.hash = parts.join("&") || "all";
}

// ---- Changing the view ----

/**
 * Shows the steps that overlap this period.
 * @param {number} since
 * @param {number} until
 * @param {?number} finding
 */
function showPeriod(since, until, finding = null) {
  view.firstStep = stepAt(since);
  view.endStep = Math.max(stepAt(until - 0.001), view.firstStep) + 1;
  view.finding = finding;
  writeViewToUrl();
}

const showWholeReport = () => showPeriod(report.edges[0], report.edges.at(-1));

/** @param {number} index into the report's findings; the finding must have periods */
function showFinding(index) {
  const periods = report.findings[index].periods;
  const since = periods[0][0];
  const until = periods.at(-1)[1];
  // time_steps.cpp makes the steps shorter within a margin of at least this size.
  const margin = Math.max(Math.floor((until - since) / 10), 2);
  showPeriod(since - margin, until + margin, index);
}

/**
 * Moves by half of the shown period, but not beyond the report.
 * @param {number} direction -1 for earlier, or 1 for later
 */
function pan(direction) {
  const length = viewUntil() - viewSince();
  if (direction < 0) {
    const firstStep = Math.min(stepAt(viewSince() - length / 2), view.firstStep - 1);
    if (firstStep >= 0) showPeriod(report.edges[firstStep], report.edges[firstStep] + length);
  } else {
    const endStep = Math.max(stepAt(viewUntil() + length / 2 - 0.001), view.endStep) + 1;
    if (endStep <= stepCount()) showPeriod(report.edges[endStep] - length, report.edges[endStep]);
  }
}

function zoomIn() {
  const stepsToDrop = Math.ceil((view.endStep - view.firstStep - 2) / 4);
  if (stepsToDrop > 0) showPeriod(report.edges[view.firstStep + stepsToDrop], report.edges[view.endStep - stepsToDrop]);
}

function zoomOut() {
  const length = viewUntil() - viewSince();
  showPeriod(viewSince() - length / 2, viewUntil() + length / 2);
}

function switchTimeZone() {
  view.usesLocalTime = !view.usesLocalTime;
  writeViewToUrl();
}
