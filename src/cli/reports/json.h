// The reports as JSON: each one array, on one line.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "cli/source/crashed_board.h"

namespace fastpaths {

// All but ASCII is escaped, so no control character of any kind reaches a terminal.
std::string dump_json(const nlohmann::ordered_json& json);

// Keyed by the columns of pg_fast_episodes().
std::string episodes_json(const std::vector<DecodedEpisode>& episodes, bool with_labels);

// Keyed by the columns of pg_fast_titles(), and more.
std::string processes_json(const std::vector<ProcessRow>& rows);

// Keyed by the columns of pg_fast_title_history().
std::string title_history_json(const std::vector<TimedTitle>& titles);

// A crashed board, and those of its processes that the options select.
struct CrashListing {
  const CrashedBoard* board;
  std::vector<ProcessRow> rows;
};

// As processes_json, with "crashed_at", "died_first" and "history" besides.
std::string crashes_json(const std::vector<CrashListing>& crashes);

// What is not UTF-8 becomes the replacement character.
std::string to_valid_utf8(std::string_view bytes);

}  // namespace fastpaths
