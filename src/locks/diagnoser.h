// Finds the causes of a statement's overflows, and adds them to the table of diagnoses on the board (our
// shared memory segment). pg_fast_advice() is computed from that table. An overflow is a weak lock request
// that found no free fast-path slot.
//
// Overflows are diagnosed in batches. There is a batch for each plan that has overflowed, and a last batch
// for the overflows that no plan explains. Functions and triggers have plans of their own, so a statement can
// get several diagnoses. The diagnosis with the most overflows is the statement's main diagnosis.
//
// Once the slots are full, the later statements of the transaction overflow too, however few locks they take.
// Overflows that have no cause in their own statement are called secondary. They are added to the main
// diagnosis of the transaction's first statement that overflowed. So a transaction with thousands of
// statements, such as that of pg_dump, does not fill the table.
#pragma once

#include <optional>

#include "locks/overflow_log.h"
#include "locks/plan_shape.h"

namespace fastpaths {

// How many weak locks a transaction holds, and how many fast-path slots there are for them.
struct SlotLoad {
  int32_t held_before;  // the locks that earlier statements of the transaction have left behind
  int32_t added;        // the locks that the current statement has added to those
  int32_t peak_added;   // the highest value that `added` has had
  int32_t slots;
  bool has_groups;  // the slots are divided into groups, as they are from PostgreSQL 18 on

  // If the statement took too few locks to have caused its own overflows, returns what caused them instead.
  std::optional<OverflowCause> cause_outside_statement() const {
    constexpr auto kGroupSize = static_cast<int32_t>(kSlotsPerGroup);
    const bool fits_in_one_group = peak_added <= kGroupSize;
    // The statement alone would fit into the slots, and has taken at most half of the transaction's locks.
    const bool is_smaller_part_and_would_fit = peak_added <= slots && peak_added <= held_before;
    if (held_before > 0 && (fits_in_one_group || is_smaller_part_and_would_fit)) return kEarlierStatements;
    // The whole transaction has too few locks to fill a group, so the server's count of used slots is wrong.
    if (peak_added < kGroupSize) return kStaleSlotCount;
    return std::nullopt;
  }
};

// A diagnosis, with the number of overflows that it explains and the other values for its row on the board.
struct DiagnosedOverflows {
  Diagnosis diagnosis;
  DiagnosisTable::Values values;
  bool is_secondary;  // the overflows have no cause in their own statement
};

// The overflows of parallel workers. Only the leader has the whole plan, so the leader diagnoses them.
struct WorkerOverflows {
  uint64_t count;
  uint32_t example_relid;  // one of the relations that overflowed
};

class Diagnoser {
 public:
  // Diagnoses the overflows that happened while this plan was made or run.
  void diagnose_with_plan(const PlanShape& plan, const UnexaminedOverflows& overflows, const SlotLoad& load);

  // Diagnoses the overflows that are left at the end of a statement or a transaction.
  void diagnose_without_plan(const UnexaminedOverflows& overflows, const SlotLoad& load);

  // Called in a parallel worker instead of flush(). Sums up the diagnoses, and forgets them. There must be at
  // least one.
  WorkerOverflows take_for_leader();

  // Called in the leader. Adds the overflows of its workers to the main diagnosis.
  void add_worker_overflows(const WorkerOverflows& overflows);

  // Called at the end of a statement. Adds its diagnoses to `table`, and forgets them. At most
  // `overflows_since_reset` overflows are added, in case the statistics were reset during the statement.
  void flush(const DiagnosisTable& table, const QueryKey& query, uint32_t session_user,
             uint64_t overflows_since_reset, Timestamp now);

  // This can be called either before or after the flush() for the transaction's last statement.
  // `awaits_worker_overflows` says that add_worker_overflows() has yet to be called for that statement.
  void end_transaction(bool awaits_worker_overflows);

  // Whether the current statement has no diagnosis yet.
  bool is_empty() const { return diagnosis_count_ == 0; }

  // Returns the diagnosis with the most overflows. There must be at least one.
  const DiagnosedOverflows& main_diagnosis() const { return diagnoses_[main_diagnosis_index()]; }

 private:
  static constexpr size_t kMaxDiagnosesPerStatement = 8;

  size_t main_diagnosis_index() const;
  void add(const DiagnosedOverflows& diagnosed);
  void add_to_main_diagnosis(uint64_t overflows);
  void divide_among_trees(Span<PartitionTree> trees, const DiagnosedOverflows& whole_plan);
  void flush_secondary(const DiagnosisTable& table, const DiagnosedOverflows& diagnosed, Timestamp now);
  void choose_transaction_row(const DiagnosedOverflows& main_cause, const QueryKey& query,
                              uint32_t session_user);

  size_t diagnosis_count_ = 0;

  // The "transaction row" is the row of the table that receives the transaction's secondary overflows.
  bool has_transaction_row_ = false;
  bool transaction_row_has_call_ = false;   // this transaction has been counted in the row's kDiagnosedCalls
  bool transaction_ends_at_flush_ = false;  // end_transaction() came before the last statement's flush()
  DiagnosisKey transaction_row_{};

  std::array<DiagnosedOverflows, kMaxDiagnosesPerStatement> diagnoses_{};  // of the current statement
};

// Returns the diagnosis of a statement that has failed because the shared lock table is full. `held_locks` is
// the number of entries that its backend has in that table.
DiagnosedOverflows diagnose_full_lock_table(OverflowCause cause, const UnexaminedOverflows& overflows,
                                            uint64_t held_locks);

}  // namespace fastpaths
