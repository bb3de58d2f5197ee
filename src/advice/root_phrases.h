// Describes root blockers, the objects that they hold, and the SQL that ends a queue.
#pragma once

#include "advice/blame_causes.h"

namespace fastpaths {

// Returns a text such as "pid 7 of the application web (role ann, database shop)".
const char* describe_root(const BlameGroup& root);

// Returns the value for the column "object" that stands for the root.
const char* root_object(const BlameGroup& root);

// These return null if the text is not known, or if the reader may not see it. The first returns the name of
// the relation or the key of the advisory lock, and the second a text such as "a row of orders".
const char* awaited_name(const BlameGroup& root, const AdviceContext& context);
const char* awaited_description(const BlameGroup& root, const AdviceContext& context);

// Returns the name that the cause's roots have most often, or null.
const char* main_awaited_name(const BlameCause& cause, const AdviceContext& context);

// Lists what the cause's waiters waited for most. Returns "locks" or "a buffer pin" if that is not known.
const char* list_awaited_objects(const BlameCause& cause, const AdviceContext& context);

// Returns a sentence that lists the earlier statements of the root's transaction that wrote or locked, or
// null.
const char* describe_locking_statements(const BlameGroup& root, const AdviceContext& context);

// Returns a text such as ', which was idle after "SELECT 1"', or an empty text if the statement is not known.
const char* describe_activity(const BlamedRoot& root, const AdviceContext& context);

// Returns the worst root that is still blocking, or null.
const BlamedRoot* find_present_root(const BlameCause& cause, const AdviceContext& context);

// Returns SQL that calls pg_cancel_backend or pg_terminate_backend on a process. The call does nothing unless
// the process still meets `condition`, and the column `start_column` of pg_stat_activity is before `seen_at`.
// So it cannot hit a later transaction, or another process with the same pid.
const char* guarded_signal_sql(const char* function, int32_t pid, const char* start_column, Timestamp seen_at,
                               const char* condition);

}  // namespace fastpaths
