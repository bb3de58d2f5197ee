// See exhaustion.h.
#include "locks/server/exhaustion.h"

#include "extension/core/globals.h"
#include "locks/server/statement_identity.h"
#include "pg/shared_lock_table.h"

namespace fastpaths {
namespace {

// When the table is full, all fail at once.
constexpr int64_t kBetweenCensuses = kMicrosPerSecond / 10;

emit_log_hook_type prev_emit_log_hook;

LockTableUsage recent_census(LockTableState& facts, Timestamp now) {
  Timestamp began = facts.usage_count_started_at.load();
  if ((now >= began && now < began + kBetweenCensuses) ||
      !facts.usage_count_started_at.compare_exchange_strong(began, now))
    return facts.last_usage.get();
  LockTableUsage census = count_lock_table_usage();
  census.at = now;
  facts.last_usage.try_store(census);
  return census;
}

// Predicate locks have the same message, from another file.
bool is_unseen_exhaustion(const ErrorData& error) {
  const auto is = [](const char* text, std::string_view wanted) { return text != nullptr && text == wanted; };
  return is(error.message_id, "out of shared memory") && is(error.filename, "lock.c") &&
         !(backend.locks().is_counting() && is(error.funcname, "LockAcquireExtended"));
}

void on_log(ErrorData* error) {
  if (error->sqlerrcode == ERRCODE_OUT_OF_MEMORY && backend.own().is_attached() &&
      is_unseen_exhaustion(*error))
    note_exhaustion();
  if (prev_emit_log_hook != nullptr) prev_emit_log_hook(error);
}

}  // namespace

void note_exhaustion() {
  LockTableState& facts = board.shared().lock_table;
  const Timestamp now = GetCurrentTimestamp();
  const Epoch epoch = board.epoch();
  const auto [own, advisory] = count_own_holds();
  const LockTableUsage census = recent_census(facts, now);
  const bool was_others = 2 * own < census.holds;
  if (was_others) facts.last_usage_by_others.try_store(census);
  facts.note_use(census.at == now ? entries_used(census.objects, census.holds) : own, now,
                 board.shared().stats_reset.get());

  DiagnosedOverflows verdict = verdict_of_failure(was_others ? kLockTableFullByOthers : kFilledLockTable,
                                                  backend.locks().take_unexamined_overflows(), own);
  verdict.diagnosis.is_mostly_advisory = 2 * advisory > own ? 1 : 0;
  verdict.values[kLastDiagnosed] = now;
  const DiagnosisKey key{statement_key(), statement_session_user(), verdict.diagnosis};
  QueryTable::Values only_text{};
  only_text[kLastUsed] = now;
  add_to_queries(key.query, only_text, epoch, EvictionPolicy::kLeastRecentlyUsed);
  board.diagnoses(epoch, backend.own().proc_number())
      .add(key, verdict.values, EvictionPolicy::kLeastRecentlyUsed);
  facts.last_exhaustion.try_store({now, key.query.query_id, key.session_user});
  facts.exhaustions.start(epoch, 0);
  facts.exhaustions.add(epoch, 1);
}

void install_exhaustion_hook() { prev_emit_log_hook = std::exchange(emit_log_hook, on_log); }

}  // namespace fastpaths
