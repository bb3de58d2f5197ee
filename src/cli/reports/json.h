// The reports as JSON: each one array, on one line.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "cli/source/source.h"

namespace fastpaths {

// All but ASCII is escaped, so no control character of any kind reaches a terminal.
std::string dump_json(const nlohmann::ordered_json& json);

// Keyed by the columns of pg_fast_episodes().
std::string episodes_json(const std::vector<HistoryEpisode>& episodes, bool with_labels);

// Keyed by the columns of pg_fast_titles(), and more.
std::string processes_json(const std::vector<Row>& rows);

// Keyed by the columns of pg_fast_title_history().
std::string title_history_json(const std::vector<TimedTitle>& titles);

// A source that ends with a crash, and those of its processes that are wanted.
struct CrashListing {
  const Source* source;
  Crash crash;
  std::vector<Row> rows;
};

// As processes_json, with "crashed_at", "died_first" and "history" besides.
std::string crashes_json(const std::vector<CrashListing>& crashes);

// What is not UTF-8 becomes the replacement character.
std::string valid_utf8(std::string_view bytes);

}  // namespace fastpaths
