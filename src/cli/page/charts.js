// Lists the charts of the page, and leaves out the layers and charts that are empty in the chosen period.

/**
 * Returns a layer for each wait event. Its values are the average number of processes in that event.
 * @returns {Layer[]}
 */
function makeWaitLayers() {
  const sampledSeconds = report.series.sampled_seconds;
  // The order is that of the names, so that the layers lie in the same order in every report.
  const waits = [...report.waits.keys()].sort((a, b) => report.waits[a].localeCompare(report.waits[b], "en"));
  const layersByWait = new Map([...waits, NO_INDEX].map((wait) => {
    const values = sampledSeconds.map((seconds) => (seconds > 0 ? 0 : null));
    return [wait, { name: waitName(wait), color: waitColor(wait), values }];
  }));
  for (const [step, seconds] of sampledSeconds.entries()) {
    if (seconds === 0) continue;
    forEachCell(step, (caller, wait, ms) => {
      layersByWait.get(wait).values[step] += ms / 1000 / seconds;
    });
  }
  return [...layersByWait.values()];
}

/** @returns {Chart[]} */
function listCharts() {
  const layer = (name, color, values) => ({ name, color, values });
  const simpleChart = (id, title, color, values) => ({ id, title, layers: [layer(title, color, values)] });
  const series = report.series;
  return [
    { id: "processes-chart", title: "Working processes, by what they waited for", layers: makeWaitLayers(), isMain: true },
    simpleChart("transactions-chart", "Transactions per second", "#4a7fb5", series.transactions),
    {
      id: "errors-chart",
      title: "Errors per second",
      layers: [
        layer("Deadlocks", "#7b4fb0", series.deadlocks),
        layer("Timeouts", "#e69f00", series.timeouts),
        layer("Refused connections", "#b2182b", series.refusals),
        layer("Other errors", "#6b7683", series.other_errors),
      ],
    },
    {
      id: "connections-chart",
      title: "Connections",
      layers: [
        layer("Active", "#2e9e5b", series.active),
        layer("Idle in transaction", "#e69f00", series.idle_in_transaction),
        layer("Idle", "#a9c4de", series.idle),
      ],
      limit: layer("Limit for ordinary roles", "#b2182b", series.connection_limit),
    },
    simpleChart("connects-chart", "New connections per second", "#4a7fb5", series.connects),
    simpleChart("overflows-chart", "Fast-path lock overflows per second", "#d55e00", series.overflows),
  ];
}

/** @param {Chart[]} charts */
function showCharts(charts) {
  const section = byId("charts");
  const hasValues = (layer) => shownSteps().some((step) => layer.values[step] > 0);
  const figures = charts
    .map((chart) => ({ ...chart, layers: chart.layers.filter(hasValues) }))
    .filter((chart) => chart.isMain || chart.layers.length > 0)
    .map((chart) => drawChart(chart, section.clientWidth));
  if (report.lacks_gaps) figures.push(quietNote("There were so many gaps that the shortest are not shaded."));
  section.replaceChildren(...figures);
}
