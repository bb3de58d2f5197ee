// See json.h.
#include "cli/reports/json.h"

#include <nlohmann/json.hpp>

#include "cli/ps/columns.h"
#include "cli/text/clock.h"

namespace fastpaths {
namespace {

using Json = nlohmann::ordered_json;

// All but ASCII is escaped, so no control character of any kind reaches a terminal.
std::string dump(const Json& json) { return json.dump(-1, ' ', true, Json::error_handler_t::replace) + "\n"; }

Json time_json(Timestamp time) { return time > 0 ? Json(iso_time(time)) : Json(); }

Json row_json(const Row& row) {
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
  if (row.unlisted_holders > 0) object["unlisted_blockers"] = row.unlisted_holders;
  if (row.unlisted_candidates > 0) object["unlisted_candidates"] = row.unlisted_candidates;
  if (row.blockers_lag > 0) object["blocked_by_lag_ms"] = row.blockers_lag / 1000;
  return object;
}

Json titles_json(const std::vector<PastTitle>& titles) {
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

std::string processes_json(const std::vector<Row>& rows) {
  Json array = Json::array();
  for (const Row& row : rows) array.push_back(row_json(row));
  return dump(array);
}

std::string history_json(const std::vector<PastTitle>& titles) { return dump(titles_json(titles)); }

std::string crashes_json(const std::vector<CrashListing>& crashes) {
  Json array = Json::array();
  for (const auto& [source, crash, rows] : crashes) {
    for (const Row& row : rows) {
      Json object = row_json(row);
      object["crashed_at"] = time_json(crash.at);
      object["died_first"] = crash.first_to_die == 0 ? Json() : Json(row.pid == crash.first_to_die);
      object["history"] = titles_json(source->titles_of(row));
      array.push_back(std::move(object));
    }
  }
  return dump(array);
}

std::string valid_utf8(std::string_view bytes) { return Json::parse(dump(bytes)).get<std::string>(); }

}  // namespace fastpaths
