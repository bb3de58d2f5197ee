// Shows the findings of the chosen period. Each says when, who, what it cost and what to do.

// A kind that is not listed here is written with spaces and a capital letter, as in "Idle transaction".
const TITLES = {
  blocked_ddl: "Queue behind blocked DDL",
  blocked_replay: "WAL replay held up",
  busy_transaction: "Long, busy transaction",
  connection_churn: "Frequent new connections",
  connection_limit: "Connection limit reached",
  crash: "Server crash",
  held_pin: "Buffer kept pinned",
  huge_pages: "No huge pages",
  invalid_slot: "Invalid replication slot",
  multixacts: "Many MultiXacts",
  notify: "Commits queued for NOTIFY",
  plan_change: "Slower plan",
  predicate_locks: "Predicate lock table full",
  process_memory: "Large process",
  raise_setting: "Too few fast-path slots",
  retained_wal: "WAL retained by a slot",
  synchronous_standby: "Commits waiting for a standby",
  temp_files: "Large temporary files",
  unattributed: "Overflows without a known table",
  upgrade: "Too few fast-path slots",
  wait_event: "Much time in one wait event",
  wraparound: "Wraparound is near",
  xmin_horizon: "VACUUM held back",
};

// What the column "calls" counts, where that is a cost. In any other failing finding, it counts errors.
const COUNTED_COSTS = {
  connection_churn: ["connection"],
  connection_limit: ["refused connection"],
  crash: ["crash that ended all sessions", "crashes that ended all sessions"],
  deadlock: ["failed transaction"],
  lock_timeouts: ["cancelled statement"],
  server_full: ["refused connection"],
  statement_timeouts: ["cancelled statement"],
  transaction_timeouts: ["ended session"],
};

const SEVERITY_LABELS = { failing: "Errors", waiting: "Time lost", warning: "Warning", harmless: "Harmless" };

/** @param {Finding} finding */
function titleOf(finding) {
  const title = TITLES[finding.kind] ?? capitalize(finding.kind.replaceAll("_", " "));
  return finding.object === null ? title : `${title}: ${finding.object}`;
}

/** @param {string} text */
const line = (text) => element("p", {}, text);

/** @param {Finding} finding */
function describeWhen(finding) {
  if (finding.periods.length === 0) return [line("In the report as a whole")];
  const since = finding.periods[0][0];
  const until = finding.periods.at(-1)[1];
  const lines = [line(formatPeriodOrSecond(since, until))];
  if (finding.seconds > 1 && finding.kind !== "crash") {
    const duration = `${finding.is_rounded ? "at most " : ""}${formatDuration(finding.seconds)}`;
    lines.push(line(finding.periods.length > 1 ? `On and off, for ${duration} in all` : `For ${duration}`));
  }
  if (since < viewSince() || until > viewUntil()) lines.push(remark("The figures include time outside the chosen period."));
  return lines;
}

/** @param {Finding} finding */
function describeWho(finding) {
  // "pid" keeps its small letter.
  const culprit = finding.culprit?.replace(/^(?!pid |pg_)./, (letter) => letter.toUpperCase());
  const lines = [line(culprit ?? "No single culprit is known.")];
  if (finding.short_query !== null) lines.push(element("code", { className: "short" }, finding.short_query));
  return lines;
}

/** @param {Finding} finding */
function describeCost(finding) {
  const costs = [];
  const nouns = COUNTED_COSTS[finding.kind] ?? (finding.severity === "failing" ? ["error"] : null);
  if (nouns !== null && finding.calls > 0) costs.push(countOf(finding.calls, ...nouns));
  if (finding.waited_ms > 0) costs.push(`${formatSeconds(finding.waited_ms / 1000)} lost`);
  if (finding.overflows > 0) costs.push(countOf(finding.overflows, "fast-path overflow"));
  if (costs.length === 0) return [line("No loss was measured.")];
  return costs.map((cost) => element("p", {}, element("strong", {}, cost)));
}

/** @param {Finding} finding */
function findingDetails(finding) {
  const statement = finding.query ?? finding.query_label ?? null;
  if (finding.facts === null && statement === null) return null;
  return element("details", {},
    element("summary", {}, "What happened"),
    finding.facts === null ? null : line(finding.facts),
    statement === null ? null : statementBlock(statement),
    finding.query_id === null ? null : remark(`Query id ${finding.query_id}`));
}

/** @param {number} index into the report's findings */
function findingCard(index) {
  const finding = report.findings[index];
  const isChosen = index === view.finding;
  let button = null;
  if (finding.periods.length > 0) {
    button = element("button", { id: `choose-${index + 1}` }, isChosen ? "Back to the whole report" : "Show this period");
    button.onclick = () => (isChosen ? showWholeReport() : showFinding(index));
  }
  const details = findingDetails(finding);
  if (details !== null) details.open = isChosen;

  const action = [line(finding.remedy)];
  if (finding.fix !== null) action.push(remark("The fix:"), copyableSql(finding.fix));
  const part = (term, lines) => element("div", {}, element("dt", {}, term), element("dd", {}, ...lines));
  return element("article", { className: `finding ${finding.severity}${isChosen ? " chosen" : ""}` },
    element("header", {},
      element("span", { className: "severity" }, SEVERITY_LABELS[finding.severity]),
      element("h3", {}, titleOf(finding)),
      button),
    element("dl", {},
      part("When", describeWhen(finding)),
      part("Who", describeWho(finding)),
      part("Cost", describeCost(finding)),
      part("What to do", action)),
    details);
}

/** @param {number} seriousCount */
function summaryText(seriousCount) {
  if (seriousCount === 1) return "1 finding needs attention";
  if (seriousCount > 1) return `${seriousCount} findings need attention`;
  return hasSamplesInView() ? "Nothing was found that needs attention" : "Nothing was sampled in this period";
}

function describeWhatIsMissing() {
  const notes = [...report.blind_spots];
  const unsampledSeconds = Math.round(sum(shownSteps().map((step) =>
    Math.max(report.edges[step + 1] - report.edges[step] - report.series.sampled_seconds[step], 0))));
  if (unsampledSeconds > 0) {
    notes.unshift(`Nothing was sampled for ${formatDuration(unsampledSeconds)} of this period, because the server, ` +
      "its collector or the recorder was not running.");
  }
  if (report.omitted_findings > 0) {
    notes.push(`The report had no room for ${countOf(report.omitted_findings, "smaller finding")}. ` +
      "pg_fastps --advice lists them all.");
  }
  return notes.join(" ");
}

function showFindings() {
  const isInView = (index) => {
    const periods = report.findings[index].periods;
    return periods.length === 0 ? hasSamplesInView() : periods.some(overlapsView);
  };
  const indexes = [...report.findings.keys()].filter(isInView);
  const isHarmless = (index) => report.findings[index].severity === "harmless";
  const chosen = indexes.filter((index) => index === view.finding);
  const others = indexes.filter((index) => index !== view.finding);
  const harmless = others.filter(isHarmless);
  const prominent = [...chosen, ...others.filter((index) => !isHarmless(index))];

  byId("summary").textContent = summaryText(indexes.filter((index) => !isHarmless(index)).length);
  byId("findings").replaceChildren(...prominent.map(findingCard));
  const [harmlessSummary, harmlessList] = byId("harmless").children;
  byId("harmless").hidden = harmless.length === 0;
  harmlessSummary.textContent = countOf(harmless.length, "harmless finding");
  harmlessList.replaceChildren(...harmless.map(findingCard));
  byId("finding-notes").textContent = describeWhatIsMissing();
}
