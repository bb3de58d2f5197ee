// Finds out who blocked each statement that timed out, and writes one row for the timeouts behind each
// blocker.
#include "advice/timeout_advice.h"

#include "advice/error_advice.h"
#include "advice/root_phrases.h"

namespace fastpaths {
namespace {

// One timeout is what the setting is for. This many are a run of timeouts.
constexpr uint64_t kMinTimeoutsInRun = 3;

// The root that most likely kept a failed statement waiting.
struct TimeoutBlocker {
  const BlamedRoot* root = nullptr;
  bool is_certain = false;  // the statement was seen directly behind it

  bool is_better_than(const TimeoutBlocker& other) const {
    if (root == nullptr || other.root == nullptr) return root != nullptr;
    return std::pair(is_certain, root->ms) > std::pair(other.is_certain, other.root->ms);
  }
};

// Returns the seconds in which each statement was blocked just before one of the errors.
TempMap<Statement, Periods> find_blocked_periods(const ErrorTotals& errors, const AdviceContext& context) {
  constexpr size_t kMaxStatements = 50;
  TempMap<Statement, Periods> periods;
  for (const auto& [statement, count] : errors.statements.largest(kMaxStatements)) periods[statement] = {};

  const Series<SampleGroup>& samples = context.data.samples;
  for (const Series<SampleGroup>::Sample& sample : samples.samples) {
    const SampleGroup& group = samples.group_of(sample);
    if (group.wait_event_type != "Lock") continue;
    const bool is_near_error = errors.periods.overlaps({sample.start_second, sample.duration_seconds + 1});
    const auto found = periods.find(statement_of(group));
    if (is_near_error && found != periods.end()) found->second.add(sample);
  }
  return periods;
}

// The blame names only the first waiter of a queue. For a statement further back, the worst root of the same
// seconds and the same database is the likely one.
TimeoutBlocker find_blocker_of(const Statement& statement, const Periods& blocked,
                               const TempVector<BlameCause>& causes) {
  TimeoutBlocker best;
  for (const BlameCause& cause : causes) {
    check_for_cancel();
    for (const BlamedRoot& root : cause.roots) {
      const bool is_possible = root.group->root_kind != kUnknownRoot &&
                               root.group->waiter_datid == statement.datid &&
                               blocked.overlaps(root.seen_during);
      const bool is_certain = root.group->waiter_userid == statement.userid &&
                              root.group->waiter_statement.query_id_or_hash == statement.ref.query_id_or_hash;
      const TimeoutBlocker blocker{&root, is_certain};
      if (is_possible && blocker.is_better_than(best)) best = blocker;
    }
  }
  return best;
}

// The timeouts behind one client, or all those without a known blocker.
struct TimeoutRun {
  TimeoutBlocker blocker;
  ErrorTotals errors;
};

TempVector<TimeoutRun> find_timeout_runs(ErrorKind kind, const TempVector<BlameCause>& causes,
                                         const AdviceContext& context) {
  const ErrorTotals all_errors = sum_errors(kind, context);
  if (all_errors.count == 0) return {};
  TempMap<Statement, TimeoutBlocker> blockers;
  for (const auto& [statement, periods] : find_blocked_periods(all_errors, context))
    blockers[statement] = find_blocker_of(statement, periods, causes);

  using RunKey = std::tuple<bool, uint32_t, uint32_t, std::string_view>;
  TempMap<RunKey, TimeoutRun> runs_by_key;
  const Series<ErrorGroup>& series = context.data.errors;
  for (const Series<ErrorGroup>::Sample& sample : series.samples) {
    const ErrorGroup& group = series.group_of(sample);
    if (group.kind != kind || !context.reader.may_see_activity_of(group.userid)) continue;
    const TimeoutBlocker blocker = blockers[{group.userid, group.datid, group.statement}];
    RunKey key{};
    if (blocker.root != nullptr) {
      const BlameGroup& root = *blocker.root->group;
      key = {true, root.datid, root.userid, root.application_name};
    }
    TimeoutRun& run = runs_by_key[key];
    run.errors.add(group, sample);
    if (blocker.is_better_than(run.blocker)) run.blocker = blocker;
  }
  TempVector<TimeoutRun> runs;
  for (const auto& [key, run] : runs_by_key) runs.push_back(run);
  return runs;
}

const char* describe_blocker(const TimeoutBlocker& blocker, const AdviceContext& context) {
  if (blocker.root == nullptr) return nullptr;
  const BlameGroup& group = *blocker.root->group;
  const char* awaited = awaited_description(group, context);
  const char* opening = blocker.is_certain
                            ? "They were seen waiting for"
                            : "They were seen waiting for locks. The longest queue at that time was for";
  return format("%s %s, behind %s%s.", opening, awaited != nullptr ? awaited : "a lock", describe_root(group),
                describe_activity(*blocker.root, context));
}

const char* how_to_avoid_timeouts(ErrorKind kind, const TimeoutBlocker& blocker) {
  if (kind == kLockTimeoutError && blocker.is_certain && blocks_ddl(*blocker.root->group)) {
    return "The timeout has done its job, which is to keep others from queuing behind DDL. Keep it, and "
           "retry until the blocker's transaction has ended.";
  }
  if (kind == kLockTimeoutError || blocker.root != nullptr) {
    return "Make the blocker's transaction shorter, and retry the statements. A higher timeout would only "
           "make the queue longer.";
  }
  return "pg_fastps --top --by query,wait shows what they spent their time on.";
}

Advice advise_on_run(ErrorKind kind, const TimeoutRun& run, const AdviceContext& context) {
  const ErrorTotals& errors = run.errors;
  const bool is_lock_timeout = kind == kLockTimeoutError;
  const char* setting = is_lock_timeout ? "lock_timeout" : "statement_timeout";
  const char* list = errors.statements.size() > 1 ? context.list_statements(errors.statements) : nullptr;
  const AdviceText text = explain({format("%s, %s cancelled %s.", context.when(errors.periods), setting,
                                          count_with_noun(errors.count, "statement")),
                                   list != nullptr ? format("They include %s.", list) : nullptr,
                                   errors.describe_clients(), describe_blocker(run.blocker, context)},
                                  {how_to_avoid_timeouts(kind, run.blocker)});

  const char* table = run.blocker.is_certain ? awaited_name(*run.blocker.root->group, context) : nullptr;
  Advice advice = advice_about_errors(is_lock_timeout ? "lock_timeouts" : "statement_timeouts",
                                      table != nullptr ? table : setting, text, errors, context);
  if (run.blocker.root != nullptr)
    advice.culprit =
        format("%s%s", run.blocker.is_certain ? "" : "probably ", describe_root(*run.blocker.root->group));
  if (errors.count < kMinTimeoutsInRun) advice.severity = Severity::kHarmless;
  return advice;
}

void add_transaction_timeout_advice(const AdviceContext& context, AdviceRows& rows) {
  const ErrorTotals errors = sum_errors(kTransactionTimeoutError, context);
  if (errors.count == 0) return;
  const AdviceText text =
      explain({format("%s, the server ended %s and rolled back their work, because their transactions "
                      "exceeded idle_in_transaction_session_timeout or transaction_timeout.",
                      context.when(errors.periods), count_with_noun(errors.count, "session")),
               errors.describe_clients()},
              {"Make the application commit before it turns to other work. A higher timeout would let these "
               "sessions keep their locks for longer."});
  const char* object = nullptr;
  if (!errors.clients.empty()) {
    const auto [application_name, usename, datname] = errors.clients.top();
    object = client_object(application_name, usename);
  }
  Advice advice = advice_about_errors("transaction_timeouts", object, text, errors, context);
  advice.culprit = errors.main_client();
  if (errors.count < kMinTimeoutsInRun) advice.severity = Severity::kHarmless;
  rows.push_back(advice);
}

}  // namespace

void add_timeout_advice(const TempVector<BlameCause>& causes, const AdviceContext& context,
                        AdviceRows& rows) {
  for (const ErrorKind kind : {kLockTimeoutError, kStatementTimeoutError}) {
    for (const TimeoutRun& run : find_timeout_runs(kind, causes, context))
      rows.push_back(advise_on_run(kind, run, context));
  }
  add_transaction_timeout_advice(context, rows);
}

}  // namespace fastpaths
