// Converts a sample of the lock queues to the rows from which the tree of --blockers is drawn.
#pragma once

#include "cli/source/history_source.h"

namespace fastpaths {

// The ages in the rows are measured up to `time`. With `uses_labels`, a label stands for each missing
// statement.
std::vector<ProcessRow> queues_to_rows(const ServerInfo& server, const QueueSample& queues, Timestamp time,
                                       bool uses_labels);

// Returns nullopt unless the text is a JSON array of integers.
std::optional<std::vector<int32_t>> parse_pid_array(std::string_view text);

}  // namespace fastpaths
