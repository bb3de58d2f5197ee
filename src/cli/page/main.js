// Fills the page, and draws it again whenever the reader changes the period or the size of the window.

function showToolbar() {
  const length = formatDuration(viewUntil() - viewSince());
  byId("span").textContent = `${formatPeriod(viewSince(), viewUntil())} (${length})`;
  const isLocalTimeUtc = zoneOffset(viewSince(), true) === 0 && zoneOffset(viewUntil(), true) === 0;
  const otherSpan = formatPeriod(viewSince(), viewUntil(), !view.usesLocalTime);
  byId("other-span").textContent = view.usesLocalTime ? otherSpan : `Local time: ${otherSpan}`;
  byId("other-span").hidden = isLocalTimeUtc;
  byId("zone").textContent = view.usesLocalTime ? "UTC" : "Local time";

  // A button that is disabled in this way keeps the focus.
  byId("earlier").ariaDisabled = String(view.firstStep === 0);
  byId("later").ariaDisabled = String(view.endStep === stepCount());
  byId("zoom-in").ariaDisabled = String(view.endStep - view.firstStep <= 2);
  byId("zoom-out").ariaDisabled = String(isWholeReport());
  byId("reset").ariaDisabled = String(isWholeReport());
}

/**
 * Runs a function that replaces parts of the page. The element that has the focus keeps it. A chart that has the
 * focus also stays where it is in the window, although the findings above it may change.
 * @param {function(): void} replaceParts
 */
function keepFocus(replaceParts) {
  const focused = document.activeElement;
  const oldTop = focused.getBoundingClientRect().top;
  replaceParts();
  if (focused.isConnected || focused.id === "") return;
  const isChart = focused.tagName === "svg";
  const successor = byId(focused.id) ?? (isChart ? byId("processes-chart") : null);
  successor?.focus({ preventScroll: isChart });
  if (isChart) scrollBy(0, successor.getBoundingClientRect().top - oldTop);
}

/** @param {Chart[]} charts */
function showView(charts) {
  readViewFromUrl();
  document.title = `PostgreSQL ${serverName()}, ${formatPeriod(viewSince(), viewUntil())}`;
  showToolbar();
  keepFocus(() => {
    showFindings();
    showCharts(charts);
    showTrees();
    showStatements();
    showWaits();
    showEvents();
  });
}

/** On paper, the findings have their details. */
function openDetailsWhilePrinting() {
  let opened = [];
  addEventListener("beforeprint", () => {
    opened = [...document.querySelectorAll("details:not([open])")];
    for (const details of opened) details.open = true;
  });
  addEventListener("afterprint", () => {
    for (const details of opened) details.open = false;
  });
}

const serverName = () => report.cluster_name ?? report.data_directory;

function showReport() {
  byId("server").textContent = `What happened on ${serverName()}`;
  byId("data-directory").textContent = report.data_directory;
  byId("no-query-text").hidden = !report.lacks_query_text;
  if (report.is_empty) {
    document.title = `PostgreSQL ${serverName()}`;
    byId("empty").hidden = false;
    return;
  }
  // The charts take their width from the page, so it must be visible first.
  document.querySelector("main").hidden = false;
  const charts = listCharts();
  showView(charts);

  byId("earlier").onclick = () => pan(-1);
  byId("later").onclick = () => pan(1);
  byId("zoom-in").onclick = zoomIn;
  byId("zoom-out").onclick = zoomOut;
  byId("reset").onclick = showWholeReport;
  byId("zone").onclick = switchTimeZone;
  addEventListener("hashchange", () => showView(charts));
  openDetailsWhilePrinting();

  // A phone changes the height of its window while it scrolls, and that needs no new charts.
  let drawnWidth = byId("charts").clientWidth;
  addEventListener("resize", () => {
    if (byId("charts").clientWidth === drawnWidth) return;
    drawnWidth = byId("charts").clientWidth;
    keepFocus(() => showCharts(charts));
  });
}

showReport();
