// pg_fast_check(): whether the locks of one statement fit, whatever its connection and transaction hold.
#include "advice/server/evidence_gatherer.h"
#include "extension/core/sql_function.h"
#include "locks/diagnoser.h"
#include "locks/server/dry_run.h"
#include "locks/server/plan_examination.h"
#include "locks/server/plans.h"
#include "locks/slot_simulation.h"
#include "pg/catalog.h"
#include "pg/containers.h"

namespace fastpaths {
namespace {

constexpr int kLeastSetting = 10;

// Of the plans that are mostly one tree, each weighed by its partitions.
Diagnoser* trees_seen;

void note_trees(const PlanShape& shape) {
  uint64_t partitions = 0;
  for (const PartitionTree& tree : shape.trees) partitions += tree.partitions;
  if (partitions != 0) trees_seen->plan_examined(shape, {partitions, {}}, {});
}

// The plan holds their locks.
template <class Visit>
void for_each_written(const List* plans, Visit visit) {
  for (const auto* plan : Each<PlannedStmt>(plans))
    for_each_target(plan, [&](Oid relid) {
      Relation table = table_open(relid, NoLock);
      visit(plan, table);
      table_close(table, NoLock);
    });
}

// A cold cache takes locks that a warm one does not, and those on a partition's parents it keeps.
void warm_up(DryRun& dry_run) {
  dry_run.analyze();
  for_each_written(dry_run.plan(),
                   [](const PlannedStmt* /*plan*/, Relation table) { RelationGetPartitionQual(table); });
}

// Queries inside it are planned afresh, and as a connection that has run them five times would try.
DryRun::Most run_as_if_warm(DryRun& dry_run) {
  const int level = NewGUCNestLevel();
  if (plan_cache_mode == PLAN_CACHE_MODE_AUTO)
    set_config_option("plan_cache_mode", "force_generic_plan", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE,
                      true, 0, false);
  set_plan_listener(note_trees);
  const DryRun::Most most = dry_run.run_to_peak();
  set_plan_listener(nullptr);
  AtEOXact_GUC(true, level);
  return most;
}

struct Needs {
  Vector<WeakLock> locks;
  bool is_complete = true;
};

// A sequence is locked only at a transaction's first use of it, so those are taken from the plan.
Needs needs_of(const Vector<WeakLock>& taken, const List* plans, bool was_run) {
  Needs needs;
  for (const WeakLock& lock : taken)
    if (!is_sequence(lock.relid)) needs.locks.push_back(lock);
  // Deferred triggers take their locks at the commit.
  for (const WeakLock& lock : taken)
    if (was_run && needs.is_complete && lock.mode == RowExclusiveLock)
      needs.is_complete = !AfterTriggerPendingOnRel(lock.relid);
  for (const auto* plan : Each<PlannedStmt>(plans))
    for (const Oid relid : Each<Oid>(plan->relationOids))
      if (is_sequence(relid)) needs.locks.push_back({relid, RowExclusiveLock, 1});
  for_each_written(plans, [&](const PlannedStmt* plan, Relation table) {
    if (inserts_into(plan, RelationGetRelid(table)))
      for (const Oid sequence : Each<Oid>(getOwnedSequences(RelationGetRelid(table))))
        needs.locks.push_back({sequence, RowExclusiveLock, 1});
    if (was_run) return;
    for (const Oid index : Each<Oid>(RelationGetIndexList(table)))
      needs.locks.push_back({index, RowExclusiveLock, 1});
    needs.is_complete &= table->trigdesc == nullptr && table->rd_rel->relkind == RELKIND_RELATION;
  });
  needs.locks.sort(std::less<>());
  const auto is_same = [](const WeakLock& a, const WeakLock& b) { return !(a < b); };
  needs.locks.resize(std::unique(needs.locks.begin(), needs.locks.end(), is_same) - needs.locks.begin());
  return needs;
}

// Counts the overflows of the worst order of requests, in which each relation is locked once before any
// relation is locked in a second mode. A second mode then overflows if its group is full. `locks` is sorted
// by relation.
uint64_t count_overflows(const Vector<WeakLock>& locks, uint32_t size_index) {
  auto* slots = new (allocate<SimulatedSlots>(1)) SimulatedSlots;
  while (slots->size_index() < size_index) slots->double_size();

  uint64_t overflows = 0;
  for (const bool wants_first_mode : {true, false}) {
    for (size_t i = 0; i < locks.size(); ++i) {
      const Oid relid = locks[i].relid;
      const bool is_first_mode = i == 0 || locks[i - 1].relid != relid;
      if (is_first_mode != wants_first_mode) continue;
      if (slots->is_group_full(relid)) {
        ++overflows;
      } else {
        slots->add_lock(relid);
      }
    }
  }
  return overflows;
}

DiagnosedOverflows judge(const Needs& needs, const PlanShape& shape, const Workload& workload) {
  constexpr size_t kPicks = 32;
  constexpr uint64_t kMostLocksOfPartition = 8;
  const size_t count = needs.locks.size();
  if (!trees_seen->is_empty() &&
      (!shape.trees.empty() || trees_seen->heaviest().values[kMaxTables] * kMostLocksOfPartition >= count))
    return trees_seen->heaviest();
  Vector<Overflow> picks;
  for (size_t i = 0; i < count; i += count / kPicks + 1)
    picks.push_back({needs.locks[i].relid, kPlanning, needs.locks[i].mode == RowExclusiveLock});
  const auto locks = static_cast<int32_t>(count);
  Diagnoser diagnoser;
  diagnoser.plan_examined(
      shape, {count, {picks.begin(), picks.end()}},
      {0, locks, locks, static_cast<int32_t>(slots_at_size(workload.level)), workload.slots_follow_setting});
  return diagnoser.heaviest();
}

void add_advice(Rows& rows, const DiagnosedOverflows& verdict, const Workload& workload) {
  EvidenceGatherer gatherer;
  const DiagnosisKey key{{MyDatabaseId, GetUserId(), 0, 0}, GetSessionUserId(), verdict.diagnosis};
  const std::optional<Finding> finding = gatherer.finding_of(key, verdict.values);
  rows.text(finding ? finding->rule->kind : nullptr)
      .text(finding ? words_for(*finding->evidence, workload, gatherer.index_use_of(*finding)).advice
                    : nullptr);
}

Workload workload_asked_for(FunctionCallInfo fcinfo) {
  Workload workload = blank_workload();
  if (PG_ARGISNULL(2)) return workload;
  if (PG_GETARG_INT32(2) < kLeastSetting)
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("max_locks must be at least %d", kLeastSetting),
            errhint("It is a value of max_locks_per_transaction. Leave it NULL to ask about this server."));
  workload.level = size_index_for_setting(PG_GETARG_INT32(2));
  workload.slots_follow_setting = true;
  return workload;
}

}  // namespace

SQL_FUNCTION(pg_fast_check_v1) {
  Rows rows(fcinfo);
  if (PG_ARGISNULL(0) || PG_ARGISNULL(1))
    ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
            errmsg("\"query\" and \"execute\" must not be NULL"));
  const Workload workload = workload_asked_for(fcinfo);
  const bool execute = PG_GETARG_BOOL(1);
  SPI_connect();
  DryRun dry_run("pg_fast_check", text_to_cstring(PG_GETARG_TEXT_PP(0)), execute);
  trees_seen = new (allocate<Diagnoser>(1)) Diagnoser;
  warm_up(dry_run);
  ResetPlanCache();
  dry_run.analyze();
  const List* plans = dry_run.plan();
  PlanShape shape = plans != NIL ? shape_of(as<PlannedStmt>(linitial(plans)), PlanAge::kMade) : PlanShape{};
  shape.origin = {};  // that of our caller
  note_trees(shape);
  const DryRun::Most most = execute ? run_as_if_warm(dry_run) : DryRun::Most{dry_run.taken().locks, true};
  Needs needs = needs_of(most.locks, plans, execute);
  needs.is_complete &= most.is_complete;
  dry_run.finish();

  const uint64_t overflows = count_overflows(needs.locks, workload.level);
  rows.only_if(overflows != 0 || needs.is_complete).boolean(overflows == 0).only_if(true);
  rows.bigint(needs.locks.size(), needs.is_complete)
      .integer(static_cast<int32_t>(slots_at_size(workload.level)));
  rows.bigint(overflows, needs.is_complete);
  if (overflows != 0)
    add_advice(rows, judge(needs, shape, workload), workload);
  else
    rows.text("").text(
        needs.is_complete ? ""
        : !most.is_complete
            ? "It caught an error, which released locks unseen. Give it values that raise none."
        : execute ? "What deferred triggers and foreign keys lock shows only at the commit. Run SET "
                    "CONSTRAINTS ALL IMMEDIATE first, in the same transaction."
                  : "What this statement locks in partitions, triggers and foreign keys shows only when it "
                    "runs. Pass execute => true, in a transaction that you can roll back.");
  rows.emit();
  SPI_finish();
  return Rows::done();
}

}  // namespace fastpaths
