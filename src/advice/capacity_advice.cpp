// Computes the value of max_locks_per_transaction to recommend, and writes the advice about that setting and
// about the shared lock table. The setting sizes the shared lock table on every version. From PostgreSQL 18
// on, it also sets the number of fast-path slots.
#include "advice/capacity_advice.h"

namespace fastpaths {
namespace {

constexpr const char* kMaxLocksSetting = "max_locks_per_transaction";

uint64_t lock_memory_bytes(const LockSettings& settings, uint64_t max_locks, bool slots_follow_setting) {
  const uint64_t table_bytes = max_locks * settings.max_lock_holders * settings.table_bytes_per_lock;
  if (!slots_follow_setting) return table_bytes;

  // A group of fast-path slots has one word of lock bits, and an OID for each slot.
  constexpr uint64_t kBytesPerGroup = sizeof(uint64_t) + kSlotsPerGroup * sizeof(uint32_t);
  const uint64_t groups = slots_at_size(size_index_for_setting(max_locks)) / kSlotsPerGroup;
  return table_bytes + groups * kBytesPerGroup * settings.fast_path_arrays;
}

// ---- More fast-path slots ----

// Returns how many of the transactions that overflowed the fast-path slots would have fitted into a larger
// array, of 2^size_index groups of 16 slots.
uint64_t transactions_cured_at(uint32_t size_index, const Workload& workload) {
  return workload.totals.overflowed_transactions(workload.settings.size_index) -
         workload.totals.overflowed_transactions(size_index);
}

// Returns the size index of the fast-path array to recommend, if any. A transaction is "curable" if the
// largest array would have had enough slots for it.
std::optional<uint32_t> choose_size_index(const Workload& workload) {
  // With at least this many curable transactions, the workload counts as steady. Its largest transactions,
  // such as a dump, are then ignored as outliers: one in a hundred, and at least two.
  constexpr uint64_t kMinSteadyTransactions = 10;
  constexpr uint64_t kMinOutliers = 2;
  // A workload that is not steady does not justify a much larger array.
  constexpr uint32_t kMaxDoublingsIfNotSteady = 4;

  const uint64_t curable = transactions_cured_at(kFastPathSizeCount - 1, workload);
  if (curable == 0) return std::nullopt;
  const bool is_steady = curable >= kMinSteadyTransactions;
  const uint64_t outliers = is_steady ? std::max(curable / 100, kMinOutliers) : 0;

  uint32_t size_index = workload.settings.size_index;
  while (transactions_cured_at(size_index, workload) < curable - outliers) ++size_index;
  if (!is_steady && size_index > workload.settings.size_index + kMaxDoublingsIfNotSteady) return std::nullopt;
  return size_index;
}

const char* describe_total_wait(const Workload& workload) {
  if (!workload.waited_ms) return "Waits on LWLock:LockManager are not known.";
  if (*workload.waited_ms == 0)
    return "No backend was seen waiting on LWLock:LockManager, so this needs no action now.";
  const bool is_serious_wait = *workload.waited_ms >= workload.least_serious_wait_ms;
  return format("Backends were seen waiting on LWLock:LockManager for %s in all%s.",
                duration_text(*workload.waited_ms),
                is_serious_wait ? "" : ", which is too little to need action now");
}

// ---- Requests that cannot use the fast path ----

uint64_t non_overflow_requests(const Counts& totals, size_t lock_type) {
  const uint64_t overflows = lock_type == kRelationLock ? totals[kOverflows] : 0;
  return shared_table_requests(totals, lock_type) - overflows;
}

size_t most_requested_lock_type(const Counts& totals) {
  size_t top_type = 0;
  for (size_t type = 1; type < kLockTypeCount; ++type)
    if (non_overflow_requests(totals, type) > non_overflow_requests(totals, top_type)) top_type = type;
  return top_type;
}

const char* how_to_request_fewer(size_t lock_type) {
  switch (lock_type) {
    case kAdvisoryLock:
      return "Take fewer advisory locks, such as one for a whole batch, and do not poll with "
             "pg_try_advisory_lock().";
    case kPageLock:
      return "A GIN index with fastupdate takes page locks to clean its pending list. Turning fastupdate off "
             "for the index ends these locks, but makes each insert slower.";
    case kExtendLock: return "Many backends extend the same tables. Write from fewer connections.";
    case kRelationLock:
    case kObjectLock:
      return "These requests come from DDL and LOCK TABLE, from statements on the tables that those commands "
             "lock, and from each new connection. Run fewer of these at the same time.";
    default:
      return "Each transaction and savepoint that writes takes one such lock, and so does each wait for a "
             "row. Use fewer savepoints and fewer connections, and spread the writes over more rows.";
  }
}

}  // namespace

const char* set_max_locks_sql(uint64_t max_locks) {
  return format("ALTER SYSTEM SET max_locks_per_transaction = %llu;", Count{max_locks});
}

const char* added_memory_text(const LockSettings& settings, uint64_t max_locks, bool slots_follow_setting) {
  const uint64_t current_bytes =
      lock_memory_bytes(settings, settings.max_locks, settings.slots_follow_setting != 0);
  return size_text(lock_memory_bytes(settings, max_locks, slots_follow_setting) - current_bytes);
}

std::optional<Advice> advise_more_slots(const Workload& workload) {
  const std::optional<uint32_t> size_index = choose_size_index(workload);
  if (!size_index) return std::nullopt;

  // A value below the current setting would shrink the shared lock table.
  const uint64_t max_locks = std::max<uint64_t>(slots_at_size(*size_index), workload.settings.max_locks);
  const uint64_t overflowed = workload.totals.overflowed_transactions(workload.settings.size_index);
  const uint64_t cured = transactions_cured_at(size_index_for_setting(max_locks), workload);

  const char* effect = format(
      "gives enough slots to %llu of the %s that overflowed since %s (%llu%%), and adds %s of shared memory",
      Count{cured}, count_with_noun(overflowed, "transaction"), workload.since,
      Count{cured * 100 / overflowed},
      added_memory_text(workload.settings, max_locks, /*slots_follow_setting=*/true));
  AdviceText text{};
  if (workload.settings.slots_follow_setting != 0) {
    text.advice = format("Set max_locks_per_transaction = %llu, on standbys first, and restart. That %s. %s",
                         Count{max_locks}, effect, describe_total_wait(workload));
    text.fix = set_max_locks_sql(max_locks);
  } else {
    text.advice = format(
        "This version has 16 slots, and max_locks_per_transaction does not add any. From PostgreSQL 18 on, "
        "it sets the number of slots, with a default of 64 on 18 and of 128 on 19. After an upgrade, a "
        "setting of %llu %s. %s",
        Count{max_locks}, effect, describe_total_wait(workload));
  }

  const char* kind = workload.settings.slots_follow_setting != 0 ? "raise_setting" : "upgrade";
  Advice advice{workload.severity_of_wait(workload.waited_ms), kind, kMaxLocksSetting, text};
  advice.calls = overflowed;
  advice.overflows = workload.totals[kOverflows];
  advice.waited_ms = workload.waited_ms;
  advice.is_secondary = true;
  return advice;
}

uint64_t non_overflow_shared_requests(const Counts& totals) {
  uint64_t requests = 0;
  for (size_t type = 0; type < kLockTypeCount; ++type) requests += non_overflow_requests(totals, type);
  return requests;
}

Advice advise_on_shared_locks(uint64_t waited_ms, const Workload& workload) {
  const uint64_t overflows = workload.totals[kOverflows];
  const size_t top_type = most_requested_lock_type(workload.totals);
  const uint64_t top_type_requests = non_overflow_requests(workload.totals, top_type);
  const bool overflows_dominate = overflows > top_type_requests;
  const char* type_name = kLockTypeNames[overflows_dominate ? size_t{kRelationLock} : top_type].data();

  const char* main_requests =
      overflows_dominate
          ? format(
                "%s were overflows. Overflows also delay the COMMIT that releases them, and every other "
                "backend that needs the shared lock table. Follow the advice in the other rows.",
                number_text(overflows))
          : format("%s were for %s locks that never use the fast path, so more slots will not help. %s",
                   number_text(top_type_requests), type_name, how_to_request_fewer(top_type));
  const char* text = format(
      "Since %s, statements such as this one were seen waiting on LWLock:LockManager. The cause of %s of "
      "these waits is not known. Of the %s requests that went to the shared lock table, %s",
      workload.since, duration_text(waited_ms),
      number_text(non_overflow_shared_requests(workload.totals) + overflows), main_requests);

  Advice advice{workload.severity_of_wait(waited_ms), "shared_locks", type_name, {text}};
  advice.waited_ms = waited_ms;
  advice.is_secondary = overflows_dominate;
  return advice;
}

Advice advise_on_deadlock_checks(uint64_t waited_ms, uint64_t longest_queue, const Workload& workload) {
  const char* text = format(
      "Backends were seen waiting on LWLock:LockManager for %s while up to %llu were queued for heavyweight "
      "locks. That queue is the likely cause, and more slots would not help: each waiter that reaches "
      "deadlock_timeout locks the whole shared lock table while it checks for a deadlock. End the queue at "
      "its root blocker, which pg_fastps --blockers shows. With a lock_timeout below deadlock_timeout, a "
      "waiting statement fails before it runs the check.",
      duration_text(waited_ms), Count{longest_queue});
  Advice advice{workload.severity_of_wait(waited_ms), "deadlock_checks", "deadlock_timeout", {text}};
  advice.waited_ms = waited_ms;
  return advice;
}

Advice advise_on_unattributed(uint64_t overflows) {
  const char* text =
      "The table in which pg_fastpaths records relations is full, so these overflows are missing from the "
      "views by relation and by query. Call pg_fast_reset(), or raise pg_fastpaths.max_relations and "
      "restart.";
  Advice advice{Severity::kHarmless, "unattributed", "pg_fastpaths.max_relations", {text}};
  advice.overflows = overflows;
  advice.is_secondary = true;
  return advice;
}

}  // namespace fastpaths
