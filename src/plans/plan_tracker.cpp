// Decides what counts as a change of plan.
//
// Many statements have several plans by design, one for each kind of parameter. So a plan is a change only if
// it is new or has long been absent, and it stops being one if the statement's other plans keep coming back.
#include "plans/plan_tracker.h"

namespace fastpaths {
namespace {

constexpr int64_t kMinAbsenceMicros = 60 * kMicrosPerSecond;
constexpr uint64_t kMinAbsenceSamples = 50;

// After this time, the new plan is simply the statement's plan.
constexpr int64_t kChangeLifetime = 24 * 3600 * kMicrosPerSecond;

}  // namespace

// If the bucket is full, the role with the most statements in it loses its least recently seen one.
size_t PlanTracker::find_or_add_statement(const TextKey& key) {
  const size_t first =
      AtomicWords<TextKey>::hash(key) % (kMaxStatements / kStatementsPerBucket) * kStatementsPerBucket;
  const auto bucket = statements_.begin() + first;
  const auto bucket_end = bucket + kStatementsPerBucket;
  const auto has_key = [&](const Statement& statement) {
    return !(statement.key < key) && !(key < statement.key);
  };
  const auto found = std::find_if(bucket, bucket_end, has_key);
  if (found != bucket_end) return found - statements_.begin();

  const auto worth_of = [&](const Statement& statement) {
    const auto has_same_role = [&](const Statement& other) {
      return other.key.userid == statement.key.userid;
    };
    const bool is_used = statement.key.query_id_or_hash != 0;
    return std::tuple(is_used, -std::count_if(bucket, bucket_end, has_same_role), statement.last_seen);
  };
  const auto victim = std::min_element(
      bucket, bucket_end, [&](const Statement& a, const Statement& b) { return worth_of(a) < worth_of(b); });
  *victim = {};
  victim->key = key;
  return victim - statements_.begin();
}

// Of several recent plans, the slowest is the fair one to compare with.
PlanChange PlanTracker::change_from_recent_plans(const Statement& statement, const PlanSample& call) {
  const Plan* previous = nullptr;
  for (const Plan& plan : statement.plans) {
    const bool is_recent = statement.samples - plan.statement_samples_when_seen < kMinAbsenceSamples;
    if (plan.samples == 0 || plan.plan_id == call.key.plan_id || !is_recent) continue;
    if (previous == nullptr || plan.mean_micros() > previous->mean_micros()) previous = &plan;
  }
  if (previous == nullptr) return {};
  return {call.started_at, previous->plan_id, previous->mean_micros(), previous->samples, previous->flags};
}

// Each new session runs a prepared statement five times with custom plans, so those come back even when the
// generic plan has taken over.
void PlanTracker::forget_change_if_plans_alternate(Plan& plan) {
  const bool has_become_generic =
      (plan.flags & kIsGenericPlan) != 0 && (plan.change.previous_flags & kIsGenericPlan) == 0;
  const uint64_t others = plan.other_samples_since_change;
  const bool do_plans_alternate = others >= 2 && others * 4 > plan.samples_since_change;
  if (do_plans_alternate && !has_become_generic) plan.change = {};
}

PlanTracker::Plan& PlanTracker::note_plan(const PlanSample& call) {
  const size_t index = find_or_add_statement(call.key.statement_key());
  Statement& statement = statements_[index];
  const auto has_id = [&](const Plan& plan) { return plan.plan_id == call.key.plan_id; };
  auto plan = std::find_if(statement.plans.begin(), statement.plans.end(), has_id);
  const bool is_new = plan == statement.plans.end();
  const bool has_come_back = !is_new && call.started_at - plan->last_seen >= kMinAbsenceMicros &&
                             statement.samples - plan->statement_samples_when_seen >= kMinAbsenceSamples;
  if (is_new || has_come_back) {
    // A statement with more plans than there is room for would make each of them look new.
    const bool has_many_plans =
        is_new && statement.plans.back().plan_id != 0 &&
        std::all_of(statement.plans.begin(), statement.plans.end(), [&](const Plan& other) {
          return statement.samples - other.statement_samples_when_seen < kMinAbsenceSamples;
        });
    const PlanChange change = has_many_plans ? PlanChange{} : change_from_recent_plans(statement, call);
    const auto is_older = [](const Plan& a, const Plan& b) { return a.last_seen < b.last_seen; };
    if (is_new) plan = std::min_element(statement.plans.begin(), statement.plans.end(), is_older);
    *plan = {};
    plan->plan_id = call.key.plan_id;
    plan->change = change;
  }
  plan->flags = call.flags;
  plan->last_seen = std::max(plan->last_seen, call.started_at);
  plan->statement_samples_when_seen = statement.samples;
  statement.last_seen = plan->last_seen;
  forget_change_if_plans_alternate(*plan);
  if (call.started_at - plan->change.changed_at > kChangeLifetime) plan->change = {};

  auto& unwritten = plan->unwritten;
  unwritten[kPlanLastSeen] = std::max<uint64_t>(unwritten[kPlanLastSeen], call.started_at);
  unwritten[kPlanFirstSeenInverted] =
      std::max<uint64_t>(unwritten[kPlanFirstSeenInverted], kMaxTimestamp - call.started_at);
  has_unwritten_[index] = true;
  return *plan;
}

bool PlanTracker::is_slow(const Plan& plan, int64_t micros) {
  const uint64_t previous_micros = std::max<uint64_t>(plan.change.previous_mean_micros, 1);
  return plan.change.changed_at != 0 && static_cast<uint64_t>(micros) >= kSlowCallFactor * previous_micros;
}

void PlanTracker::add_call(const PlanSample& call) {
  constexpr uint64_t kSamplesInMean = 256;
  Plan& plan = note_plan(call);
  Statement& statement = statements_[find_or_add_statement(call.key.statement_key())];
  ++statement.samples;
  for (Plan& other : statement.plans) {
    // A call that began before the change says nothing about what came after it.
    if (&other != &plan && call.started_at > other.change.changed_at) ++other.other_samples_since_change;
  }

  if (plan.samples == kSamplesInMean) {
    plan.samples /= 2;
    plan.micros /= 2;
  }
  ++plan.samples;
  plan.micros += call.micros;
  ++plan.samples_since_change;
  ++plan.unwritten[kPlanSamples];
  plan.unwritten[kPlanMicros] += call.micros;
  if (!is_slow(plan, call.micros)) return;

  ++plan.unwritten[kSlowCalls];
  ++plan.slow_calls_since_change;
  const bool are_most_calls_slow = plan.slow_calls_since_change * 2 >= plan.samples_since_change;
  if (plan.slow_calls_since_change == kMinSlowCalls && are_most_calls_slow) ++slower_plans_;
}

bool PlanTracker::add_running_call(const PlanSample& call) {
  Plan& plan = note_plan(call);
  if (!is_slow(plan, call.micros)) return false;
  ++plan.unwritten[kSlowRunningCalls];
  plan.unwritten[kLongestRunningMicros] =
      std::max<uint64_t>(plan.unwritten[kLongestRunningMicros], call.micros);
  return true;
}

// A flood of new statements must not delay the rows from which a change is reported.
PlanTracker::Urgency PlanTracker::urgency_of(const Plan& plan) {
  if (plan.unwritten[kSlowCalls] != 0 || plan.unwritten[kSlowRunningCalls] != 0) return Urgency::kChangedPlan;
  return plan.has_been_written ? Urgency::kOrdinary : Urgency::kNewPlan;
}

void PlanTracker::take_rows_of(size_t index, Urgency least_urgency,
                               TempVector<GroupValues<PlanGroup>>& rows) {
  if (!has_unwritten_[index]) return;
  Statement& statement = statements_[index];
  has_unwritten_[index] = false;
  for (Plan& plan : statement.plans) {
    if (!plan.has_unwritten()) continue;
    if (urgency_of(plan) < least_urgency) {
      has_unwritten_[index] = true;
      continue;
    }
    GroupValues<PlanGroup> row{};
    row.group.key = {statement.key.userid, statement.key.datid, statement.key.query_id_or_hash, plan.plan_id};
    row.group.flags = plan.flags;
    row.group.change = plan.change;
    std::copy(plan.unwritten.begin(), plan.unwritten.end(), row.values.begin());
    const bool has_news =
        row.values[kPlanSamples] != 0 || row.values[kSlowRunningCalls] != 0 || !plan.has_been_written;
    if (has_news) rows.push_back(row);
    plan.unwritten = {};
    plan.has_been_written = true;
  }
}

void PlanTracker::take_rows(TempVector<GroupValues<PlanGroup>>& rows) {
  constexpr size_t kMaxUrgentRows = 64;
  constexpr size_t kMaxOtherRows = 16;
  for (const Urgency urgency : {Urgency::kChangedPlan, Urgency::kNewPlan}) {
    for (size_t i = 0; i < kMaxStatements && rows.size() < kMaxUrgentRows; ++i)
      take_rows_of((next_to_write_ + i) % kMaxStatements, urgency, rows);
  }

  const size_t max_rows = rows.size() + kMaxOtherRows;
  for (size_t i = 0; i < kMaxStatements && rows.size() < max_rows; ++i) {
    take_rows_of(next_to_write_, Urgency::kOrdinary, rows);
    next_to_write_ = (next_to_write_ + 1) % kMaxStatements;
  }
}

}  // namespace fastpaths
