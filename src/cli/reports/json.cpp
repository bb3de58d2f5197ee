// Converts processes, their ps titles, and episodes (long or blocking statements, waits and idle
// transactions) to JSON objects. An unknown value becomes null.
#include "cli/reports/json.h"

#include <nlohmann/json.hpp>

#include "cli/ps/columns.h"
#include "cli/text/clock.h"

namespace fastpaths {
namespace {

// A default-constructed Json is null.
using Json = nlohmann::ordered_json;

Json text_or_null(std::string_view text) { return text.empty() ? Json() : Json(text); }
Json time_or_null(Timestamp time) { return time > 0 ? Json(format_iso_time(time)) : Json(); }

// A query id is a signed number, as in pg_stat_activity.
Json query_id_or_null(uint64_t query_id) {
  return query_id != 0 ? Json(static_cast<int64_t>(query_id)) : Json();
}

// Converts each alternative of a CellValue, for std::visit().
struct CellValueToJson {
  Json operator()(std::monostate /*unknown*/) const { return nullptr; }

  template <class T>
  Json operator()(const T& value) const {
    return value;
  }
};

Json process_object(const ProcessRow& row) {
  Json object;
  for (const Column& column : all_columns()) {
    if (column.json_key.empty()) continue;
    object[std::string(column.json_key)] = std::visit(CellValueToJson(), cell_value(column, row));
  }
  // With --no-query-text, the query column has a label such as "(query id 42)". The label gets its own key,
  // so that a program cannot mistake it for a statement.
  if (row.is_query_hidden) {
    const Json label = object["query"];
    object["query"] = nullptr;
    object["query_label"] = label;
  }
  if (row.has_overflowed_subtransactions) object["subxacts_overflowed"] = true;
  if (row.unlisted_blockers > 0) object["unlisted_blockers"] = row.unlisted_blockers;
  if (row.unlisted_candidates > 0) object["unlisted_candidates"] = row.unlisted_candidates;
  if (row.stale_blockers_age_micros > 0) object["blocked_by_lag_ms"] = row.stale_blockers_age_micros / 1000;
  return object;
}

Json title_array(const std::vector<TimedTitle>& titles) {
  Json array = Json::array();
  for (const auto& [pid, seq, title, duration] : titles) {
    const Json duration_ms = duration == kUnknown ? Json() : Json(static_cast<double>(duration) / 1e3);
    array.push_back({{"pid", pid},
                     {"seq", seq},
                     {"since", time_or_null(title.since)},
                     {"duration_ms", duration_ms},
                     {"activity", title.activity.view()},
                     {"query_id", query_id_or_null(title.query_id)}});
  }
  return array;
}

}  // namespace

std::string dump_json(const Json& json) {
  constexpr int kOneLine = -1;
  return json.dump(/*indent=*/kOneLine, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + "\n";
}

// The JSON library replaces the invalid sequences when it writes a string, so the text is written as JSON and
// then read back.
std::string to_valid_utf8(std::string_view bytes) { return Json::parse(dump_json(bytes)).get<std::string>(); }

std::string episodes_json(const std::vector<DecodedEpisode>& episodes, bool with_labels) {
  Json array = Json::array();
  for (const DecodedEpisode& episode : episodes) {
    const std::optional<std::vector<int32_t>> blockers = episode.blocker_pids();
    array.push_back({{"pid", episode.pid},
                     {"began", time_or_null(episode.began)},
                     {"ended", time_or_null(episode.ended)},
                     {"datname", text_or_null(episode.datname)},
                     {"usename", text_or_null(episode.usename)},
                     {"application_name", episode.application_name},
                     {"activity", text_or_null(episode.activity)},
                     {"query_id", query_id_or_null(episode.query_id)},
                     {"query", text_or_null(episode.query)},
                     {"wait_event_type", text_or_null(episode.wait_event_type)},
                     {"wait_event", text_or_null(episode.wait_event)},
                     {"waits_for", text_or_null(episode.waits_for)},
                     {"held_up_by", blockers ? Json(*blockers) : Json()}});
    if (with_labels) array.back()["query_label"] = text_or_null(episode.query_label);
  }
  return dump_json(array);
}

std::string processes_json(const std::vector<ProcessRow>& rows) {
  Json array = Json::array();
  for (const ProcessRow& row : rows) array.push_back(process_object(row));
  return dump_json(array);
}

std::string title_history_json(const std::vector<TimedTitle>& titles) {
  return dump_json(title_array(titles));
}

std::string crashes_json(const std::vector<CrashListing>& crashes) {
  Json array = Json::array();
  for (const auto& [board, rows] : crashes) {
    const CrashInfo& crash = board->crash();
    for (const ProcessRow& row : rows) {
      Json object = process_object(row);
      object["crashed_at"] = time_or_null(crash.time);
      object["died_first"] = crash.first_dead_pid == 0 ? Json() : Json(row.pid == crash.first_dead_pid);
      object["history"] = title_array(board->title_history(row));
      array.push_back(std::move(object));
    }
  }
  return dump_json(array);
}

}  // namespace fastpaths
