// The SQL function pg_fast_waits(), which lists the blocked processes, what they wait for, and who blocks
// them.
//
// The blockers of a lock wait are read from the shared lock table during the call. For a wait on a buffer pin
// or a recovery conflict, they are taken from the latest report of the blocker finder, our background worker
// that examines waits. Its reports are on the board (our shared memory segment).
#include "extension/core/sql_function.h"
#include "pg/catalog.h"
#include "pg/encodings.h"
#include "pg/lock_queues.h"
#include "pg/waits.h"
#include "titles/processes.h"

namespace fastpaths {
namespace {

// The values of the column `kind`, by WaitKind.
constexpr std::array<std::string_view, 4> kWaitKindNames{"", "lock", "pin", "recovery"};

// What is known about one wait. One object is reused for all rows, so that its vectors are allocated only
// once.
struct WaitDetails {
  WaitTarget target;
  Timestamp since;
  bool blockers_are_known;
  Vector<int32_t> blocker_pids;
  Vector<int32_t> candidate_pids;  // processes that may be blockers

  void reset(const Wait& wait) {
    target = unknown_wait_target(wait.kind);
    since = wait.since;
    blockers_are_known = false;
    blocker_pids.resize(0);
    candidate_pids.resize(0);
  }
};

void set_lock_blockers(const Vector<LockQueues::Blocker>& blockers, WaitDetails& details) {
  details.blockers_are_known = true;
  Vector<int32_t>& pids = details.blocker_pids;
  for (const LockQueues::Blocker& blocker : blockers) pids.push_back(blocker.pid);

  // With parallel queries, the same pid can be listed more than once.
  pids.sort(std::less<>());
  pids.resize(std::unique(pids.begin(), pids.end()) - pids.begin());
}

// Changes nothing if the blocker finder has no recent report about this wait.
void read_details_from_report(uint32_t proc_number, const Wait& wait, WaitDetails& details) {
  BlockerReport report;
  if (!load_blocker_report(board, proc_number, wait, report)) return;
  if (!is_fresh(report.found_at, GetCurrentTimestamp())) return;

  details.target = report.target;
  details.since = report.target_since;
  details.blockers_are_known = true;
  for (size_t i = 0; i < report.listed_count(); ++i) {
    // The report lists the confirmed blockers first.
    Vector<int32_t>& pids = i < report.holder_count ? details.blocker_pids : details.candidate_pids;
    pids.push_back(report.pids[i]);
  }
}

// Adds the columns relid and relation.
void add_relation_columns(Rows& rows, const WaitDetails& details, bool may_see_other_databases) {
  const RelationRef& relation = details.target.relation;
  const bool is_local_or_shared = details.target.datid == MyDatabaseId || details.target.datid == InvalidOid;
  if (relation && is_local_or_shared) {
    Oid relid = relation.relid;
    if (!OidIsValid(relid)) relid = relid_of_filenode(relation.tablespace, relation.relfilenode);
    rows.oid(relid).text(relation_name(relid));
    return;
  }

  // The name of a relation in another database is known only if our naming worker has connected to that
  // database and looked it up.
  RelationName found{};
  if (relation) found = board.global_state().relation_names.find(relation, details.since);
  rows.oid(OidIsValid(relation.relid) ? relation.relid : found.relid);
  std::string_view name;
  if (may_see_other_databases)
    name = to_database_encoding(found.name.view(), static_cast<int>(found.encoding));
  rows.text(name);
}

}  // namespace

SQL_FUNCTION(pg_fast_waits_v1) {
  Rows rows(fcinfo);
  const StatsPrivileges privileges;
  auto* waits = allocate<Wait>(board.sizes().backend_entries);
  read_waits(board, waits);
  const LockQueues queues(LockQueues::kWithContendedRows);
  Vector<LockQueues::Blocker> blockers;
  WaitDetails details{};

  for (uint32_t proc_number = 0; proc_number < board.sizes().backend_entries; ++proc_number) {
    const Wait& wait = waits[proc_number];
    if (wait.kind == kNoWait) continue;
    const BackendIdentity identity = board.backend_entry(proc_number).identity.get();
    const Oid role = identity.pid == wait.pid ? identity.userid : InvalidOid;
    const bool may_see_details = privileges.may_see_activity_of(role);

    details.reset(wait);
    if (wait.kind == kLockWait) {
      const bool is_still_waiting = queues.find_blockers(proc_number, wait.pid, blockers);
      if (!is_still_waiting) continue;
      details.target = queues.wait_target_of(proc_number);
      set_lock_blockers(blockers, details);
    } else {
      // Every role may see the pid of a process that waits for a lock, as in pg_locks. Other waits are not
      // public.
      if (!may_see_details) continue;
      read_details_from_report(proc_number, wait, details);
    }

    const WaitTarget& target = details.target;
    rows.integer(wait.pid);
    // Each following_columns_null_unless() applies to all following columns, until the next call.
    rows.following_columns_null_unless(may_see_details);
    rows.text(kWaitKindNames[wait.kind]).text(target.mode.view()).oid(target.datid);
    add_relation_columns(rows, details, privileges.may_see_all());
    rows.bigint(target.block, /*has_value=*/target.block != kUnknown).timestamp(details.since);
    rows.following_columns_null_unless(may_see_details && details.blockers_are_known);
    rows.integers(details.blocker_pids).integers(details.candidate_pids);
    rows.emit();
  }
  return Rows::done();
}

}  // namespace fastpaths
