// pg_fast_lock_table and pg_fast_shared_locks.
#include "board/statistics.h"
#include "extension/core/sql_function.h"
#include "history/server/query_texts.h"
#include "pg/shared_lock_table.h"

namespace fastpaths {

SQL_FUNCTION(pg_fast_lock_table_v1) {
  Rows rows(fcinfo);
  LockTableState& facts = board.shared().lock_table;
  const Timestamp reset = board.shared().stats_reset.get();
  const uint64_t used = lock_table_used();
  const Timestamp now = GetCurrentTimestamp();
  facts.note_use(used, now, reset);
  // Another may be writing it.
  const LockTablePeak known = facts.peak.get();
  const LockTablePeak peak = known.at >= reset && known.used >= used ? known : LockTablePeak{used, now};
  rows.bigint(board.header().lock_capacity).bigint(used).bigint(peak.used).timestamp(peak.at);
  rows.bigint(facts.exhaustions.get(board.epoch()));
  const Exhaustion last = facts.last_exhaustion.get();
  rows.only_if(last.at >= reset).timestamp(last.at);
  rows.query_id(may_read_statements_of(static_cast<Oid>(last.session_user)) ? last.query_id : 0).emit();
  return Rows::done();
}

SQL_FUNCTION(pg_fast_shared_locks_v1) {
  Rows rows(fcinfo);
  const Counts totals = total_counts(board);
  for (size_t type = 0; type <= LOCKTAG_LAST_TYPE; ++type)
    rows.text(LockTagTypeNames[type]).bigint(shared_requests(totals, type), board.lock_tap_works()).emit();
  return Rows::done();
}

}  // namespace fastpaths
