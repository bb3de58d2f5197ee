// When the shared lock table is full, finds out whether this backend or other backends have filled it, and
// records the answer and the failed statement on the board (our shared memory segment). This can run inside
// the lock manager, so it must not allocate memory, wait or raise an error.
#include "locks/server/exhaustion.h"

#include "extension/core/globals.h"
#include "locks/server/statement_identity.h"
#include "pg/shared_lock_table.h"

namespace fastpaths {
namespace {

// When the table is full, many backends fail at once. For this long, they all use the result of one scan of
// the table.
constexpr int64_t kMinMicrosBetweenScans = kMicrosPerSecond / 10;

emit_log_hook_type prev_emit_log_hook;

// Scans the shared lock table to find who has entries in it. If another backend has just started such a scan,
// returns the last stored result instead.
LockTableUsage recent_lock_table_usage(LockTableState& lock_table, Timestamp now) {
  Timestamp last_scan_start = lock_table.usage_count_started_at.load();
  const bool is_last_scan_recent = now >= last_scan_start && now < last_scan_start + kMinMicrosBetweenScans;
  if (is_last_scan_recent) return lock_table.last_usage.get();

  const bool is_our_turn = lock_table.usage_count_started_at.compare_exchange_strong(last_scan_start, now);
  if (!is_our_turn) return lock_table.last_usage.get();

  LockTableUsage usage = count_lock_table_usage();
  usage.counted_at = now;
  for (LockHolder& holder : usage.holders) {
    if (holder.pid == 0) continue;
    const BackendIdentity identity = board.backend_entry(holder.proc_number).identity.get();
    if (identity.pid != holder.pid) continue;
    holder.usename = identity.usename;
    holder.application_name = identity.application_name;
  }
  lock_table.last_usage.try_store(usage);
  return usage;
}

// Adds a diagnosis (the cause of the failure, for pg_fast_advice()) to the board, and returns its key.
// `epoch` numbers the period since the last reset of the statistics.
DiagnosisKey record_failed_statement(OverflowCause cause, uint64_t own_locks, uint64_t own_advisory_locks,
                                     Epoch epoch, Timestamp now) {
  DiagnosedOverflows diagnosed =
      diagnose_full_lock_table(cause, backend.locks().take_unexamined_overflows(), own_locks);
  if (is_dump_application(backend.own().identity().application_name.view())) {
    diagnosed.diagnosis.lock_user = kDumpLockUser;
  } else if (2 * own_advisory_locks > own_locks) {
    diagnosed.diagnosis.lock_user = kAdvisoryLockUser;
  }
  diagnosed.values[kLastDiagnosed] = now;
  const DiagnosisKey key{current_query_key(), statement_session_user(), diagnosed.diagnosis};

  // The advice gets the statement's text from the table of queries. This makes a row there, without counts.
  QueryTable::Values query_values{};
  query_values[kLastUsed] = now;
  add_to_query_table(key.query, query_values, epoch, EvictionPolicy::kLeastRecentlyUsed);

  const DiagnosisTable diagnoses = board.diagnoses(epoch, backend.own().proc_number());
  diagnoses.add(key, diagnosed.values, EvictionPolicy::kLeastRecentlyUsed);
  return key;
}

bool error_field_equals(const char* field, std::string_view expected) {
  return field != nullptr && field == expected;
}

// Whether the error reports a full lock table that has not been recorded yet. The lock tap (our callbacks in
// the LOCALLOCK table) records the failures of LockAcquireExtended() while it is counting.
bool is_exhaustion_missed_by_tap(const ErrorData& error) {
  if (error.sqlerrcode != ERRCODE_OUT_OF_MEMORY) return false;
  if (!error_field_equals(error.message_id, "out of shared memory")) return false;
  // Predicate locks fail with the same message, but from another file.
  if (!error_field_equals(error.filename, "lock.c")) return false;
  const bool was_seen_by_tap =
      backend.locks().is_counting() && error_field_equals(error.funcname, "LockAcquireExtended");
  return !was_seen_by_tap;
}

void on_emit_log(ErrorData* error) {
  if (backend.own().is_attached() && is_exhaustion_missed_by_tap(*error)) record_lock_table_exhaustion();
  if (prev_emit_log_hook != nullptr) prev_emit_log_hook(error);
}

}  // namespace

void record_lock_table_exhaustion() {
  LockTableState& lock_table = board.global_state().lock_table;
  const Timestamp now = GetCurrentTimestamp();
  const Epoch epoch = board.epoch();
  const auto [own_locks, own_advisory_locks] = count_own_proclocks();
  const LockTableUsage usage = recent_lock_table_usage(lock_table, now);

  // Other backends are the cause if this backend has less than half of the table's PROCLOCKs.
  const bool was_filled_by_others = 2 * own_locks < usage.proclock_entries;
  if (was_filled_by_others) lock_table.last_usage_by_others.try_store(usage);

  // Unless this call has scanned the table itself, only this backend's own entries are certain to be in use.
  const bool is_usage_current = usage.counted_at == now;
  const uint64_t used_entries =
      is_usage_current ? lock_table_entries_used(usage.lock_entries, usage.proclock_entries) : own_locks;
  lock_table.update_peak(used_entries, now, board.global_state().stats_reset.get());

  const OverflowCause cause = was_filled_by_others ? kLockTableFullByOthers : kFilledLockTable;
  const DiagnosisKey key = record_failed_statement(cause, own_locks, own_advisory_locks, epoch, now);
  lock_table.last_exhaustion.try_store({now, key.query.query_id, key.session_user});
  lock_table.exhaustions.start_epoch(epoch, /*value=*/0);
  lock_table.exhaustions.add(epoch, 1);
}

void install_exhaustion_hook() {
  prev_emit_log_hook = emit_log_hook;
  emit_log_hook = on_emit_log;
}

}  // namespace fastpaths
