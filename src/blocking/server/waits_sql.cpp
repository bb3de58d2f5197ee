// pg_fast_waits.
#include "extension/core/sql_function.h"
#include "pg/catalog.h"
#include "pg/encodings.h"
#include "pg/lock_queues.h"
#include "pg/waits.h"
#include "titles/processes.h"

namespace fastpaths {
namespace {

struct Explanation {
  WaitTarget awaited;
  Timestamp since;
  bool is_examined;
  Vector<int32_t> holders;
  Vector<int32_t> candidates;
};

// A parallel group can be in the way more than once.
void keep_distinct(Vector<int32_t>& pids) {
  pids.sort(std::less<>());
  pids.resize(std::unique(pids.begin(), pids.end()) - pids.begin());
}

// Pins and snapshots are the blocker finder's to examine.
void explain_from_board(uint32_t proc_number, const Wait& wait, Explanation& explanation) {
  BlockerReport blocker_report;
  if (!load_blocker_report(board, proc_number, wait, blocker_report) ||
      !is_fresh(blocker_report.found_at, GetCurrentTimestamp()))
    return;
  explanation.awaited = blocker_report.awaited;
  explanation.since = blocker_report.since;
  explanation.is_examined = true;
  for (size_t i = 0; i < blocker_report.listed(); ++i)
    (i < blocker_report.holders ? explanation.holders : explanation.candidates)
        .push_back(blocker_report.pids[i]);
}

void add_relation(Rows& rows, const Explanation& explanation, bool may_see_all) {
  const RelationRef& ref = explanation.awaited.relation;
  if (ref && (explanation.awaited.datid == MyDatabaseId || explanation.awaited.datid == InvalidOid)) {
    const Oid relid = OidIsValid(ref.relid) ? ref.relid : relid_of_file(ref.tablespace, ref.file);
    rows.oid(relid).text(relation_name(relid));
    return;
  }
  const RelationName found =
      ref ? board.shared().relation_names.find(ref, explanation.since) : RelationName{};
  rows.oid(OidIsValid(ref.relid) ? ref.relid : found.relid);
  rows.text(may_see_all ? in_our_encoding(found.name.view(), static_cast<int>(found.encoding)) : "");
}

}  // namespace

SQL_FUNCTION(pg_fast_waits_v1) {
  static constexpr std::array<std::string_view, 4> kKinds{"", "lock", "pin", "recovery"};
  Rows rows(fcinfo);
  const StatsPrivileges privileges;
  auto* waits = allocate<Wait>(board.sizes().backend_entries);
  read_waits(board, waits);
  const LockQueues queues(LockQueues::kWithRows);
  Vector<LockQueues::Blocker> blockers;
  Explanation explanation{};

  for (uint32_t proc_number = 0; proc_number < board.sizes().backend_entries; ++proc_number) {
    const Wait& wait = waits[proc_number];
    if (wait.kind == kNoWait) continue;
    const BackendIdentity owner = board.backend_entry(proc_number).owner.get();
    const bool visible = privileges.may_see(owner.pid == wait.pid ? owner.userid : InvalidOid);
    explanation.awaited = empty_blocker_report(wait, 0).awaited;
    explanation.since = wait.since;
    explanation.is_examined = wait.kind == kLockWait;
    explanation.holders.resize(0);
    explanation.candidates.resize(0);
    if (wait.kind == kLockWait) {
      if (!queues.find_blockers(proc_number, wait.pid, blockers)) continue;
      explanation.awaited = queues.wait_target_of(proc_number);
      for (const LockQueues::Blocker& blocker : blockers) explanation.holders.push_back(blocker.pid);
      keep_distinct(explanation.holders);
    } else {
      if (!visible) continue;  // that somebody waits for a lock, pg_locks tells anybody
      explain_from_board(proc_number, wait, explanation);
    }

    const WaitTarget& awaited = explanation.awaited;
    rows.integer(wait.pid)
        .only_if(visible)
        .text(kKinds[wait.kind])
        .text(awaited.mode.view())
        .oid(awaited.datid);
    add_relation(rows, explanation, privileges.may_see_all());
    rows.bigint(awaited.block, awaited.block != kUnknown).timestamp(explanation.since);
    rows.only_if(visible && explanation.is_examined)
        .integers(explanation.holders)
        .integers(explanation.candidates)
        .emit();
  }
  return Rows::done();
}

}  // namespace fastpaths
