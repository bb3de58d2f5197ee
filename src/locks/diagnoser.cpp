// Chooses a cause for a batch of overflows (weak lock requests that found no free fast-path slot), and adds
// the resulting diagnoses to the board (our shared memory segment). A statement's "main" diagnosis is the one
// with the most overflows. An overflow is "secondary" if it has no cause in its own statement.
#include "locks/diagnoser.h"

namespace fastpaths {
namespace {

// The latest overflows of a batch, from which the cause of the whole batch is inferred. Overflows on system
// catalogs are left out, because in a backend with cold caches they would outnumber all others.
class OverflowSample {
 public:
  explicit OverflowSample(Span<Overflow> overflows) {
    for (size_t position = overflows.size(); position > 0 && count_ < sample_.size(); --position) {
      const Overflow& overflow = overflows.begin()[position - 1];
      if (overflow.relid < kFirstNormalOid) continue;
      sample_[count_] = overflow;
      ++count_;
    }
    if (count_ == 0 && !overflows.empty()) catalog_relid_ = overflows.begin()->relid;
  }

  bool has_user_relation() const { return count_ != 0; }

  // The indexes of a table are locked one after another. So if most of the sample belongs to one table, the
  // overflow in the middle belongs to that table.
  uint32_t example_relid() const { return has_user_relation() ? sample_[count_ / 2].relid : catalog_relid_; }

  // Whether at least half of the sample satisfies the predicate.
  template <class Predicate>
  bool is_mostly(Predicate predicate) const {
    const size_t matches = std::count_if(sample_.begin(), sample_.begin() + count_, predicate);
    return count_ != 0 && 2 * matches >= count_;
  }

  bool is_mostly_writes() const {
    return is_mostly([](const Overflow& overflow) { return overflow.is_write; });
  }

 private:
  static constexpr size_t kMaxSize = 32;

  size_t count_ = 0;
  uint32_t catalog_relid_ = 0;  // serves as the example if all overflows are on catalogs
  std::array<Overflow, kMaxSize> sample_;
};

// Returns the diagnosis that can be made without a plan. The callers refine it.
[[gnu::hot]] DiagnosedOverflows basic_diagnosis(const OverflowSample& sample, uint64_t overflows,
                                                const SlotLoad& load) {
  const int32_t peak_locks = load.held_before + load.peak_added;
  DiagnosedOverflows diagnosed{};
  // If the whole array had room for all the locks, only one group of slots can have been full.
  if (load.has_groups && peak_locks <= load.slots) {
    diagnosed.diagnosis.cause = kSlotGroupFull;
  } else if (sample.is_mostly_writes()) {
    diagnosed.diagnosis.cause = kManyWrites;
  } else {
    diagnosed.diagnosis.cause = kManyTables;
  }
  diagnosed.values[kDiagnosedOverflows] = overflows;
  diagnosed.values[kPeakTransactionLocks] = std::max(peak_locks, 0);
  diagnosed.values[kExampleRelation] = sample.example_relid();
  diagnosed.is_secondary = !sample.has_user_relation();
  return diagnosed;
}

// A tree is a partitioned table or an inheritance parent, with its descendants. Trees that the plan only
// reads cannot explain overflows that are mostly write locks.
[[gnu::hot]] bool trees_explain_overflows(Span<PartitionTree> trees, const OverflowSample& sample) {
  if (trees.empty()) return false;
  const auto is_written = [](const PartitionTree& tree) { return tree.is_written; };
  return std::any_of(trees.begin(), trees.end(), is_written) || !sample.is_mostly_writes();
}

// Whether the overflow was on an index that the executor will not need. The planner locks every index of each
// table, used or not. INSERT and UPDATE do need all indexes of the table that they write to.
bool is_needed_only_by_planner(const Overflow& overflow, const PlanShape& plan) {
  if (overflow.phase != kPlanning) return false;
  if (overflow.is_write && !plan.only_deletes) return false;
  return !std::binary_search(plan.scanned_indexes.begin(), plan.scanned_indexes.end(), overflow.relid) &&
         !std::binary_search(plan.tables.begin(), plan.tables.end(), overflow.relid);
}

// Statements without a query id can have a different key at every call, so they must not evict other rows.
[[gnu::hot, gnu::flatten]] void add_to_diagnosis_table(const DiagnosisTable& table, const DiagnosisKey& key,
                                                       const DiagnosisTable::Values& values) {
  const bool has_query_id = key.query.query_id != 0;
  table.add(key, values, has_query_id ? EvictionPolicy::kLeastRecentlyUsed : EvictionPolicy::kEvictFirst);
}

}  // namespace

// ---- Choosing a cause ----

[[gnu::hot]] void Diagnoser::diagnose_with_plan(const PlanShape& plan, const UnexaminedOverflows& overflows,
                                                const SlotLoad& load) {
  const OverflowSample sample(overflows.latest);
  DiagnosedOverflows diagnosed = basic_diagnosis(sample, overflows.count, load);
  diagnosed.diagnosis.view = plan.view;
  diagnosed.diagnosis.origin = plan.origin;
  diagnosed.values[kWasReplanned] = plan.age == PlanAge::kJustReplanned ? 1 : 0;
  if (trees_explain_overflows(plan.trees, sample)) {
    diagnosed.is_secondary = false;
    divide_among_trees(plan.trees, diagnosed);
    return;
  }

  diagnosed.values[kTablesInPlan] = plan.table_count;
  if (plan.age != PlanAge::kPossiblyCached) {
    diagnosed.values[kLocksOfCachedPlan] = plan.range_table_locks + plan.scanned_indexes.size();

    // If every lock was taken for this plan, the locks that are not on its tables and views are on indexes.
    const bool is_nested_query = !plan.origin.function.empty() || plan.origin.is_foreign_key_check != 0;
    const bool is_first_diagnosis = is_empty();
    const bool were_all_locks_for_plan = load.held_before == 0 && is_first_diagnosis && !is_nested_query;
    if (were_all_locks_for_plan)
      diagnosed.values[kIndexesLocked] = std::max<int64_t>(int64_t{load.added} - plan.range_table_locks, 0);

    const bool is_due_to_planner =
        sample.is_mostly([&](const Overflow& overflow) { return is_needed_only_by_planner(overflow, plan); });
    if (is_due_to_planner && diagnosed.diagnosis.cause != kSlotGroupFull)
      diagnosed.diagnosis.cause = kIndexesLockedByPlanner;
  }
  add(diagnosed);
}

// Makes a diagnosis for each tree, and divides the overflows in proportion to the numbers of partitions.
void Diagnoser::divide_among_trees(Span<PartitionTree> trees, const DiagnosedOverflows& whole_plan) {
  uint64_t remaining_overflows = whole_plan.values[kDiagnosedOverflows];
  uint64_t remaining_partitions = 0;
  for (const PartitionTree& tree : trees) remaining_partitions += tree.partitions;

  for (const PartitionTree& tree : trees) {
    // Each share is computed from what remains, so no overflow is lost to rounding.
    const uint64_t share =
        remaining_overflows * tree.partitions / std::max<uint64_t>(remaining_partitions, 1);
    remaining_overflows -= share;
    remaining_partitions -= tree.partitions;
    if (share == 0) continue;

    DiagnosedOverflows diagnosed = whole_plan;
    diagnosed.diagnosis.cause = tree.cause;
    diagnosed.diagnosis.root_name = tree.root_name;
    diagnosed.diagnosis.root = tree.root;
    diagnosed.diagnosis.conditions = tree.conditions;
    diagnosed.values[kDiagnosedOverflows] = share;
    diagnosed.values[kTablesInPlan] = tree.partitions;
    diagnosed.values[kLockedChildCounts] = tree.locked_child_counts.packed;
    diagnosed.values[kExampleRelation] = tree.example_partition;
    add(diagnosed);
  }
  assert(remaining_overflows == 0);
}

void Diagnoser::diagnose_without_plan(const UnexaminedOverflows& overflows, const SlotLoad& load) {
  const OverflowSample sample(overflows.latest);
  DiagnosedOverflows diagnosed = basic_diagnosis(sample, overflows.count, load);
  const std::optional<OverflowCause> outside_cause = load.cause_outside_statement();
  if (outside_cause) {
    diagnosed.diagnosis.cause = *outside_cause;
    diagnosed.is_secondary = *outside_cause == kEarlierStatements;
    add(diagnosed);
  } else if (sample.is_mostly_writes()) {
    diagnosed.is_secondary = false;
    add(diagnosed);
  } else if (is_empty()) {
    // The statement has no other diagnosis, and no plan shows that these read locks are the cause.
    diagnosed.is_secondary = true;
    add(diagnosed);
  } else {
    // These reads overflowed because a plan of this statement had already filled the slots.
    add_to_main_diagnosis(overflows.count);
  }
}

DiagnosedOverflows diagnose_full_lock_table(OverflowCause cause, const UnexaminedOverflows& overflows,
                                            uint64_t held_locks) {
  DiagnosedOverflows diagnosed{};
  diagnosed.diagnosis.cause = cause;
  diagnosed.values[kDiagnosedOverflows] = overflows.count;
  diagnosed.values[kDiagnosedCalls] = 1;
  diagnosed.values[kCallsAsMainCause] = 1;
  diagnosed.values[kPeakTransactionLocks] = held_locks;
  diagnosed.values[kExampleRelation] = OverflowSample(overflows.latest).example_relid();
  return diagnosed;
}

// ---- The diagnoses of the current statement ----

[[gnu::hot]] size_t Diagnoser::main_diagnosis_index() const {
  assert(!is_empty());
  size_t main_index = 0;
  for (size_t i = 1; i < diagnosis_count_; ++i) {
    if (diagnoses_[i].values[kDiagnosedOverflows] > diagnoses_[main_index].values[kDiagnosedOverflows])
      main_index = i;
  }
  return main_index;
}

// Merges equal diagnoses. If there is no room for a further diagnosis, the main diagnosis gets its overflows.
[[gnu::hot]] void Diagnoser::add(const DiagnosedOverflows& diagnosed) {
  for (size_t i = 0; i < diagnosis_count_; ++i) {
    DiagnosedOverflows& existing = diagnoses_[i];
    const bool is_equal = existing.is_secondary == diagnosed.is_secondary &&
                          memcmp(&existing.diagnosis, &diagnosed.diagnosis, sizeof(Diagnosis)) == 0;
    if (is_equal) {
      DiagnosisTable::Table::merge(existing.values, diagnosed.values);
      return;
    }
  }
  if (diagnosis_count_ < diagnoses_.size()) {
    diagnoses_[diagnosis_count_] = diagnosed;
    ++diagnosis_count_;
  } else {
    add_to_main_diagnosis(diagnosed.values[kDiagnosedOverflows]);
  }
}

void Diagnoser::add_to_main_diagnosis(uint64_t overflows) {
  diagnoses_[main_diagnosis_index()].values[kDiagnosedOverflows] += overflows;
}

// ---- Parallel query ----

WorkerOverflows Diagnoser::take_for_leader() {
  WorkerOverflows overflows{};
  overflows.example_relid = main_diagnosis().values[kExampleRelation];
  for (size_t i = 0; i < diagnosis_count_; ++i) overflows.count += diagnoses_[i].values[kDiagnosedOverflows];
  diagnosis_count_ = 0;
  transaction_ends_at_flush_ = false;
  return overflows;
}

void Diagnoser::add_worker_overflows(const WorkerOverflows& overflows) {
  if (is_empty()) {
    // The leader has not overflowed itself, so nothing more specific is known.
    DiagnosedOverflows diagnosed{};
    diagnosed.diagnosis.cause = kManyTables;
    diagnosed.values[kExampleRelation] = overflows.example_relid;
    add(diagnosed);
  }
  DiagnosisTable::Values& values = diagnoses_[main_diagnosis_index()].values;
  values[kDiagnosedOverflows] += overflows.count;
  values[kHadWorkers] = 1;
}

// ---- The end of a statement and of a transaction ----

[[gnu::hot]] void Diagnoser::flush(const DiagnosisTable& table, const QueryKey& query, uint32_t session_user,
                                   uint64_t overflows_since_reset, Timestamp now) {
  if (is_empty()) return;
  const size_t main_index = main_diagnosis_index();
  uint64_t remaining_overflows = overflows_since_reset;
  for (size_t i = 0; i < diagnosis_count_; ++i) {
    DiagnosedOverflows& diagnosed = diagnoses_[i];
    uint64_t& overflows = diagnosed.values[kDiagnosedOverflows];
    overflows = std::min(overflows, remaining_overflows);
    remaining_overflows -= overflows;
    if (overflows == 0) continue;

    if (diagnosed.is_secondary && has_transaction_row_) {
      flush_secondary(table, diagnosed, now);
    } else {
      diagnosed.values[kDiagnosedCalls] = 1;
      diagnosed.values[kCallsAsMainCause] = i == main_index ? 1 : 0;
      diagnosed.values[kLastDiagnosed] = now;
      add_to_diagnosis_table(table, {query, session_user, diagnosed.diagnosis}, diagnosed.values);
    }
  }

  choose_transaction_row(diagnoses_[main_index], query, session_user);
  if (transaction_ends_at_flush_) has_transaction_row_ = false;
  transaction_ends_at_flush_ = false;
  diagnosis_count_ = 0;
}

// Adds secondary overflows to the "transaction row", the one row of the table that receives all secondary
// overflows of this transaction. The whole transaction counts there as one call.
void Diagnoser::flush_secondary(const DiagnosisTable& table, const DiagnosedOverflows& diagnosed,
                                Timestamp now) {
  DiagnosisTable::Values values{};
  values[kDiagnosedOverflows] = diagnosed.values[kDiagnosedOverflows];
  values[kLaterOverflows] = diagnosed.values[kDiagnosedOverflows];
  values[kDiagnosedCalls] = transaction_row_has_call_ ? 0 : 1;
  values[kPeakTransactionLocks] = diagnosed.values[kPeakTransactionLocks];
  values[kLastDiagnosed] = now;
  // A row with any other cause is about one statement, so its example must come from that statement.
  if (transaction_row_.diagnosis.cause == kEarlierStatements)
    values[kExampleRelation] = diagnosed.values[kExampleRelation];
  transaction_row_has_call_ = true;
  add_to_diagnosis_table(table, transaction_row_, values);
}

// The first statement that overflows provides the transaction row. If that statement has no cause of its own,
// the row gets the cause kEarlierStatements, and a later statement that does have a cause replaces the row.
[[gnu::hot]] void Diagnoser::choose_transaction_row(const DiagnosedOverflows& main_cause,
                                                    const QueryKey& query, uint32_t session_user) {
  const bool has_own_cause = !main_cause.is_secondary;
  const bool replaces_row = has_own_cause && transaction_row_.diagnosis.cause == kEarlierStatements;
  if (has_transaction_row_ && !replaces_row) return;

  Diagnosis diagnosis{};
  if (has_own_cause) {
    diagnosis = main_cause.diagnosis;
  } else {
    diagnosis.cause = kEarlierStatements;
  }
  transaction_row_ = {query, session_user, diagnosis};
  has_transaction_row_ = true;
  // flush() has already counted a call in the row of the main diagnosis. The transaction row is that same row
  // only if the two have the same cause.
  transaction_row_has_call_ = diagnosis.cause == main_cause.diagnosis.cause;
}

[[gnu::hot]] void Diagnoser::end_transaction(bool awaits_worker_overflows) {
  // Diagnoses that have not been flushed yet may still need the transaction row.
  transaction_ends_at_flush_ = !is_empty() || awaits_worker_overflows;
  if (!transaction_ends_at_flush_) has_transaction_row_ = false;
}

}  // namespace fastpaths
