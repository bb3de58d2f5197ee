// See json.h.
#include "cli/reports/json.h"

#include <nlohmann/json.hpp>

#include "cli/ps/columns.h"
#include "cli/text/clock.h"

namespace fastpaths {
namespace {

using Json = nlohmann::ordered_json;

Json time_json(Timestamp time) { return time > 0 ? Json(format_iso_time(time)) : Json(); }

Json row_json(const ProcessRow& row) {
  const auto to_json = [](const auto& value) {
    if constexpr (std::is_same_v<decltype(value), const std::monostate&>)
      return Json();
    else
      return Json(value);
  };
  Json object;
  for (const Column& column : all_columns())
    if (!column.json_key.empty())
      object[std::string(column.json_key)] = std::visit(to_json, cell_value(column, row));
  if (row.is_query_hidden) {
    const Json label = object["query"];
    object["query"] = Json();
    object["query_label"] = label;
  }
  if (row.unlisted_blockers > 0) object["unlisted_blockers"] = row.unlisted_blockers;
  if (row.unlisted_candidates > 0) object["unlisted_candidates"] = row.unlisted_candidates;
  if (row.stale_blockers_age > 0) object["blocked_by_lag_ms"] = row.stale_blockers_age / 1000;
  return object;
}

Json titles_json(const std::vector<TimedTitle>& titles) {
  Json array = Json::array();
  for (const auto& [pid, seq, title, duration] : titles)
    array.push_back(
        {{"pid", pid},
         {"seq", seq},
         {"since", time_json(title.since)},
         {"duration_ms", duration == kUnknown ? Json() : Json(static_cast<double>(duration) / 1e3)},
         {"activity", title.activity.view()},
         {"query_id", title.query_id == 0 ? Json() : Json(static_cast<int64_t>(title.query_id))}});
  return array;
}

}  // namespace

std::string dump_json(const Json& json) {
  return json.dump(-1, ' ', true, Json::error_handler_t::replace) + "\n";
}

std::string episodes_json(const std::vector<DecodedEpisode>& episodes, bool with_labels) {
  const auto known = [](std::string_view text) { return text.empty() ? Json() : Json(text); };
  Json array = Json::array();
  for (const DecodedEpisode& e : episodes) {
    const std::optional<std::vector<int32_t>> blockers = e.blocker_pids();
    array.push_back({{"pid", e.pid},
                     {"began", time_json(e.began)},
                     {"ended", time_json(e.ended)},
                     {"datname", known(e.datname)},
                     {"usename", known(e.usename)},
                     {"application_name", e.application_name},
                     {"activity", known(e.activity)},
                     {"query_id", e.query_id == 0 ? Json() : Json(static_cast<int64_t>(e.query_id))},
                     {"query", known(e.query)},
                     {"wait_event_type", known(e.wait_event_type)},
                     {"wait_event", known(e.wait_event)},
                     {"waits_for", known(e.waits_for)},
                     {"held_up_by", blockers ? Json(*blockers) : Json()}});
    if (with_labels) array.back()["query_label"] = known(e.query_label);
  }
  return dump_json(array);
}

std::string processes_json(const std::vector<ProcessRow>& rows) {
  Json array = Json::array();
  for (const ProcessRow& row : rows) array.push_back(row_json(row));
  return dump_json(array);
}

std::string title_history_json(const std::vector<TimedTitle>& titles) {
  return dump_json(titles_json(titles));
}

std::string crashes_json(const std::vector<CrashListing>& crashes) {
  Json array = Json::array();
  for (const auto& [board, rows] : crashes) {
    const CrashInfo& crash = board->crash();
    for (const ProcessRow& row : rows) {
      Json object = row_json(row);
      object["crashed_at"] = time_json(crash.at);
      object["died_first"] = crash.first_dead_pid == 0 ? Json() : Json(row.pid == crash.first_dead_pid);
      object["history"] = titles_json(board->title_history(row));
      array.push_back(std::move(object));
    }
  }
  return dump_json(array);
}

std::string to_valid_utf8(std::string_view bytes) { return Json::parse(dump_json(bytes)).get<std::string>(); }

}  // namespace fastpaths
