// The views of the lock counters, the sizing and the spikes.
#include "board/statistics.h"
#include "extension/core/sql_function.h"
#include "history/server/query_texts.h"
#include "pg/shared_lock_table.h"

namespace fastpaths {
namespace {

Rows& add_counts(Rows& rows, const Counts& counts) {
  return rows.lock_counters(counts)
      .bigint(counts.transactions())
      .bigint(counts.overflowed_transactions(board.size_index()));
}

}  // namespace

SQL_FUNCTION(pg_fast_locks_v1) {
  Rows rows(fcinfo);
  add_counts(rows.only_if(board.lock_tap_works()), total_counts(board)).only_if(true);
  rows.integer(static_cast<int32_t>(slots_at_size(board.size_index())))
      .timestamp(board.shared().stats_reset.get())
      .emit();
  return Rows::done();
}

SQL_FUNCTION(pg_fast_locks_by_backend_v1) {
  Rows rows(fcinfo);
  const StatsPrivileges privileges;
  for_each_backend([&](uint32_t proc_number, const BackendIdentity& owner) {
    if (!OidIsValid(owner.datid)) return;
    rows.integer(owner.pid).only_if(board.lock_tap_works() && privileges.may_see(owner.userid));
    add_counts(rows, counts_of_backend(board.backend_entry(proc_number), owner)).emit();
  });
  return Rows::done();
}

SQL_FUNCTION(pg_fast_lock_sizing_v1) {
  Rows rows(fcinfo);
  const Counts totals = total_counts(board);
  const char* note =
      kSlotsFollowSetting ? nullptr : "as on PostgreSQL 18; on this version the setting does not add slots";
  for (uint32_t level = 0; level < kFastPathSizes; ++level) {
    const auto slots = static_cast<int32_t>(slots_at_size(level));
    rows.integer(slots).integer(slots).bigint(totals.overflowed_transactions(level), board.lock_tap_works());
    rows.boolean(level == board.size_index()).text(note).emit();
  }
  return Rows::done();
}

SQL_FUNCTION(pg_fast_lock_spikes_v1) {
  Rows rows(fcinfo);
  const StatsPrivileges privileges;
  const Timestamp reset = board.shared().stats_reset.get();
  auto* spikes = allocate<Spike>(kKeptSpikes);
  Spike* end = spikes;
  board.recent_events().spikes.ring().for_each(1, [&](const Spike& spike) {
    if (spike.at >= reset) *end++ = spike;
  });
  // The collector drains one backend's queue after another.
  std::sort(spikes, end, [](const Spike& a, const Spike& b) { return a.at < b.at; });
  for (const Spike* spike = spikes; spike != end; ++spike) {
    const bool visible = privileges.may_see(spike->userid);
    rows.only_if(visible).timestamp(spike->at).only_if(true).integer(spike->pid).oid(spike->datid);
    rows.only_if(visible).query_id(spike->query_id).bigint(spike->locks).bigint(spike->overflows).emit();
  }
  return Rows::done();
}

// pg_fast_lock_table and pg_fast_shared_locks.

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
