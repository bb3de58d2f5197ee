// Remembers the recent plans of each statement and how long their calls took, and notices when one plan
// replaces another. The collector (our sampling background worker) gives it the backends' samples.
#pragma once

#include "board/plan_records.h"
#include "history/counter_increases.h"

namespace fastpaths {

// A PlanTracker is too large for the stack.
class PlanTracker {
 public:
  void add_call(const PlanSample& call);

  // `call.micros` is the time so far. Returns whether the call has been counted as slow. The caller must then
  // not pass it again.
  bool add_running_call(const PlanSample& call);

  // Returns what has been added since each plan was last returned. The history has no room for all plans in
  // every second, so new and changed plans come first, and the others take turns.
  void take_rows(TempVector<GroupValues<PlanGroup>>& rows);

  // Returns how many plans have turned out to be much slower than their predecessors since the previous call.
  uint64_t take_slower_plan_count() { return std::exchange(slower_plans_, 0); }

 private:
  struct Plan {
    uint64_t plan_id;  // zero in an unused element
    uint32_t flags;
    Timestamp last_seen;
    uint64_t statement_samples_when_seen;

    // Both are halved from time to time, so that their quotient follows the recent calls.
    uint64_t samples;
    uint64_t micros;

    PlanChange change;
    uint64_t samples_since_change;
    uint64_t other_samples_since_change;
    uint64_t slow_calls_since_change;

    std::array<uint64_t, kPlanValueCount> unwritten;
    bool has_been_written;

    uint64_t mean_micros() const { return micros / std::max<uint64_t>(samples, 1); }
    bool has_unwritten() const { return unwritten[kPlanLastSeen] != 0; }
  };

  struct Statement {
    TextKey key;  // zero in an unused element
    Timestamp last_seen;
    uint64_t samples;
    std::array<Plan, 4> plans;
  };

  static constexpr size_t kStatementsPerBucket = 8;
  static constexpr size_t kMaxStatements = 4096;

  size_t find_or_add_statement(const TextKey& key);
  Plan& note_plan(const PlanSample& call);
  static PlanChange change_from_recent_plans(const Statement& statement, const PlanSample& call);
  static void forget_change_if_plans_alternate(Plan& plan);
  static bool is_slow(const Plan& plan, int64_t micros);
  enum class Urgency { kOrdinary, kNewPlan, kChangedPlan };
  static Urgency urgency_of(const Plan& plan);
  void take_rows_of(size_t index, Urgency least_urgency, TempVector<GroupValues<PlanGroup>>& rows);

  std::array<Statement, kMaxStatements> statements_{};
  std::array<bool, kMaxStatements> has_unwritten_{};
  size_t next_to_write_ = 0;
  uint64_t slower_plans_ = 0;
};

}  // namespace fastpaths
