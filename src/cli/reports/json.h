// Formats the reports for --json. Each report is one array of objects, on one line that ends with a newline.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "cli/source/crashed_board.h"

namespace fastpaths {

// Returns the JSON text and a newline. Every character that is not ASCII is escaped, so that no Unicode
// control character can reach a terminal.
std::string dump_json(const nlohmann::ordered_json& json);

// Replaces each invalid UTF-8 sequence with U+FFFD, the replacement character.
std::string to_valid_utf8(std::string_view bytes);

// An episode is a long or blocking statement, wait or idle transaction. The keys are the columns of
// pg_fast_episodes(). `with_labels` adds "query_label", which identifies a statement whose text is not shown.
std::string episodes_json(const std::vector<DecodedEpisode>& episodes, bool with_labels);

// Each object has a key for every Column that has a json_key. These include all the columns of
// pg_fast_titles().
std::string processes_json(const std::vector<ProcessRow>& rows);

// The keys are the columns of pg_fast_title_history().
std::string title_history_json(const std::vector<TimedTitle>& titles);

// A crashed server, with the processes that the options select from it.
struct CrashListing {
  const CrashedBoard* board;
  std::vector<ProcessRow> rows;
};

// Like processes_json(), with the additional keys "crashed_at", "died_first" and "history".
std::string crashes_json(const std::vector<CrashListing>& crashes);

}  // namespace fastpaths
