// See diagnoser.h.
#include "locks/diagnoser.h"

namespace fastpaths {
namespace {

// The latest overflows on users' relations. A backend with cold caches has far more on catalogs.
class Picks {
 public:
  explicit Picks(Span<Overflow> latest) {
    for (const Overflow* at = latest.end(); at != latest.begin() && count_ < picks_.size();)
      if ((--at)->relid >= kFirstUserRelation) picks_[count_++] = *at;
    if (count_ == 0 && !latest.empty()) catalog_ = latest.begin()->relid;
  }

  bool empty() const { return count_ == 0; }

  // A table that has most of them has the middle one, since its indexes are locked in a row.
  uint32_t sample() const { return empty() ? catalog_ : picks_[count_ / 2].relid; }

  template <class Test>
  bool are_mostly(Test test) const {
    return !empty() &&
           2 * static_cast<size_t>(std::count_if(picks_.begin(), picks_.begin() + count_, test)) >= count_;
  }

  bool are_mostly_writes() const {
    return are_mostly([](const Overflow& pick) { return pick.is_write; });
  }

 private:
  size_t count_ = 0;
  uint32_t catalog_ = 0;
  std::array<Overflow, 32> picks_;
};

DiagnosedOverflows verdict_on(const Picks& picks, uint64_t overflows, const SlotLoad& load) {
  const int32_t locks = load.held_before + load.peak_added;
  DiagnosedOverflows verdict{};
  verdict.diagnosis.cause = load.has_groups && locks <= load.slots ? kCrowdedGroup
                            : picks.are_mostly_writes()            ? kManyWrites
                                                                   : kManyTables;
  verdict.values[kDiagnosedOverflows] = overflows;
  verdict.values[kMaxLocks] = std::max(locks, 0);
  verdict.values[kExampleRelation] = picks.sample();
  verdict.follows = picks.empty();
  return verdict;
}

bool has(Span<uint32_t> sorted, uint32_t relid) {
  return std::binary_search(sorted.begin(), sorted.end(), relid);
}

EvictionPolicy eviction_policy_of(const DiagnosisKey& key) {
  return key.query.query_id == 0 ? EvictionPolicy::kEvictFirst : EvictionPolicy::kLeastRecentlyUsed;
}

}  // namespace

size_t Diagnoser::heaviest_index() const {
  assert(!is_empty());
  const auto is_lighter = [](const DiagnosedOverflows& a, const DiagnosedOverflows& b) {
    return a.values[kDiagnosedOverflows] < b.values[kDiagnosedOverflows];
  };
  return std::max_element(verdicts_.begin(), verdicts_.begin() + count_, is_lighter) - verdicts_.begin();
}

void Diagnoser::add(const DiagnosedOverflows& verdict) {
  for (size_t i = 0; i < count_; ++i)
    if (verdicts_[i].follows == verdict.follows &&
        memcmp(&verdicts_[i].diagnosis, &verdict.diagnosis, sizeof(Diagnosis)) == 0)
      return DiagnosisTable::Table::merge(verdicts_[i].values, verdict.values);
  if (count_ < verdicts_.size())
    verdicts_[count_++] = verdict;
  else
    verdicts_[heaviest_index()].values[kDiagnosedOverflows] += verdict.values[kDiagnosedOverflows];
}

// Each gets its share by the number of partitions, and the last one what is left.
void Diagnoser::add_trees(const PlanShape& plan, const DiagnosedOverflows& common) {
  uint64_t overflows = common.values[kDiagnosedOverflows];
  uint64_t partitions = 0;
  for (const PartitionTree& tree : plan.trees) partitions += tree.partitions;
  for (const PartitionTree& tree : plan.trees) {
    const uint64_t share = overflows * tree.partitions / std::max<uint64_t>(partitions, 1);
    overflows -= share;
    partitions -= tree.partitions;
    DiagnosedOverflows verdict = common;
    verdict.diagnosis.cause = tree.is_inherited ? kInheritance : kPartitions;
    verdict.diagnosis.root = tree.root;
    verdict.diagnosis.conditions = tree.conditions;
    verdict.values[kDiagnosedOverflows] = share;
    verdict.values[kMaxTables] = tree.partitions;
    verdict.values[kFanOuts] = tree.fan_outs.packed;
    verdict.values[kExampleRelation] = tree.sample;
    if (share != 0) add(verdict);
  }
  assert(overflows == 0);
}

void Diagnoser::plan_examined(const PlanShape& plan, const Unexamined& overflows, const SlotLoad& load) {
  const Picks picks(overflows.latest);
  DiagnosedOverflows verdict = verdict_on(picks, overflows.count, load);
  verdict.diagnosis.view = plan.view;
  verdict.diagnosis.origin = plan.origin;
  verdict.values[kWasReplanned] = plan.age == PlanAge::kMadeAgain ? 1 : 0;
  const bool writes_tree = std::any_of(plan.trees.begin(), plan.trees.end(),
                                       [](const PartitionTree& tree) { return tree.is_written; });
  if (!plan.trees.empty() && (writes_tree || !picks.are_mostly_writes())) {
    verdict.follows = false;
    return add_trees(plan, verdict);
  }

  verdict.values[kMaxTables] = plan.table_count;
  if (plan.age != PlanAge::kRun) {
    verdict.values[kCachedLocks] = plan.named_locks + plan.scanned_indexes.size();
    // Only then are all the locks this plan's.
    if (load.held_before == 0 && is_empty() && plan.origin.function.empty() &&
        plan.origin.is_foreign_key_check == 0)
      verdict.values[kMaxIndexes] = std::max<int64_t>(int64_t{load.added} - plan.named_locks, 0);
    if (picks.are_mostly([&](const Overflow& pick) {
          return pick.phase == kPlanning && (!pick.is_write || plan.only_deletes) &&
                 !has(plan.scanned_indexes, pick.relid) && !has(plan.tables, pick.relid);
        }) &&
        verdict.diagnosis.cause != kCrowdedGroup)
      verdict.diagnosis.cause = kPlannerOnly;
  }
  add(verdict);
}

void Diagnoser::concluded(const Unexamined& overflows, const SlotLoad& load) {
  const Picks picks(overflows.latest);
  DiagnosedOverflows verdict = verdict_on(picks, overflows.count, load);
  if (const std::optional<Cause> outside = load.cause_outside_statement()) {
    verdict.diagnosis.cause = *outside;
    verdict.follows = *outside == kEarlierStatements;
  } else if (!is_empty() && !picks.are_mostly_writes()) {
    verdicts_[heaviest_index()].values[kDiagnosedOverflows] += overflows.count;
    return;
  } else {
    verdict.follows = !picks.are_mostly_writes();
  }
  add(verdict);
}

void Diagnoser::workers_reported(uint64_t overflows, uint32_t sample) {
  if (is_empty()) {
    add({});
    verdicts_[0].values[kExampleRelation] = sample;
  }
  DiagnosisTable::Values& values = verdicts_[heaviest_index()].values;
  values[kDiagnosedOverflows] += overflows;
  values[kHadWorkers] = 1;
}

void Diagnoser::transaction_ended() {
  is_transaction_over_ = !is_empty();
  has_lead_ &= is_transaction_over_;
}

void Diagnoser::flush(const DiagnosisTable& table, const QueryKey& query, uint32_t session_user,
                      uint64_t most, Timestamp now) {
  if (is_empty()) return;
  const size_t main = heaviest_index();
  for (size_t i = 0; i < count_; ++i) {
    DiagnosisTable::Values& values = verdicts_[i].values;
    const uint64_t overflows = std::min(values[kDiagnosedOverflows], most);
    most -= overflows;
    if (overflows == 0) continue;
    if (verdicts_[i].follows && has_lead_) {
      const uint64_t sample = lead_.diagnosis.cause == kEarlierStatements ? values[kExampleRelation] : 0;
      values = {overflows, std::exchange(is_lead_counted_, true) ? 0U : 1U, 0, overflows, values[kMaxLocks]};
      values[kExampleRelation] = sample;
      values[kLastDiagnosed] = now;
      table.add(lead_, values, eviction_policy_of(lead_));
    } else {
      const DiagnosisKey key{query, session_user, verdicts_[i].diagnosis};
      values[kDiagnosedOverflows] = overflows;
      values[kDiagnosedCalls] = 1;
      values[kCallsAsMainCause] = i == main ? 1 : 0;
      values[kLastDiagnosed] = now;
      table.add(key, values, eviction_policy_of(key));
    }
  }
  // One that would have followed has no cause to lend, so the cause is the transaction's length.
  const DiagnosedOverflows& first = verdicts_[main];
  if (!has_lead_ || (lead_.diagnosis.cause == kEarlierStatements && !first.follows)) {
    has_lead_ = true;
    lead_ = {query, session_user, first.follows ? Diagnosis{} : first.diagnosis};
    if (first.follows) lead_.diagnosis.cause = kEarlierStatements;
    is_lead_counted_ = lead_.diagnosis.cause == first.diagnosis.cause;
  }
  has_lead_ &= !std::exchange(is_transaction_over_, false);
  count_ = 0;
}

std::pair<uint64_t, uint32_t> Diagnoser::hand_over() {
  if (is_empty()) return {};
  std::pair<uint64_t, uint32_t> all{0, heaviest().values[kExampleRelation]};
  for (; count_ > 0; --count_) all.first += verdicts_[count_ - 1].values[kDiagnosedOverflows];
  is_transaction_over_ = false;
  return all;
}

DiagnosedOverflows verdict_of_failure(Cause cause, const Unexamined& overflows, uint64_t locks) {
  DiagnosedOverflows verdict{};
  verdict.diagnosis.cause = cause;
  verdict.values = {overflows.count, 1, 1, 0, locks};
  verdict.values[kExampleRelation] = Picks(overflows.latest).sample();
  return verdict;
}

}  // namespace fastpaths
