// Implements pg_fastps --top, which sums the sampled time of a period by statement, wait event, application,
// database or role. The HTML report labels and sums its samples with the same functions.
#pragma once

#include "cli/reports/report.h"

namespace fastpaths {

// A sample group is a combination of statement, wait event, application, database and role. When a second has
// too many groups, the server combines the smallest into one group, which gets this label.
constexpr const char* kOtherLabel = "(other)";

// Returns the group's statement on one line. If there is no text, it returns a label in parentheses with the
// query id, the hash of the text, or the backend type.
std::string describe_query(const DecodedSampleGroup& group);

// Returns a text that is equal for the groups that a table shows as one statement.
std::string identity_of_statement(const DecodedSampleGroup& group);

// Returns a label such as "Lock:relation", or "CPU" if the group has no wait event.
std::string describe_wait(const DecodedSampleGroup& group);

// Returns a table or JSON, with the most time first.
ReportOutput report_top(const HistorySource& source, const Options& options);

// Returns the same table for a given window. `group_by` is in the syntax of --by.
std::string format_top(const HistorySource& source, Window window, const std::string& group_by,
                       const TableLayout& layout);

}  // namespace fastpaths
