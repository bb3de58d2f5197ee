// Lays a statement's overflows to causes, and adds those to the board once it is known whose they are.
//
// What is known of one plan makes a *verdict*. A statement may have several, since its functions and triggers
// have plans too. Those that overflow only because their transaction had filled the slots *follow* the first
// of it that overflowed, so that a transaction of any length is one row.
#pragma once

#include <optional>

#include "locks/overflow_log.h"

namespace fastpaths {

// How full the fast-path array has been.
struct SlotLoad {
  int32_t held_before;  // by earlier statements of the transaction
  int32_t added;        // by this one, now
  int32_t peak_added;
  int32_t slots;
  bool has_groups;

  // A cause that explains all of the statement's overflows, whatever it locked.
  std::optional<Cause> cause_outside_statement() const {
    const bool fits_any_group = peak_added <= static_cast<int32_t>(kSlotsPerGroup);
    if (held_before > 0 && (fits_any_group || (peak_added <= slots && held_before >= peak_added)))
      return kEarlierStatements;
    if (peak_added < static_cast<int32_t>(kSlotsPerGroup)) return kStaleCount;
    return std::nullopt;
  }
};

struct DiagnosedOverflows {
  Diagnosis diagnosis;
  DiagnosisTable::Values values;
  bool follows;
};

class Diagnoser {
 public:
  void plan_examined(const PlanShape& plan, const Unexamined& overflows, const SlotLoad& load);

  // For what no plan explains.
  void concluded(const Unexamined& overflows, const SlotLoad& load);

  // `sample` is one of the relations that theirs were on.
  void workers_reported(uint64_t overflows, uint32_t sample);

  void transaction_ended();

  // For the statement's end. Of its overflows only `most` have come since the last reset.
  void flush(const DiagnosisTable& table, const QueryKey& query, uint32_t session_user, uint64_t most,
             Timestamp now);

  // For a parallel worker, whose leader answers for it. Returns the overflows, and a sample.
  std::pair<uint64_t, uint32_t> hand_over();

  bool is_empty() const { return count_ == 0; }

  // The one with the most overflows. There must be one.
  const DiagnosedOverflows& heaviest() const { return verdicts_[heaviest_index()]; }

 private:
  size_t heaviest_index() const;
  void add(const DiagnosedOverflows& verdict);
  void add_trees(const PlanShape& plan, const DiagnosedOverflows& common);

  size_t count_ = 0;
  bool has_lead_ = false;
  bool is_lead_counted_ = false;
  bool is_transaction_over_ = false;
  DiagnosisKey lead_{};
  std::array<DiagnosedOverflows, 8> verdicts_{};
};

// The verdict on a statement that found no room in the shared lock table, while it held `locks`.
DiagnosedOverflows verdict_of_failure(Cause cause, const Unexamined& overflows, uint64_t locks);

}  // namespace fastpaths
