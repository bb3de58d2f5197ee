// pg_fast_waits.
#include "pg/waits.h"
#include "titles/processes.h"
#include "pg/catalog.h"
#include "pg/encodings.h"
#include "pg/lock_queues.h"
#include "extension/core/sql_function.h"

namespace fastpaths {
namespace {

struct Explanation {
  Awaited awaited;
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
void explain_from_board(uint32_t slot, const Wait& wait, Explanation& explanation) {
  Holdup holdup;
  if (!mirrored_holdup(board, slot, wait, holdup) || !is_fresh(holdup.found_at, GetCurrentTimestamp()))
    return;
  explanation.awaited = holdup.awaited;
  explanation.since = holdup.since;
  explanation.is_examined = true;
  for (size_t i = 0; i < holdup.listed(); ++i)
    (i < holdup.holders ? explanation.holders : explanation.candidates).push_back(holdup.pids[i]);
}

void add_relation(Rows& rows, const Explanation& explanation, bool sees_all) {
  const RelationRef& ref = explanation.awaited.relation;
  if (ref && (explanation.awaited.datid == MyDatabaseId || explanation.awaited.datid == InvalidOid)) {
    const Oid relid = OidIsValid(ref.relid) ? ref.relid : relid_of_file(ref.tablespace, ref.file);
    rows.oid(relid).text(relation_name(relid));
    return;
  }
  const RelationName found =
      ref ? board.shared().relation_names.find(ref, explanation.since) : RelationName{};
  rows.oid(OidIsValid(ref.relid) ? ref.relid : found.relid);
  rows.text(sees_all ? in_our_encoding(found.name.view(), static_cast<int>(found.encoding)) : "");
}

}  // namespace

SQL_FUNCTION(pg_fast_waits_v1) {
  static constexpr std::array<std::string_view, 4> kKinds{"", "lock", "pin", "recovery"};
  Rows rows(fcinfo);
  const Viewer viewer;
  auto* waits = allocate<Wait>(board.sizes().slots);
  read_waits(board, waits);
  const LockQueues queues(LockQueues::kWithRows);
  Vector<LockQueues::Blocker> blockers;
  Explanation explanation{};

  for (uint32_t slot = 0; slot < board.sizes().slots; ++slot) {
    const Wait& wait = waits[slot];
    if (wait.kind == kNoWait) continue;
    const Owner owner = board.slot(slot).owner.get();
    const bool visible = viewer.sees(owner.pid == wait.pid ? owner.userid : InvalidOid);
    explanation.awaited = holdup_of(wait, 0).awaited;
    explanation.since = wait.since;
    explanation.is_examined = wait.kind == kLockWait;
    explanation.holders.resize(0);
    explanation.candidates.resize(0);
    if (wait.kind == kLockWait) {
      if (!queues.find_blockers(slot, wait.pid, blockers)) continue;
      explanation.awaited = queues.awaited_by(slot);
      for (const LockQueues::Blocker& blocker : blockers) explanation.holders.push_back(blocker.pid);
      keep_distinct(explanation.holders);
    } else {
      if (!visible) continue;  // that somebody waits for a lock, pg_locks tells anybody
      explain_from_board(slot, wait, explanation);
    }

    const Awaited& awaited = explanation.awaited;
    rows.integer(wait.pid)
        .only_if(visible)
        .text(kKinds[wait.kind])
        .text(awaited.mode.view())
        .oid(awaited.datid);
    add_relation(rows, explanation, viewer.sees_all());
    rows.bigint(awaited.block, awaited.block != kUnknown).timestamp(explanation.since);
    rows.only_if(visible && explanation.is_examined)
        .integers(explanation.holders)
        .integers(explanation.candidates)
        .emit();
  }
  return Rows::done();
}

}  // namespace fastpaths
