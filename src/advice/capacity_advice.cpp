// See capacity_advice.h.
#include "advice/capacity_advice.h"

namespace fastpaths {
namespace {

constexpr const char* kSetting = "max_locks_per_transaction";

// What a failed statement needed is not known, so it gets this many times what there was.
constexpr uint64_t kMarginOfUnknown = 4;
constexpr uint64_t kMarginOfKnown = 2;

// A setting need not serve one transaction in a hundred, nor the odd one among few.
constexpr uint64_t kLeftOutOneIn = 100;
constexpr uint64_t kOddOnes = 2;
constexpr uint64_t kSteadyTransactions = 10;
constexpr uint32_t kMostLevelsForFew = 4;

const char* set_to(uint64_t value, Format format) {
  return format("ALTER SYSTEM SET %s = %llu;", kSetting, Count{value});
}

const char* price_of(uint64_t value, const Workload& w, bool slots_follow_setting) {
  return size_text(w.format, w.lock_memory(value, slots_follow_setting) -
                                 w.lock_memory(w.max_locks, w.slots_follow_setting));
}

const char* fewer_locks(const Evidence& e, Format format) {
  if (e.is_mostly_advisory)
    return "Hold fewer advisory locks at once, and release each before taking more: a commit releases only "
           "those of the pg_advisory_xact functions.";
  if (e.tree_locks != 0)
    return format(
        "A query that reads all of %s takes %llu. Filter on its partition key, so that planning locks fewer.",
        e.table, Count{e.tree_locks});
  return "Do the work in batches, with a commit after each.";
}

const char* less_of(size_t type) {
  if (type == kAdvisoryLock)
    return "Take fewer, such as one for a batch, and do not poll with pg_try_advisory_lock().";
  if (type == kPageLock)
    return "A GIN index with fastupdate takes those to clean its pending list. Turning fastupdate off for it "
           "ends them, and makes each insert slower.";
  if (type == kExtendLock) return "Many backends extend the same tables. Write in fewer connections.";
  if (type == kRelationLock || type == kObjectLock)
    return "Those come from DDL and LOCK TABLE, from statements that meet their locks, and from each new "
           "connection. Run less of that at once.";
  return "Each transaction and savepoint that writes takes one, and so does each wait for a row. Write in "
         "fewer, larger transactions, and spread them over more rows.";
}

}  // namespace

Words about_exhaustion(const Evidence& e, const Workload& w) {
  const uint64_t own = e.values[kMaxLocks];
  const uint64_t held = std::max(own, w.holds_when_full);
  const bool is_known = e.cause == kFilledLockTable && e.tree_locks != 0;
  const uint64_t needed = is_known ? kMarginOfKnown * std::max(e.tree_locks, held) : kMarginOfUnknown * held;
  uint64_t value = 1;
  while (value <= w.max_locks || value * w.lock_table_shares < needed) value *= 2;

  const char* times = counted(w.format, e.values[kDiagnosedCalls], "time");
  const char* where = e.other_database != nullptr ? w.format(" in the database %s", e.other_database) : "";
  const char* story =
      e.cause == kFilledLockTable
          ? w.format(
                "This statement%s failed %s with \"out of shared memory\": it filled the shared lock table, "
                "which can fail other connections too. Its session held %llu locks there when it was cut "
                "short, so that is a lower bound. %s",
                where, times, Count{own}, fewer_locks(e, w.format))
          : w.format(
                "Statements such as this one%s failed %s with \"out of shared memory\", because others had "
                "filled the shared lock table.%s End those transactions sooner, or have them take fewer "
                "locks. The failed ones held up to %llu themselves, a lower bound of their need.",
                where, times, w.holders != nullptr ? w.holders : "", Count{own});
  return {
      w.format("%s Or set %s = %llu, on standbys first, and restart. That makes room for %llu locks, %s, and "
               "adds %s of shared memory. It works on every version: fast-path slots are not the cause.",
               story, kSetting, Count{value}, Count{value * w.lock_table_shares},
               is_known ? "enough for two such queries at once" : "at least four times what was held",
               price_of(value, w, w.slots_follow_setting)),
      set_to(value, w.format)};
}

std::optional<Advice> advise_more_slots(const Workload& w) {
  const Counts& totals = w.totals;
  const uint64_t overflowed = totals.overflowed_transactions(w.level);
  const uint64_t curable = overflowed - totals.overflowed_transactions(kFastPathSizes - 1);
  const bool is_steady = curable >= kSteadyTransactions;
  const uint64_t to_cure = curable - (is_steady ? std::max(curable / kLeftOutOneIn, kOddOnes) : 0);
  uint32_t level = w.level;
  while (overflowed - totals.overflowed_transactions(level) < to_cure) ++level;
  if (curable == 0 || (!is_steady && level > w.level + kMostLevelsForFew)) return std::nullopt;

  // A smaller value than the present one would shrink the shared table.
  const uint64_t value = std::max<uint64_t>(slots_at_size(level), w.max_locks);
  const uint64_t cured = overflowed - totals.overflowed_transactions(size_index_for_setting(value));
  const char* effect =
      w.format("serves %llu of the %s that overflowed since %s (%llu%%), and adds %s of shared memory",
               Count{cured}, counted(w.format, overflowed, "transaction"), w.since,
               Count{cured * 100 / overflowed}, price_of(value, w, true));
  const char* harm = !w.waited_ms ? "Waits on LWLock:LockManager are not known."
                     : *w.waited_ms == 0
                         ? "Nobody was seen waiting on LWLock:LockManager, so this needs no action now."
                         : w.format("Backends were seen waiting on LWLock:LockManager for %s in all.",
                                    duration_text(w.format, *w.waited_ms));
  Advice advice{
      severity_of(w.waited_ms), w.slots_follow_setting ? "raise_setting" : "upgrade", kSetting, {nullptr}};
  advice.words = w.slots_follow_setting
                     ? Words{w.format("Set %s = %llu, on standbys first, and restart. That %s. %s", kSetting,
                                      Count{value}, effect, harm),
                             set_to(value, w.format)}
                     : Words{w.format("This version has 16 slots, and %s does not add any. After an upgrade "
                                      "to PostgreSQL 18 it does, with a default of 64 there and of 128 on "
                                      "19: a setting of %llu %s. %s",
                                      kSetting, Count{value}, effect, harm)};
  advice.calls = overflowed;
  advice.overflows = totals[kOverflows];
  advice.waited_ms = w.waited_ms;
  advice.is_summary = true;
  return advice;
}

uint64_t other_shared_requests(const Counts& totals) {
  uint64_t all = 0;
  for (size_t type = 0; type < kLockTypes; ++type) all += shared_requests(totals, type);
  return all - totals[kOverflows];
}

Advice advise_on_shared_locks(uint64_t waited_ms, const Workload& w) {
  const auto others = [&](size_t type) {
    return shared_requests(w.totals, type) - (type == kRelationLock ? w.totals[kOverflows] : 0);
  };
  size_t most = 0;
  for (size_t type = 0; type < kLockTypes; ++type) most = others(type) > others(most) ? type : most;
  const bool by_overflows = w.totals[kOverflows] > others(most);
  const char* type = kLockTypeNames[by_overflows ? size_t{kRelationLock} : most].data();
  Advice advice{Severity::kWaiting, "shared_locks", type, {nullptr}};
  advice.words.advice = w.format(
      "Since %s, statements such as this one were seen waiting on LWLock:LockManager for %s that no row of "
      "their own accounts for. Of the %llu requests that went to the shared lock table, %s",
      w.since, duration_text(w.format, waited_ms),
      Count{other_shared_requests(w.totals) + w.totals[kOverflows]},
      by_overflows
          ? w.format("%llu were overflows, which also hold up whoever else needs that table, and the COMMIT "
                     "that releases them. Follow the other rows.",
                     Count{w.totals[kOverflows]})
          : w.format("%llu were for %s locks that never use the fast path, so more slots will not help. %s",
                     Count{others(most)}, type, less_of(most)));
  advice.waited_ms = waited_ms;
  advice.is_summary = by_overflows;
  return advice;
}

Advice advise_on_unattributed(uint64_t overflows) {
  Advice advice{Severity::kHarmless,
                "unattributed",
                "pg_fastpaths.max_relations",
                {"The table of relations is full, so these overflows have no row in the views by relation "
                 "and by query. Call pg_fast_reset(), or raise pg_fastpaths.max_relations and restart."}};
  advice.overflows = overflows;
  advice.is_summary = true;
  return advice;
}

}  // namespace fastpaths
