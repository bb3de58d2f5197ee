// See statement_report.h.
#include "server/backend/statement_report.h"

#include "server/backend/backend.h"

namespace fastpaths {
namespace {

// What Parse and Bind left for the statement's end.
struct Unfinished {
  uint64_t query_id;
  StatementLocks locks;
  decltype(QueryText::text) text;  // only if it may be logged
} unfinished;

// The start of the last statement that was counted as a call. Over the extended protocol its commit comes
// later.
Timestamp counted_statement;

const StatementState& statement() { return backend.statement(); }
const StatementLocks& statement_locks() { return backend.locks().statement(); }

std::string_view statement_text() {
  const char* text = debug_query_string;
  // At a commit or an exit, only the server's record of the activity still has it.
  if (text == nullptr && statement().query_id() != 0 && MyBEEntry != nullptr)
    text = MyBEEntry->st_activity_raw;
  if (text == nullptr) return {};
  const TextPlace& place = statement().place();
  int location = text == place.message ? place.location : -1;
  int length = text == place.message ? place.length : 0;
  text = CleanQuerytext(text, &location, &length);
  return {text, static_cast<size_t>(length)};
}

std::string_view clipped(std::string_view text) {
  return text.substr(0, pg_mbcliplen(text.data(), static_cast<int>(text.size()), sizeof(QueryText::text)));
}

// The role that logged in, whichever it has become since.
Oid sender() {
  const Slot* leader = leader_slot();
  return leader != nullptr ? leader->owner.get().userid : backend.own().owner().userid;
}

// Only its sender may read a text, so one that the row's own role sent takes the place of another's.
void keep_text(uint32_t cell, const QueryKey& key, Epoch epoch) {
  // A worker knows only the query that it helps with, which may be inside a function.
  if (IsParallelWorker() || !settings.track_query_text) return;
  QueryTextCell& kept = board.query_text(cell);
  const uint64_t own_stamp = AtomicWords<QueryKey>::hash(key) + epoch;
  const uint64_t stamp = sender() == key.userid ? own_stamp : ~own_stamp;
  if (kept.stamp.get() == own_stamp || kept.stamp.get() == stamp) return;
  QueryText text{key, sender(), static_cast<uint32_t>(GetDatabaseEncoding()), {}};
  text.text.assign(clipped(statement_text()));
  if (!text.text.empty() && kept.text.try_store(text)) kept.stamp.set(stamp);
}

// Until the executor starts, the locks are planning's, unless the plan came from the cache.
bool was_preparation_planning(Ending ending) {
  return statement().was_planned() || (ending == Ending::kFailed && !statement().is_executing());
}

// Returns whether the statement has now been counted as a call.
bool add_to_query(Ending ending, bool counted) {
  Slot& slot = backend.own().slot();
  const Attributed owed = backend.take_overflows();
  const uint64_t total = owed.overflows[kPreparing] + owed.overflows[kPlanning] + owed.overflows[kExecuting];
  const bool by_workers = slot.workers_overflowed.get() != 0;
  if (by_workers) slot.workers_overflowed.set(0);
  if (total == 0 && !by_workers) return counted;
  Slot* leader = leader_slot();
  if (leader != nullptr) leader->workers_overflowed.set(1);
  // Without an id, workers go by the whole message, and their leader must meet them there.
  if (by_workers && statement().query_id() == 0) backend.whole_message_reported();

  QueryKey key{MyDatabaseId, (leader != nullptr ? leader : &slot)->role.get(), statement().query_id(), 0};
  if (const std::string_view text = key.query_id == 0 ? statement_text() : ""; !text.empty())
    key.text_hash = hash_bytes_extended(reinterpret_cast<const unsigned char*>(text.data()),
                                        static_cast<int>(text.size()), 0);
  QueryTable::Values values{};
  values[kOverflowedCalls] = counted || leader != nullptr ? 0 : 1;
  values[kPlanOverflows] =
      owed.overflows[kPlanning] + (was_preparation_planning(ending) ? owed.overflows[kPreparing] : 0);
  values[kExecOverflows] = total - values[kPlanOverflows];
  values[kPeakLocks] = statement_locks().peak_held;
  values[kLastOverflow] = GetCurrentTimestamp();

  const Epoch epoch = total != 0 ? owed.epoch : board.epoch();
  const QueryTable table = board.queries(epoch, backend.own().index());
  const Tenure tenure = owed.any_transient || key.query_id == 0 ? Tenure::kProvisional : Tenure::kUntilOldest;
  if (!table.add(key, values, tenure, [&](uint32_t cell) { keep_text(cell, key, epoch); }))
    table.main().add_to_remainder(values);
  return true;
}

void queue_spike(uint64_t query_id, const StatementLocks& locks) {
  if (std::max<uint64_t>(locks.peak_added, locks.overflows) < static_cast<uint64_t>(settings.spike_min_locks))
    return;
  const Spike spike{0,        GetCurrentTimestamp(), MyProcPid,       MyDatabaseId,
                    query_id, locks.requests,        locks.overflows, sender()};
  Slot& slot = backend.own().slot();
  if (!slot.spikes.push(spike)) slot.counters[kDroppedSpikes].increment();
}

bool may_log() {
  return settings.log_min_overflows >= 0 && backend.locks().is_counting() && CritSectionCount == 0;
}

// We may be in the midst of sending a message, even an error: no interrupt, callback or client may hear of
// this.
void write_log(std::string_view text, const StatementLocks& locks) {
  if (locks.overflows < static_cast<uint64_t>(settings.log_min_overflows) ||
      (text.empty() && locks.overflows == 0))
    return;
  HOLD_INTERRUPTS();
  ErrorContextCallback* const callbacks = std::exchange(error_context_stack, nullptr);
  ereport(
      LOG_SERVER_ONLY,
      errmsg("fast-path overflows: " UINT64_FORMAT " of " UINT64_FORMAT " lock requests  statement: %.*s",
             locks.overflows, locks.requests, static_cast<int>(text.size()), text.empty() ? "" : text.data()),
      errhidestmt(true));
  error_context_stack = callbacks;
  RESUME_INTERRUPTS();
}

// A client may parse one statement and go on with another.
void finish_abandoned_statement() {
  const StatementLocks& locks = unfinished.locks;
  queue_spike(unfinished.query_id, locks);
  if (may_log()) write_log(unfinished.text.view(), locks);
  backend.step_abandoned(locks);
}

}  // namespace

void report_statement(Ending ending) {
  static bool counted;
  if (statement_locks().step_reported && unfinished.query_id != 0 &&
      unfinished.query_id != statement().query_id())
    finish_abandoned_statement();
  const bool after_completion = statement().is_between_messages();
  if (!statement_locks().step_reported)
    counted = after_completion && counted_statement == GetCurrentStatementStartTimestamp();
  // The server does not always tell the id of a cached plan at Bind. Then Execute will.
  if (ending != Ending::kStep || statement().query_id() != 0 || statement().was_planned())
    counted = add_to_query(ending, counted);

  if (ending == Ending::kStep) {
    backend.step_reported();
    unfinished.query_id = statement().query_id();
    unfinished.locks = statement_locks();
    if (may_log()) unfinished.text.assign(clipped(statement_text()));
    return;
  }
  if (counted) counted_statement = GetCurrentStatementStartTimestamp();
  queue_spike(statement().query_id(), statement_locks());
  // The message that says we are ready for more ends no statement, unless the commit before it overflowed.
  if (may_log() && (!after_completion || statement_locks().overflows != 0))
    write_log(statement_text(), statement_locks());
}

}  // namespace fastpaths
