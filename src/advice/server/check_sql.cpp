// Defines pg_fast_check(), which says whether the locks of one statement fit into the fast-path slots.
//
// The answer must not depend on the caller's caches, or on the locks that its transaction already holds. So
// the function does not count real overflows (weak lock requests that find no free slot). It plans the
// statement and optionally runs it, lists the locks that the statement needs, and puts them into simulated
// slots.
#include "advice/server/evidence_gatherer.h"
#include "extension/core/sql_function.h"
#include "locks/diagnoser.h"
#include "locks/server/plan_examination.h"
#include "locks/server/plans.h"
#include "locks/server/query_probe.h"
#include "locks/slot_simulation.h"
#include "pg/catalog.h"
#include "pg/containers.h"

namespace fastpaths {
namespace {

// ---- Planning and running the statement ----

// Collects a diagnosis (a possible cause of overflows) for each "tree" in the plans of the statement and of
// its nested queries. A tree is a partitioned table or an inheritance parent, with its descendants. This is a
// global because a plan listener cannot be given an argument.
Diagnoser* tree_diagnoser;

// Gives the trees of one plan to tree_diagnoser. Each partition is counted as one overflow, so that the
// largest tree becomes the main diagnosis.
void diagnose_trees(const PlanShape& shape) {
  uint64_t partitions = 0;
  for (const PartitionTree& tree : shape.trees) partitions += tree.partitions;
  const UnexaminedOverflows overflows{/*count=*/partitions, /*latest=*/{}};
  if (partitions != 0) tree_diagnoser->diagnose_with_plan(shape, overflows, SlotLoad{});
}

// Calls visit(plan, table) for each table that the plans write to. Planning has already locked those tables.
template <class Visit>
void for_each_written_table(const List* plans, Visit visit) {
  for (const auto* plan : ListElements<PlannedStmt>(plans)) {
    for_each_result_relation(plan, [&](Oid relid) {
      Relation table = table_open(relid, NoLock);
      visit(plan, table);
      table_close(table, NoLock);
    });
  }
}

// Filling the caches takes locks that a warm connection does not take, so the statement is planned once
// before the locks are counted. Loading a partition's constraint even keeps its parents locked until the end
// of the transaction.
void warm_up_caches(QueryProbe& probe) {
  probe.analyze();
  const List* plans = probe.plan();
  for_each_written_table(
      plans, [](const PlannedStmt* /*plan*/, Relation table) { RelationGetPartitionQual(table); });
}

// Returns a summary of what the statement's own plan locks, and diagnoses the trees in that plan.
PlanShape examine_top_level_plan(const List* plans) {
  PlanShape shape{};
  if (plans != NIL) shape = read_plan_shape(node_as<PlannedStmt>(linitial(plans)), PlanAge::kJustPlanned);
  shape.origin = {};  // the origin would describe the caller of pg_fast_check()
  diagnose_trees(shape);
  return shape;
}

// Runs the statement, and returns its locks at their peak. Nested queries get generic plans, as they would in
// a connection that had already run them five times.
QueryProbe::PeakLocks run_with_generic_plans(QueryProbe& probe) {
  const int guc_nest_level = NewGUCNestLevel();
  if (plan_cache_mode == PLAN_CACHE_MODE_AUTO) {
    set_config_option("plan_cache_mode", "force_generic_plan", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE,
                      /*changeVal=*/true, /*elevel=*/0, /*is_reload=*/false);
  }
  backend.locks().set_plan_listener(diagnose_trees);
  const QueryProbe::PeakLocks peak = probe.run_and_find_peak_locks();
  backend.locks().set_plan_listener(nullptr);
  AtEOXact_GUC(/*isCommit=*/true, guc_nest_level);
  return peak;
}

// ---- Listing the locks ----

struct NeededLocks {
  Vector<WeakLock> locks;  // sorted by relation and mode, without duplicates

  // If the statement may need more locks than these, this tells the user why. Otherwise it is null.
  const char* why_incomplete = nullptr;
};

constexpr const char* kIncompleteAfterError =
    "The statement caught an error, which released locks before they could be counted. Use values that raise "
    "no error.";
constexpr const char* kIncompleteBeforeCommit =
    "Deferred triggers and foreign keys take their locks only at the commit. Run SET CONSTRAINTS ALL "
    "IMMEDIATE first, in the same transaction.";
constexpr const char* kIncompleteWithoutExecute =
    "This statement's locks for partitions, triggers and foreign keys can be seen only when it runs. Pass "
    "execute => true, in a transaction that you can roll back.";

WeakLock row_exclusive_lock(Oid relid) { return {relid, RowExclusiveLock, /*times_held=*/1}; }

// Whether a table that the statement wrote to has AFTER triggers that have not fired yet.
bool has_deferred_triggers(const Vector<WeakLock>& locks) {
  return std::any_of(locks.begin(), locks.end(), [](const WeakLock& lock) {
    return lock.mode == RowExclusiveLock && AfterTriggerPendingOnRel(lock.relid);
  });
}

// Adds the sequences that the plans name, and the sequences owned by the tables that the plans insert into.
void add_sequence_locks(const List* plans, Vector<WeakLock>& locks) {
  for (const auto* plan : ListElements<PlannedStmt>(plans)) {
    for (const Oid relid : ListElements<Oid>(plan->relationOids))
      if (is_sequence(relid)) locks.push_back(row_exclusive_lock(relid));
  }
  for_each_written_table(plans, [&](const PlannedStmt* plan, Relation table) {
    if (!inserts_into(plan, RelationGetRelid(table))) return;
    for (const Oid sequence : ListElements<Oid>(getOwnedSequences(RelationGetRelid(table))))
      locks.push_back(row_exclusive_lock(sequence));
  });
}

// For a statement that was not run, adds the locks that the executor would take on the indexes of the written
// tables. The further locks of triggers and of tuple routing cannot be predicted.
void predict_executor_locks(const List* plans, NeededLocks& needed) {
  for_each_written_table(plans, [&](const PlannedStmt* /*plan*/, Relation table) {
    for (const Oid index : ListElements<Oid>(RelationGetIndexList(table)))
      needed.locks.push_back(row_exclusive_lock(index));
    const bool is_predictable = table->trigdesc == nullptr && table->rd_rel->relkind == RELKIND_RELATION;
    if (!is_predictable) needed.why_incomplete = kIncompleteWithoutExecute;
  });
}

// Runs the statement if `execute` is set, and lists the locks that the statement needs.
NeededLocks find_needed_locks(QueryProbe& probe, const List* plans, bool execute) {
  NeededLocks needed;
  Vector<WeakLock> taken_locks;
  if (execute) {
    const auto [peak_locks, saw_all_locks] = run_with_generic_plans(probe);
    taken_locks = peak_locks;
    if (has_deferred_triggers(taken_locks)) needed.why_incomplete = kIncompleteBeforeCommit;
    if (!saw_all_locks) needed.why_incomplete = kIncompleteAfterError;
  } else {
    taken_locks = probe.taken_locks().locks;
    predict_executor_locks(plans, needed);
  }

  // The server locks a sequence only the first time that a transaction uses it, so the probe may have
  // missed that lock. The sequences are therefore taken from the plans.
  Vector<WeakLock>& locks = needed.locks;
  for (const WeakLock& lock : taken_locks)
    if (!is_sequence(lock.relid)) locks.push_back(lock);
  add_sequence_locks(plans, locks);

  locks.sort(std::less<>());
  // In a sorted list, a lock that is not less than its successor is equal to it.
  const auto is_duplicate = [](const WeakLock& a, const WeakLock& b) { return !(a < b); };
  const WeakLock* unique_end = std::unique(locks.begin(), locks.end(), is_duplicate);
  locks.resize(unique_end - locks.begin());
  return needed;
}

// ---- Simulating and explaining the overflows ----

// Counts the overflows for the worst order of requests: first each relation in its first lock mode, and then
// all further modes. A further mode needs no slot of its own, but still overflows if the relation's group of
// slots is full. `locks` is sorted by relation.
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

// Whether a partition or inheritance tree is the cause. A tree that is only in a nested query counts as the
// cause only if it is large enough to account for the statement's locks.
bool is_explained_by_tree(const PlanShape& shape, size_t lock_count) {
  constexpr uint64_t kPlausibleLocksPerPartition = 8;
  if (tree_diagnoser->is_empty()) return false;
  if (!shape.trees.empty()) return true;
  const uint64_t partitions = tree_diagnoser->main_diagnosis().values[kTablesInPlan];
  return partitions * kPlausibleLocksPerPartition >= lock_count;
}

// Finds the main cause of the overflows, with the code that diagnoses real statements.
DiagnosedOverflows diagnose_locks(const Vector<WeakLock>& locks, const PlanShape& shape,
                                  const Workload& workload) {
  const size_t lock_count = locks.size();
  if (is_explained_by_tree(shape, lock_count)) return tree_diagnoser->main_diagnosis();

  // A Diagnoser examines only the last few overflows, so it is given an evenly spaced sample of the locks.
  constexpr size_t kMaxSampleSize = 32;
  const size_t stride = lock_count / kMaxSampleSize + 1;
  Vector<Overflow> sample;
  for (size_t i = 0; i < lock_count; i += stride) {
    const bool is_write = locks[i].mode == RowExclusiveLock;
    sample.push_back({locks[i].relid, /*phase=*/kPlanning, is_write});
  }

  SlotLoad load{};
  load.added = static_cast<int32_t>(lock_count);
  load.peak_added = load.added;
  load.slots = static_cast<int32_t>(slots_at_size(workload.settings.size_index));
  load.has_groups = workload.settings.slots_follow_setting != 0;

  Diagnoser diagnoser;
  diagnoser.diagnose_with_plan(shape, {lock_count, {sample.begin(), sample.end()}}, load);
  return diagnoser.main_diagnosis();
}

// Returns the values of the columns "kind" and "advice". Both are null if the table has been dropped.
std::pair<const char*, const char*> kind_and_advice(const DiagnosedOverflows& diagnosed,
                                                    const Workload& workload) {
  DiagnosisKey key{};
  key.query.datid = MyDatabaseId;
  key.query.userid = GetUserId();
  key.session_user = GetSessionUserId();
  key.diagnosis = diagnosed.diagnosis;

  EvidenceGatherer gatherer;
  const std::optional<Finding> finding = gatherer.make_finding(key, diagnosed.values);
  if (!finding) return {nullptr, nullptr};
  const AdviceText text = advice_text(*finding->evidence, workload, gatherer.index_usage(*finding));
  return {finding->rule->kind, text.advice};
}

// Returns the settings to check against: those of this server or, if the argument max_locks is given, those
// of PostgreSQL 18 with that max_locks_per_transaction.
Workload workload_from_argument(FunctionCallInfo fcinfo) {
  constexpr int kLowestMaxLocks = 10;  // the server's own minimum
  Workload workload = workload_with_server_settings();
  constexpr int kMaxLocksArgument = 2;
  if (PG_ARGISNULL(kMaxLocksArgument)) return workload;
  const int max_locks = PG_GETARG_INT32(kMaxLocksArgument);
  if (max_locks < kLowestMaxLocks) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("max_locks must be at least %d", kLowestMaxLocks),
            errhint("It is a value of max_locks_per_transaction. Leave it NULL to ask about this server."));
  }
  workload.settings.size_index = size_index_for_setting(max_locks);
  workload.settings.slots_follow_setting = 1;
  return workload;
}

void emit_check_result(Rows& rows, const NeededLocks& needed, const PlanShape& shape,
                       const Workload& workload) {
  const uint64_t overflows = count_overflows(needed.locks, workload.settings.size_index);
  const bool fits = overflows == 0;
  const bool is_complete = needed.why_incomplete == nullptr;

  // If the known locks already overflow, the answer is certain even though some locks are unknown.
  const bool is_answer_certain = is_complete || !fits;
  rows.following_columns_null_unless(is_answer_certain).boolean(fits);
  rows.following_columns_null_unless(true);  // stop forcing the following columns to NULL
  rows.bigint(needed.locks.size(), is_complete);
  rows.integer(static_cast<int32_t>(slots_at_size(workload.settings.size_index)));
  rows.bigint(overflows, is_complete);

  const char* kind = nullptr;
  const char* advice = needed.why_incomplete;
  if (!fits)
    std::tie(kind, advice) = kind_and_advice(diagnose_locks(needed.locks, shape, workload), workload);
  rows.text(kind);
  rows.text(advice);
  rows.emit();
}

}  // namespace

SQL_FUNCTION(pg_fast_check_v1) {
  Rows rows(fcinfo);
  if (PG_ARGISNULL(0) || PG_ARGISNULL(1)) {
    ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
            errmsg("\"query\" and \"execute\" must not be NULL"));
  }
  const Workload workload = workload_from_argument(fcinfo);
  const bool execute = PG_GETARG_BOOL(1);

  SPI_connect();
  QueryProbe probe("pg_fast_check", text_to_cstring(PG_GETARG_TEXT_PP(0)), execute);
  tree_diagnoser = new (allocate<Diagnoser>(1)) Diagnoser;
  warm_up_caches(probe);

  // Nested queries must be planned again, whether or not this connection has run them before.
  ResetPlanCache();
  probe.analyze();
  const List* plans = probe.plan();
  const PlanShape shape = examine_top_level_plan(plans);
  const NeededLocks needed = find_needed_locks(probe, plans, execute);
  probe.finish();

  emit_check_result(rows, needed, shape, workload);
  SPI_finish();
  return Rows::done();
}

}  // namespace fastpaths
