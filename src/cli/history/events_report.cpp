// Prints the events of a window as a table or as JSON.
#include "cli/history/events_report.h"

#include <nlohmann/json.hpp>

#include "cli/history/requested_time.h"
#include "cli/reports/json.h"
#include "cli/text/clock.h"
#include "cli/text/statement_text.h"

namespace fastpaths {
namespace {

std::string detail_of_event(const Event& event, const HistoryData& data) {
  const auto text = data.texts.find(event.text_key());
  if (text != data.texts.end()) return to_utf8(std::string(text->second.text), text->second.charset);
  return to_utf8(std::string(event.detail), event.charset);
}

// The keys are the columns of pg_fast_events().
std::string format_events_json(const HistoryData& data) {
  using Json = nlohmann::ordered_json;
  const auto text_or_null = [](std::string_view text) { return text.empty() ? Json() : Json(text); };
  Json array = Json::array();
  for (const Event& event : data.events) {
    array.push_back({{"at", format_iso_time(event.at)},
                     {"kind", event_kind_name(event.kind)},
                     {"pid", event.pid != 0 ? Json(event.pid) : Json()},
                     {"datname", text_or_null(event.datname)},
                     {"usename", text_or_null(event.usename)},
                     {"application_name", event.usename.empty() ? Json() : Json(event.application_name)},
                     {"query_id", event.query_id != 0 ? Json(static_cast<int64_t>(event.query_id)) : Json()},
                     {"detail", text_or_null(detail_of_event(event, data))}});
  }
  return dump_json(array);
}

std::string format_events_table(const HistoryData& data, const TableLayout& layout) {
  std::vector<Heading> headings;
  for (const char* header : {"AT", "KIND", "PID", "DB", "ROLE", "APP", "DETAIL"})
    headings.push_back({header, kAutomaticWidth, ColumnStyle::kText});
  const auto text_or_dash = [](std::string_view text) { return std::string(text.empty() ? "-" : text); };
  std::vector<Cells> lines;
  for (const Event& event : data.events) {
    lines.push_back({format_local_time(event.at), std::string(event_kind_name(event.kind)),
                     event.pid != 0 ? std::to_string(event.pid) : "-", text_or_dash(event.datname),
                     text_or_dash(event.usename), text_or_dash(event.application_name),
                     text_or_dash(to_single_line(detail_of_event(event, data)))});
  }
  return format_table(headings, lines, layout);
}

}  // namespace

ReportOutput report_events(const HistorySource& source, const Options& options) {
  auto [window, warnings] = resolve_window(source, options.since, options.until);
  // The window has been clipped to the samples, but a start comes just before them, and a stop or a crash
  // just after.
  const Window sampled = source.stored_range();
  if (window.since <= sampled.since) window.since = 0;
  if (window.until >= sampled.until) window.until = kMaxTimestamp;

  const HistoryData data = source.series(window, block_type_mask({kEventBlock, kTextBlock}));
  if (data.lacks_events)
    warnings.emplace_back("the history had no room for all events of the most frequent kinds");
  const std::string text =
      options.json ? format_events_json(data) : format_events_table(data, options.listing.layout);
  return {text, /*has_matches=*/!data.events.empty(), warnings};
}

}  // namespace fastpaths
