// Adds the findings and the events to the data of the HTML report.
#include "advice/all_advice.h"
#include "cli/history/advice_report.h"
#include "cli/page/page_data.h"
#include "cli/text/statement_text.h"

namespace fastpaths {
namespace {

// A crash comes just after the last sample, and a start just before the first. The page shows them in the
// nearest second that it has.
int64_t nearest_page_second(int64_t second, const TimeSteps& steps) {
  return std::clamp(second, steps.whole().start_second, end_second(steps.whole()) - 1);
}

// ---- Findings ----

PageJson periods_json(const Periods& periods, const TimeSteps& steps) {
  constexpr int64_t kMaxPeriods = 100;
  PageJson array = PageJson::array();
  if (periods.empty()) return array;
  const int64_t span_seconds = (periods.last() - periods.first()) / kMicrosPerSecond;
  const bool has_few_periods = periods.list().size() <= kMaxPeriods;
  for (const RowTime period :
       join_periods(periods.list(), has_few_periods ? 0 : span_seconds / kMaxPeriods)) {
    const int64_t first = nearest_page_second(period.start_second, steps);
    const int64_t last = nearest_page_second(end_second(period) - 1, steps);
    array.push_back({first + kUnixSecondsAtTimestampZero, last + 1 + kUnixSecondsAtTimestampZero});
  }
  return array;
}

// Whether the periods begin or end in a row of several seconds, and so may be longer than the incident was.
bool are_periods_rounded(const Periods& periods, const HistoryData& data) {
  if (periods.empty() || periods.total_seconds() == 1) return false;
  return std::any_of(data.timeline.begin(), data.timeline.end(), [&](const TimelineTotals& row) {
    const auto has = [&](Timestamp time) { return row.start() <= time && time < row.end(); };
    return row.duration_seconds > 1 && (has(periods.first()) || has(periods.last() - 1));
  });
}

PageJson finding_json(const Advice& advice, const PageInput& input) {
  const AdviceText& text = advice.text;
  PageJson finding = advice_json({advice}, input.source.uses_query_labels())[0];
  // JavaScript's numbers cannot hold a query id.
  if (advice.query_id != 0) finding["query_id"] = std::to_string(static_cast<int64_t>(advice.query_id));
  finding.erase("advice");
  finding["facts"] = json_or_null(empty_if_null(text.facts));
  finding["remedy"] = text.remedy != nullptr ? text.remedy : text.advice;
  finding["culprit"] = json_or_null(empty_if_null(advice.culprit));
  finding["short_query"] = json_or_null(without_select_lists(to_single_line(advice.query)));
  finding["periods"] = periods_json(advice.periods, input.steps);
  finding["seconds"] = advice.periods.total_seconds();
  finding["is_rounded"] = are_periods_rounded(advice.periods, input.context.data);
  return finding;
}

// ---- Events ----

PageJson event_json(const Event& event, const PageInput& input) {
  const int64_t second = nearest_page_second(event.at / kMicrosPerSecond, input.steps);
  return {{"at", to_unix_seconds(event.at)},
          {"micros", event.at % kMicrosPerSecond},
          {"shown_at", second + kUnixSecondsAtTimestampZero},
          {"kind", event_kind_name(event.kind)},
          {"application", json_or_null(event.application_name)},
          {"role", json_or_null(event.usename)},
          {"detail", json_or_null(input.context.detail_of(event))}};
}

// The history of an earlier version has no events, but its timeline says when the server started.
void add_starts_from_timeline(const PageInput& input, std::vector<Event>& events) {
  constexpr int64_t kMaxDelayOfFirstSample = 3600 * kMicrosPerSecond;
  const TempVector<Event>& known = input.context.data.events;
  const RowTime whole = input.steps.whole();
  input.source.for_each_timeline_row({whole.start(), whole.end()}, [&](const TimelineRow& row) {
    if (row.values[kTimelineServerStarts] == 0) return;
    const auto is_same_start = [&](const Event& event) {
      return event.kind == kStartEvent && std::abs(event.at - row.start()) < kMaxDelayOfFirstSample;
    };
    if (std::any_of(known.begin(), known.end(), is_same_start)) return;
    Event start{};
    start.at = row.start();
    start.kind = kStartEvent;
    events.push_back(start);
  });
}

}  // namespace

void add_page_findings(const PageInput& input, const AdviceRows& rows, PageJson& data) {
  constexpr size_t kMaxFindings = 60;
  SizeLimit limit(250'000);
  PageJson findings = PageJson::array();
  for (const Advice& advice : rows) {
    if (findings.size() == kMaxFindings || !limit.try_append(findings, finding_json(advice, input))) break;
  }
  data["omitted_findings"] = rows.size() - findings.size();
  data["findings"] = std::move(findings);
  data["blind_spots"] = PageJson::array();
  for (const char* blind_spot : list_blind_spots(input.context.data))
    data["blind_spots"].push_back(blind_spot);
}

void add_page_events(const PageInput& input, PageJson& data) {
  const HistoryData& history = input.context.data;
  std::vector<Event> events;
  for (const Event& event : history.events) {
    if (event.at >= history.window.since) events.push_back(event);
  }
  add_starts_from_timeline(input, events);

  // If there is no room for all events, those of the whole server are kept first, and then the latest.
  const auto importance = [](const Event& event) {
    return std::tuple(is_server_event(event.kind), event.kind == kDdlEvent, event.kind == kAnalyzeEvent,
                      event.at);
  };
  std::sort(events.begin(), events.end(),
            [&](const Event& a, const Event& b) { return importance(a) > importance(b); });
  SizeLimit limit(150'000);
  PageJson shown = PageJson::array();
  for (const Event& event : events) {
    if (!limit.try_append(shown, event_json(event, input))) break;
  }
  data["lacks_events"] = history.lacks_events || shown.size() < events.size();
  data["events"] = std::move(shown);
}

}  // namespace fastpaths
