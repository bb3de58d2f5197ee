// Adds up the samples of each wait event that no blocker explains, and writes a row for those that matter.
#include "advice/wait_advice.h"

#include "advice/wait_meanings.h"

namespace fastpaths {
namespace {

// Calls visit(group, sample) for each sample with a wait event that the reader may see.
template <class Visit>
void for_each_visible_wait(const AdviceContext& context, Visit visit) {
  const Series<SampleGroup>& samples = context.data.samples;
  for (const Series<SampleGroup>::Sample& sample : samples.samples) {
    check_for_cancel();
    const SampleGroup& group = samples.group_of(sample);
    if (!group.wait_event.empty() && context.reader.may_see_activity_of(group.key.userid))
      visit(group, sample);
  }
}

// ---- Synchronous standbys ----

struct StandbyState {
  const CounterGroup* group = nullptr;  // the state in which commits waited most; null if it was not recorded
  uint64_t longest_wait_ms = 0;
};

StandbyState find_standby_state(const AdviceContext& context) {
  const Series<CounterGroup>& counters = context.data.counters;
  StandbyState state;
  Tally<uint32_t> ms_by_group;
  for (const Series<CounterGroup>::Sample& sample : counters.samples) {
    if (counters.group_of(sample).counter != kStandbyWaitMs) continue;
    ms_by_group.add(sample.group_index, sample.values[kCounterSum]);
    state.longest_wait_ms = std::max(state.longest_wait_ms, sample.values[kCounterMaximum]);
  }
  if (!ms_by_group.empty()) state.group = &counters.groups[ms_by_group.top()];
  return state;
}

const char* describe_standby_state(const CounterGroup* state) {
  if (state == nullptr || state->setting.empty())
    return "pg_stat_replication shows the state of the standbys.";
  const char* setting = format("synchronous_standby_names was '%s'", temporary_string(state->setting));
  const char* standbys = temporary_string(state->standbys);
  if (state->standbys.empty()) {
    return format(
        "%s, and no such standby was connected. Start the standby, or find out why it cannot connect. Its "
        "application_name must match the setting.",
        setting);
  }
  if (state->index != 0) {
    return format("%s, and too few such standbys were connected: only %s. Bring the others back.", setting,
                  standbys);
  }
  return format(
      "%s, and the commits waited for the standby %s, which was connected. Check its disk, its replay and "
      "the network to it.",
      setting, standbys);
}

// ---- Other waits ----

// A background process waits as part of its job, and nobody is waiting for it.
bool serves_a_client(const SampleGroup& group) {
  return group.backend_type == "client backend" || group.backend_type == "parallel worker";
}

bool is_explained(const SampleGroup& group, RowTime time, const ExplainedStatements& explained) {
  const auto found = explained.find(group.key);
  if (found == explained.end()) return false;
  const auto has_sample = [&](Window period) { return period.overlaps(time.start(), time.end()); };
  return std::any_of(found->second.begin(), found->second.end(), has_sample);
}

std::optional<Advice> advise_on_wait(std::string_view type, std::string_view event, const SampledWait& wait,
                                     const AdviceContext& context) {
  constexpr double kMinReportedShare = 0.2;
  constexpr uint64_t kMinReportedMs = 2000;
  // A single process that reads a large table, or that sleeps, is not an incident.
  constexpr double kMinSeriousWaiters = 1.5;
  if (wait.lost.ms < kMinReportedMs) return std::nullopt;
  const ServerLoad load = context.load.during(wait.lost.periods);
  const double share = share_of_active_time(wait.lost.ms, load);
  if (share < kMinReportedShare) return std::nullopt;

  const WaitMeaning meaning = meaning_of_wait(type, event);
  const bool is_large = delays_transactions(wait.lost, load) ||
                        (!meaning.is_routine && takes_most_of_the_time(wait.lost, load));
  const bool is_serious_wait = is_large && wait.lost.average_waiters() >= kMinSeriousWaiters;

  const char* name = format("%s:%s", temporary_string(type), temporary_string(event));
  const char* statements = wait.statements.size() > 1 ? context.list_statements(wait.statements) : nullptr;
  const AdviceText text = explain(
      {format("%s, processes waited %s in all on %s, which is %.0f%% of the active time in those seconds.",
              context.when(wait.lost.periods), duration_text(wait.lost.ms), name, share * 100),
       statements != nullptr ? format("Most of it was in %s.", statements) : nullptr},
      {meaning.explanation, is_serious_wait ? nullptr
                                            : "Few processes waited at a time, or each only briefly, so this "
                                              "needs no action unless it grows."});
  Advice advice{waiting_if(is_serious_wait), "wait_event", name, text};
  advice.periods = wait.lost.periods;
  advice.waited_ms = wait.lost.ms;
  context.set_top_statement(wait.statements, advice);
  return advice;
}

}  // namespace

SampledWait sum_waits(bool (*is_wanted)(std::string_view, std::string_view), const AdviceContext& context) {
  SampledWait waits;
  for_each_visible_wait(context, [&](const SampleGroup& group, const Series<SampleGroup>::Sample& sample) {
    if (is_wanted(group.wait_event_type, group.wait_event)) waits.add(group, sample);
  });
  return waits;
}

bool has_advice_of_its_own(const SampleGroup& group) {
  const std::string_view type = group.wait_event_type;
  const std::string_view event = group.wait_event;
  return is_blocked_wait(type, event) || is_standby_wait(type, event) || is_lock_manager_wait(type, event) ||
         is_subtransaction_wait(type, event) || is_multixact_wait(type, event);
}

void add_standby_advice(const BlameCause* behind_commits, const AdviceContext& context, AdviceRows& rows) {
  const SampledWait commits = sum_waits(is_standby_wait, context);
  LostTime lost = commits.lost;
  if (behind_commits != nullptr) lost.add(behind_commits->lost);
  if (lost.ms < kLongMs) return;

  const StandbyState state = find_standby_state(context);
  const bool is_stalled =
      state.longest_wait_ms >= kLongMs || delays_transactions(lost, context.load.during(lost.periods));
  const char* behind = behind_commits != nullptr ? format(", and other processes waited %s for their locks",
                                                          duration_text(behind_commits->lost.ms))
                                                 : "";
  const char* waited = format("%s, commits waited %s in all for a synchronous standby%s.",
                              context.when(lost.periods), duration_text(commits.lost.ms), behind);
  AdviceText text = explain(
      {waited}, {"Each of those waits was short, which is the normal cost of synchronous replication."});
  if (is_stalled) {
    text = explain({waited}, {describe_standby_state(context.reader.may_see_all() ? state.group : nullptr),
                              "Do not cancel the waiting sessions, because their transactions are already "
                              "committed on this server. Taking the standby out of synchronous_standby_names "
                              "ends the waits, but a failover could then lose commits."});
  }

  const char* object = "synchronous_standby_names";
  if (state.group != nullptr && context.reader.may_see_all() && state.group->index == 0 &&
      !state.group->standbys.empty())
    object = temporary_string(state.group->standbys);
  Advice advice{waiting_if(is_stalled), "synchronous_standby", object, text};
  advice.periods = lost.periods;
  advice.culprit = "a synchronous standby that was slow or missing";
  advice.waited_ms = lost.ms;
  context.set_top_statement(commits.statements, advice);
  rows.push_back(advice);
}

void add_general_wait_advice(bool includes_lock_manager, const ExplainedStatements& explained,
                             const AdviceContext& context, AdviceRows& rows) {
  TempMap<std::pair<std::string_view, std::string_view>, SampledWait> waits;
  for_each_visible_wait(context, [&](const SampleGroup& group, const Series<SampleGroup>::Sample& sample) {
    const std::string_view type = group.wait_event_type;
    const std::string_view event = group.wait_event;
    const bool is_unexplained_lock_manager_wait = includes_lock_manager && is_lock_manager_wait(type, event);
    const bool has_other_advice = (has_advice_of_its_own(group) && !is_unexplained_lock_manager_wait) ||
                                  is_explained(group, sample, explained);
    if (serves_a_client(group) && !has_other_advice) waits[{type, event}].add(group, sample);
  });
  for (const auto& [key, wait] : waits) {
    const std::optional<Advice> advice = advise_on_wait(key.first, key.second, wait, context);
    if (advice) rows.push_back(*advice);
  }
}

}  // namespace fastpaths
