// Writes the advice about the errors of a window, together with the waits that led to them.
#include "advice/error_advice.h"

#include "advice/blame_advice.h"
#include "advice/root_phrases.h"

namespace fastpaths {
namespace {

// ---- Deadlocks ----

const char* describe_leftovers(const ErrorTotals& errors, const AdviceContext& context) {
  constexpr size_t kMaxStatements = 20;
  for (const auto& [statement, count] : errors.statements.largest(kMaxStatements)) {
    if (has_phrase(context.text_of(statement), " concurrently ")) {
      return "A command with CONCURRENTLY failed, which can leave an invalid index or a half-detached "
             "partition behind. Look for that before you run it again.";
    }
  }
  return nullptr;
}

void add_deadlock_advice(const BlameCause* cycles, const AdviceContext& context, AdviceRows& rows) {
  const ErrorTotals errors = sum_errors(kDeadlockError, context);
  if (errors.count == 0 && (cycles == nullptr || !is_serious(*cycles, context))) return;

  Periods periods = errors.periods;
  Tally<Statement> statements = errors.statements;
  const char* waits = nullptr;
  const char* earlier = nullptr;
  if (cycles != nullptr) {
    periods.add(cycles->lost.periods);
    statements = cycles->waiting_statements;
    waits = format("The transactions waited for each other on %s, and processes lost %s in all.",
                   list_awaited_objects(*cycles, context), duration_text(cycles->lost.ms));
    for (const BlamedRoot& root : cycles->roots) {
      const char* locking_statements = describe_locking_statements(*root.group, context);
      if (locking_statements == nullptr) continue;
      earlier = format("One of them was that of %s. %s", describe_root(*root.group), locking_statements);
      break;
    }
  }
  const char* what = errors.count != 0
                         ? format("%s, the server ended %s by failing a transaction.", context.when(periods),
                                  count_with_noun(errors.count, "deadlock"))
                         : format("%s, transactions were in a deadlock.", context.when(periods));
  const char* list = context.list_statements(statements);
  const AdviceText text = explain(
      {what, waits, list != nullptr ? format("The waiting statements were %s.", list) : nullptr, earlier,
       errors.describe_clients()},
      {"Make all transactions lock the same rows and tables in the same order, for example by sorting the "
       "keys first, and retry a transaction that fails. The server's log has the details of each deadlock.",
       describe_leftovers(errors, context)});

  const char* object = cycles != nullptr ? main_awaited_name(*cycles, context) : nullptr;
  Advice advice = advice_about_errors("deadlock", object, text, errors, context);
  advice.periods = periods;
  advice.culprit = errors.main_client();
  if (cycles != nullptr) advice.waited_ms = cycles->lost.ms;
  if (errors.count == 0) {
    advice.severity = Severity::kWaiting;
    advice.calls.reset();
    context.set_top_statement(statements, advice);
  }
  rows.push_back(advice);
}

// ---- WAL replay on a standby ----

bool is_doubtful(const BlameGroup& root) {
  return root.root_kind == kLikelyRoot && root.has(kIsOneOfSeveralRoots);
}

const char* describe_replay_blocker(const BlamedRoot& root, const AdviceContext& context) {
  const BlameGroup& group = *root.group;
  if (group.root_kind == kUnknownRoot) return "The query that held it up is not known.";
  const char* certainty = group.root_kind == kLikelyRoot ? "The likely cause is" : "The cause is";
  const char* doubt = nullptr;
  if (is_doubtful(group)) {
    certainty = "The oldest snapshot was that of";
    doubt =
        "But other databases had snapshots too, and it is not known in which database replay was waiting.";
  }
  const char* activity =
      group.state == kActive ? "running" : format("%s after", temporary_string(group.state));
  const char* cause = group.state.empty() ? format("%s %s.", certainty, describe_root(group))
                                          : format("%s %s, which was %s this statement.", certainty,
                                                   describe_root(group), activity);
  return join_sentences({cause, describe_locking_statements(group, context), doubt});
}

const char* how_to_avoid_conflicts(const BlameGroup* root) {
  const char* feedback =
      "hot_standby_feedback = on prevents conflicts with old snapshots, but lets dead rows accumulate on the "
      "primary.";
  return join_sentences(
      {"Keep the queries and transactions on this standby short, or run long ones on a standby that may lag. "
       "max_standby_streaming_delay sets how long replay waits before it cancels them.",
       root == nullptr || root->wait_kind == kRecoveryWait ? feedback : nullptr});
}

void add_replay_advice(const BlameCause* replay, const AdviceContext& context, AdviceRows& rows) {
  const ErrorTotals errors = sum_errors(kRecoveryConflictError, context);
  const bool has_long_wait = replay != nullptr && is_serious(*replay, context);
  if (errors.count == 0 && !has_long_wait) return;

  const char* cancelled = nullptr;
  if (errors.count != 0) {
    cancelled = format("%s, conflicts with WAL replay caused %s.", context.when(errors.periods),
                       count_with_noun(errors.count, "error"));
  }
  if (replay == nullptr) {
    const AdviceText text =
        explain({cancelled, errors.describe_clients()}, {how_to_avoid_conflicts(nullptr)});
    Advice advice = advice_about_errors("blocked_replay", /*object=*/nullptr, text, errors, context);
    advice.culprit = errors.main_client();
    rows.push_back(advice);
    return;
  }

  const auto is_known = [](const BlamedRoot& root) { return root.group->root_kind != kUnknownRoot; };
  const auto known = std::find_if(replay->roots.begin(), replay->roots.end(), is_known);
  const BlamedRoot& worst = known != replay->roots.end() ? *known : replay->roots.front();
  const char* waited = format(
      "%s, WAL replay was held up, and it and the processes behind it waited %s in all for %s. The standby "
      "falls behind the primary during such a wait.",
      context.when(replay->lost.periods), duration_text(replay->lost.ms),
      list_awaited_objects(*replay, context));
  const char* now = nullptr;
  const char* fix = nullptr;
  const BlamedRoot* present = find_present_root(*replay, context);
  if (present != nullptr && !is_doubtful(*present->group)) {
    now = format("The fix ends the session of pid %d%s. Its work then has to be run again.",
                 present->group->pid,
                 present->group->pid != worst.group->pid ? describe_activity(*present, context) : "");
    fix = guarded_signal_sql("pg_terminate_backend", present->group->pid, "xact_start", present->last_seen(),
                             "pg_is_in_recovery()");
  }

  // Replay cancels exactly the sessions that it has waited for, so their errors are better evidence than a
  // guess.
  const bool do_errors_name_culprit =
      !errors.clients.empty() && (is_doubtful(*worst.group) || worst.group->root_kind == kUnknownRoot);
  if (do_errors_name_culprit) {
    const auto [application_name, usename, datname] = errors.clients.top();
    const AdviceText text = explain(
        {waited, cancelled, errors.describe_clients(), "Replay cancels the sessions that it waits for."},
        {now, how_to_avoid_conflicts(worst.group)}, fix);
    Advice advice = advice_about_errors("blocked_replay", client_object(application_name, usename), text,
                                        errors, context);
    advice.periods.add(replay->lost.periods);
    advice.culprit = errors.main_client();
    advice.waited_ms = replay->lost.ms;
    rows.push_back(advice);
    return;
  }

  const AdviceText text = explain({waited, describe_replay_blocker(worst, context), cancelled},
                                  {now, how_to_avoid_conflicts(worst.group)}, fix);
  Advice advice{errors.count != 0 ? Severity::kFailing : Severity::kWaiting, "blocked_replay",
                root_object(*worst.group), text};
  advice.periods = replay->lost.periods;
  advice.periods.add(errors.periods);
  if (worst.group->root_kind != kUnknownRoot && !is_doubtful(*worst.group)) {
    const char* certainty = worst.group->root_kind == kLikelyRoot ? "probably " : "";
    advice.culprit = format("%s%s", certainty, describe_root(*worst.group));
  }
  if (errors.count != 0) advice.calls = errors.count;
  advice.waited_ms = replay->lost.ms;
  context.set_statement(worst.statement(), advice);
  rows.push_back(advice);
}

// ---- Faults of the server ----

const char* explain_fault(std::string_view sqlstate) {
  if (sqlstate == "53100")
    return "A disk is full. Free some space, but never delete files in pg_wal by hand.";
  if (sqlstate == "53200") return "The server could not get the memory that it needed.";
  if (sqlstate == "58030") return "The operating system reported an I/O error. Check the storage.";
  if (starts_with(sqlstate, "XX"))
    return "The server found corrupt data. Copy the data directory before you try to repair anything.";
  return "The server lacked a resource of the operating system.";
}

void add_fault_advice(const AdviceContext& context, AdviceRows& rows) {
  const Series<ErrorGroup>& series = context.data.errors;
  TempMap<std::pair<std::string_view, std::string_view>, ErrorTotals> faults;
  for (const Series<ErrorGroup>::Sample& sample : series.samples) {
    const ErrorGroup& group = series.group_of(sample);
    if (group.kind == kServerFaultError && context.reader.may_see_activity_of(group.userid))
      faults[{group.sqlstate, group.message}].add(group, sample);
  }
  for (const auto& [key, errors] : faults) {
    const char* sqlstate = temporary_string(key.first);
    const AdviceText text =
        explain({format("%s, the server reported %s with the SQLSTATE %s and the message %s.",
                        context.when(errors.periods), count_with_noun(errors.count, "error"), sqlstate,
                        quote_statement(key.second)),
                 errors.describe_clients()},
                {explain_fault(sqlstate), "The server's log has the details."});
    rows.push_back(advice_about_errors("server_fault", sqlstate, text, errors, context));
  }
}

}  // namespace

Advice advice_about_errors(const char* kind, const char* object, const AdviceText& text,
                           const ErrorTotals& errors, const AdviceContext& context) {
  Advice advice{Severity::kFailing, kind, object, text};
  advice.periods = errors.periods;
  advice.calls = errors.count;
  context.set_top_statement(errors.statements, advice);
  return advice;
}

void ErrorTotals::add(const ErrorGroup& group, const Series<ErrorGroup>::Sample& sample) {
  const uint64_t errors = sample.values[kErrorCount];
  count += errors;
  periods.add(sample);
  add_if_known(statements, {group.userid, group.datid, group.statement}, errors);
  if (!group.usename.empty()) clients.add({group.application_name, group.usename, group.datname}, errors);
}

const char* ErrorTotals::main_client() const {
  if (clients.empty()) return nullptr;
  const auto [application_name, usename, datname] = clients.top();
  return describe_client(application_name, usename, datname);
}

const char* ErrorTotals::describe_clients() const {
  if (clients.empty()) return nullptr;
  const uint64_t errors = clients.largest(/*limit=*/1).front().second;
  if (errors == count) return format("The %s went to %s.", count == 1 ? "error" : "errors", main_client());
  return format("Of these errors, %s went to %s.", number_text(errors), main_client());
}

ErrorTotals sum_errors(ErrorKind kind, const AdviceContext& context) {
  const Series<ErrorGroup>& series = context.data.errors;
  ErrorTotals totals;
  for (const Series<ErrorGroup>::Sample& sample : series.samples) {
    check_for_cancel();
    const ErrorGroup& group = series.group_of(sample);
    if (group.kind == kind && context.reader.may_see_activity_of(group.userid)) totals.add(group, sample);
  }
  return totals;
}

void add_error_advice(const TempVector<BlameCause>& causes, const AdviceContext& context, AdviceRows& rows) {
  add_deadlock_advice(find_cause(causes, BlameKind::kDeadlock), context, rows);
  add_replay_advice(find_cause(causes, BlameKind::kBlockedReplay), context, rows);
  add_fault_advice(context, rows);
}

}  // namespace fastpaths
