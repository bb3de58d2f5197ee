// The SQL functions behind the views of lock counters: pg_fast_locks, pg_fast_locks_by_backend,
// pg_fast_lock_sizing, pg_fast_lock_spikes, pg_fast_lock_table and pg_fast_shared_locks.
//
// The counters are on the board (our shared memory segment). They are NULL if the lock tap, our callbacks
// that observe the lock requests, has failed its self-test.
//
// Rows adds one column for each call. After following_columns_null_unless(false), all further columns of the
// row are NULL, until following_columns_null_unless(true) is called.
#include "board/statistics.h"
#include "extension/core/sql_function.h"
#include "history/server/query_texts.h"
#include "pg/shared_lock_table.h"

namespace fastpaths {
namespace {

// Adds the columns that pg_fast_locks and pg_fast_locks_by_backend have in common.
void add_request_and_transaction_counts(Rows& rows, const Counts& counts) {
  rows.lock_counters(counts);
  rows.bigint(counts.transactions());
  rows.bigint(counts.overflowed_transactions(board.size_index()));
}

// A spike is a statement that took unusually many locks. Everyone may see its process and its database.
void emit_spike_row(Rows& rows, const Spike& spike, bool shows_details) {
  rows.following_columns_null_unless(shows_details).timestamp(spike.ended_at);
  rows.following_columns_null_unless(true).integer(spike.pid).oid(spike.datid);
  rows.following_columns_null_unless(shows_details)
      .query_id(spike.query_id)
      .bigint(spike.requests)
      .bigint(spike.overflows);
  rows.emit();
}

}  // namespace

SQL_FUNCTION(pg_fast_locks_v1) {
  Rows rows(fcinfo);
  rows.following_columns_null_unless(board.lock_tap_works());
  add_request_and_transaction_counts(rows, total_counts_since_reset(board));
  rows.following_columns_null_unless(true);
  rows.integer(static_cast<int32_t>(slots_at_size(board.size_index())));
  rows.timestamp(board.global_state().stats_reset.get());
  rows.emit();
  return Rows::done();
}

SQL_FUNCTION(pg_fast_locks_by_backend_v1) {
  Rows rows(fcinfo);
  const StatsPrivileges privileges;
  for_each_backend([&](uint32_t proc_number, const BackendIdentity& identity) {
    // A process without a database cannot take fast-path locks on relations.
    if (!OidIsValid(identity.datid)) return;
    rows.integer(identity.pid);
    rows.following_columns_null_unless(board.lock_tap_works() &&
                                       privileges.may_see_activity_of(identity.userid));
    add_request_and_transaction_counts(rows, counts_of_backend(board.backend_entry(proc_number), identity));
    rows.emit();
  });
  return Rows::done();
}

// Returns a row for each size that the fast-path array can have in PostgreSQL 18.
SQL_FUNCTION(pg_fast_lock_sizing_v1) {
  Rows rows(fcinfo);
  const Counts totals = total_counts_since_reset(board);
  // Before PostgreSQL 18, max_locks_per_transaction does not add slots, so the rows are hypothetical.
  const char* note = kFastPathSizeDependsOnSetting
                         ? nullptr
                         : "as on PostgreSQL 18; on this version the setting does not add slots";
  for (uint32_t size_index = 0; size_index < kFastPathSizeCount; ++size_index) {
    const auto slots = static_cast<int32_t>(slots_at_size(size_index));
    const int32_t max_locks_per_transaction = slots;
    const bool is_current = size_index == board.size_index();
    rows.integer(max_locks_per_transaction).integer(slots);
    rows.bigint(totals.overflowed_transactions(size_index), /*has_value=*/board.lock_tap_works());
    rows.boolean(is_current).text(note);
    rows.emit();
  }
  return Rows::done();
}

SQL_FUNCTION(pg_fast_lock_spikes_v1) {
  Rows rows(fcinfo);
  const StatsPrivileges privileges;
  const Timestamp last_reset = board.global_state().stats_reset.get();

  constexpr uint64_t kFirstSequenceNumber = 1;
  auto* spikes = allocate<Spike>(kMaxRecentSpikes);
  size_t count = 0;
  board.recent_events().spikes.ring().for_each(kFirstSequenceNumber, [&](const Spike& spike) {
    if (spike.ended_at < last_reset) return;
    spikes[count] = spike;
    ++count;
  });
  // The ring is not in time order, because the collector (our background worker) fills it from one backend's
  // queue after another.
  std::sort(spikes, spikes + count, [](const Spike& a, const Spike& b) { return a.ended_at < b.ended_at; });

  for (size_t i = 0; i < count; ++i)
    emit_spike_row(rows, spikes[i], privileges.may_see_activity_of(spikes[i].userid));
  return Rows::done();
}

SQL_FUNCTION(pg_fast_lock_table_v1) {
  Rows rows(fcinfo);
  LockTableState& lock_table = board.global_state().lock_table;
  const Timestamp last_reset = board.global_state().stats_reset.get();
  const uint64_t used = count_used_lock_entries();
  const Timestamp now = GetCurrentTimestamp();

  // update_peak() does nothing while another process is writing the peak, so the stored peak may still be
  // lower than `used`.
  lock_table.update_peak(used, now, last_reset);
  LockTablePeak peak = lock_table.peak.get();
  if (peak.reached_at < last_reset || peak.used < used) peak = {used, now};

  rows.bigint(board.header().lock_capacity).bigint(used);
  rows.bigint(peak.used).timestamp(peak.reached_at);
  // An exhaustion is an "out of shared memory" error. Each reset of the statistics starts a new epoch.
  rows.bigint(lock_table.exhaustions.get(board.epoch()));

  const Exhaustion last_exhaustion = lock_table.last_exhaustion.get();
  // This query id is shown only to those who may read the statement's text, which belongs to the role that
  // logged in.
  const bool may_see_query_id = may_read_statements_of(static_cast<Oid>(last_exhaustion.session_user));
  rows.following_columns_null_unless(last_exhaustion.failed_at >= last_reset);
  rows.timestamp(last_exhaustion.failed_at).query_id(may_see_query_id ? last_exhaustion.query_id : 0);
  rows.emit();
  return Rows::done();
}

SQL_FUNCTION(pg_fast_shared_locks_v1) {
  Rows rows(fcinfo);
  const Counts totals = total_counts_since_reset(board);
  for (size_t lock_type = 0; lock_type <= LOCKTAG_LAST_TYPE; ++lock_type) {
    rows.text(LockTagTypeNames[lock_type]);
    rows.bigint(shared_table_requests(totals, lock_type), /*has_value=*/board.lock_tap_works());
    rows.emit();
  }
  return Rows::done();
}

}  // namespace fastpaths
