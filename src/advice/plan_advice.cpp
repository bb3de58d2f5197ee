// Finds the changes of plan after which most calls were much slower, and the events that came just before
// them. plans/plan_tracker.cpp decides what counts as a change.
#include "advice/plan_advice.h"

namespace fastpaths {
namespace {

// The samples of one plan since it replaced another.
struct ChangedPlan {
  const PlanGroup* group = nullptr;
  SeriesValues totals{};

  Timestamp last_seen() const { return static_cast<Timestamp>(totals[kPlanLastSeen]); }
  uint64_t mean_micros() const { return totals[kPlanMicros] / std::max<uint64_t>(totals[kPlanSamples], 1); }
  Statement statement() const {
    return {group->key.userid, group->key.datid, {group->key.query_id, /*has_query_id=*/1}};
  }

  bool has_slow_finished_calls() const {
    return totals[kSlowCalls] >= kMinSlowCalls && totals[kSlowCalls] * 2 >= totals[kPlanSamples] &&
           mean_micros() >= kSlowCallFactor * group->change.previous_mean_micros;
  }
  bool has_slow_running_calls() const {
    return totals[kSlowRunningCalls] >= kMinSlowCalls && totals[kSlowRunningCalls] >= totals[kPlanSamples];
  }
};

using PlanOfStatement = std::pair<TextKey, uint64_t>;

struct PlanHistory {
  TempMap<std::pair<PlanOfStatement, Timestamp>, ChangedPlan> changes;
  TempMap<PlanOfStatement, Timestamp> last_seen_unchanged;
  TempMap<TextKey, std::pair<Timestamp, uint64_t>>
      latest_plans;  // when each statement was last seen, and its plan then
};

PlanHistory read_plan_history(const AdviceContext& context) {
  const Series<PlanGroup>& plans = context.data.plans;
  PlanHistory history;
  TempSet<TextKey> changed_statements;
  for (const PlanGroup& group : plans.groups) {
    if (group.change.changed_at != 0 && context.reader.may_see_activity_of(group.key.userid))
      changed_statements.insert(group.key.statement_key());
  }
  for (const Series<PlanGroup>::Sample& sample : plans.samples) {
    check_for_cancel();
    const PlanGroup& group = plans.group_of(sample);
    const TextKey statement = group.key.statement_key();
    if (changed_statements.count(statement) == 0) continue;
    const auto seen_at = static_cast<Timestamp>(sample.values[kPlanLastSeen]);
    const PlanOfStatement plan{statement, group.key.plan_id};
    history.latest_plans[statement] = std::max(history.latest_plans[statement], {seen_at, group.key.plan_id});
    if (group.change.changed_at == 0) {
      history.last_seen_unchanged[plan] = std::max(history.last_seen_unchanged[plan], seen_at);
      continue;
    }
    ChangedPlan& changed = history.changes[{plan, group.change.changed_at}];
    changed.group = &group;
    Series<PlanGroup>::add_to_total(sample, changed.totals);
  }
  return history;
}

// The collector withdraws a change when the statement's plans turn out to alternate. A change also ends when
// it is a day old, or at a restart.
bool was_withdrawn(const ChangedPlan& changed, const PlanHistory& history, const AdviceContext& context) {
  const PlanGroup& group = *changed.group;
  const auto unchanged =
      history.last_seen_unchanged.find(PlanOfStatement{group.key.statement_key(), group.key.plan_id});
  if (unchanged == history.last_seen_unchanged.end() || unchanged->second < changed.last_seen()) return false;
  const auto is_later_start = [&](const Event& event) {
    return event.kind == kStartEvent && event.at > changed.last_seen();
  };
  const bool has_lasted_an_hour = changed.last_seen() - group.change.changed_at >= 3600 * kMicrosPerSecond;
  return !has_lasted_an_hour &&
         std::none_of(context.data.events.begin(), context.data.events.end(), is_later_start);
}

// ---- The events before a change ----

bool mentions_name(std::string_view text, std::string_view name) {
  const auto is_name_character = [&](size_t position) {
    return position < text.size() &&
           (isalnum(static_cast<unsigned char>(text[position])) != 0 || text[position] == '_');
  };
  for (size_t start = text.find(name); start != std::string_view::npos; start = text.find(name, start + 1)) {
    if (!is_name_character(start - 1) && !is_name_character(start + name.size())) return true;
  }
  return false;
}

// Whether the text has one of the names that follow "on" or "using" in an outline.
bool mentions_relation_of(std::string_view outline, std::string_view text) {
  for (const std::string_view preposition : {" on ", " using "}) {
    for (size_t at = outline.find(preposition); at != std::string_view::npos;
         at = outline.find(preposition, at + 1)) {
      const std::string_view rest = outline.substr(at + preposition.size());
      const std::string_view name = rest.substr(0, rest.find_first_of(" ,()"));
      if (!name.empty() && mentions_name(text, name)) return true;
    }
  }
  return false;
}

struct EventBeforeChange {
  const Event* event;
  std::string_view text;
  bool mentions_relation;  // of the statement or of its plans
};

// Returns the events that are most likely to matter, the latest first.
TempVector<EventBeforeChange> find_events_before(const ChangedPlan& changed, std::string_view outlines,
                                                 const AdviceContext& context) {
  constexpr size_t kMaxListedEvents = 3;
  const Timestamp changed_at = changed.group->change.changed_at;
  const TempVector<Event>& events = context.data.events;
  const auto is_earlier = [&](const Event& event) { return event.at <= changed_at; };
  TempVector<EventBeforeChange> mentioning;
  TempVector<EventBeforeChange> others;
  for (auto event =
           std::make_reverse_iterator(std::partition_point(events.begin(), events.end(), is_earlier));
       event != events.rend() && changed_at - event->at <= kEventLookback; ++event) {
    const bool is_about_database =
        event->datid == changed.group->key.datid && event->kind != kTemporaryTableEvent;
    const bool changed_setting = event->kind == kReloadEvent && !event->detail.empty();
    if ((!is_about_database && !changed_setting) || !context.reader.may_see_activity_of(event->userid))
      continue;
    const std::string_view text = context.detail_of(*event);
    const bool mentions_relation = mentions_relation_of(outlines, text);
    TempVector<EventBeforeChange>& list = mentions_relation ? mentioning : others;
    const bool is_repeated = !list.empty() && list.back().text == text;
    if (list.size() < kMaxListedEvents && !is_repeated) list.push_back({&*event, text, mentions_relation});
  }

  // An event that names no relation of the plans is listed only if it is more recent than all that do.
  TempVector<EventBeforeChange> listed;
  for (const EventBeforeChange& other : others) {
    const bool is_more_recent = mentioning.empty() || other.event->at > mentioning.front().event->at;
    if (is_more_recent && (mentioning.empty() || listed.empty())) listed.push_back(other);
  }
  for (const EventBeforeChange& event : mentioning) {
    if (listed.size() < kMaxListedEvents) listed.push_back(event);
  }
  return listed;
}

const char* list_events(const TempVector<EventBeforeChange>& events, Timestamp changed_at) {
  if (events.empty()) return nullptr;
  TempVector<const char*> items;
  for (const EventBeforeChange& before : events) {
    const char* what = before.event->kind == kReloadEvent
                           ? format("a reload that %s", temporary_string(before.text))
                           : quote_statement(before.text);
    items.push_back(format("%s (%s earlier)", what, duration_text((changed_at - before.event->at) / 1000)));
  }
  return format("Just before the change came %s.", list_text(items));
}

const char* describe_events(const TempVector<EventBeforeChange>& events, Timestamp changed_at,
                            const AdviceContext& context) {
  const bool are_events_known =
      !context.data.lacks_events && changed_at - kEventLookback >= context.data.events_since;
  const char* remark = nullptr;
  if (!context.reader.may_see_all()) {
    remark =
        "The DDL and ANALYZE of other roles are hidden from you, and may be the cause. A member of "
        "pg_read_all_stats can see them.";
  } else if (events.empty() && are_events_known) {
    remark =
        "For the 15 minutes before the change, the history has no changed setting, and no ANALYZE or DDL in "
        "this database. It never has those that a standby has replayed.";
  } else if (events.empty()) {
    remark = "pg_fastps --events shows what happened before the change.";
  }
  return join_sentences({list_events(events, changed_at), remark});
}

bool has_become_generic(const PlanGroup& group) {
  return (group.flags & kIsGenericPlan) != 0 && (group.change.previous_flags & kIsGenericPlan) == 0;
}

bool is_about_plans_relation(const EventBeforeChange& before) { return before.mentions_relation; }

// One or two earlier calls may simply have had other parameters. They count only if there is also a reason
// for the change.
bool is_change_credible(const PlanGroup& group, const TempVector<EventBeforeChange>& events) {
  constexpr uint64_t kMinPreviousSamples = 3;
  return group.change.previous_samples >= kMinPreviousSamples || has_become_generic(group) ||
         std::any_of(events.begin(), events.end(), is_about_plans_relation);
}

const char* how_to_restore_plan(const ChangedPlan& changed, const TempVector<EventBeforeChange>& events) {
  if (has_become_generic(*changed.group)) {
    return "The new plan is the generic plan of a prepared statement, to which the server can switch from "
           "the sixth call on. It does not depend on the parameters. Setting plan_cache_mode = "
           "force_custom_plan for this application brings custom plans back, at the cost of planning every "
           "call.";
  }
  // A migration often ends with an ANALYZE, which must not hide the index that it has dropped.
  const auto drops_plans_index = [](const EventBeforeChange& before) {
    return before.mentions_relation && before.event->detail == "DROP INDEX";
  };
  if (std::any_of(events.begin(), events.end(), drops_plans_index))
    return "If the dropped index is needed, build it again with CREATE INDEX CONCURRENTLY.";

  auto likely = std::find_if(events.begin(), events.end(), is_about_plans_relation);
  if (likely == events.end()) likely = events.begin();
  const bool follows_analyze = likely != events.end() && likely->event->kind == kAnalyzeEvent;
  return join_sentences(
      {"If the tables have grown or the calls have other parameters, the new plan may be right, and the old "
       "one would be slow now too. So first compare the row estimates of EXPLAIN with the real numbers.",
       follows_analyze ? "If new statistics have misled the planner, raise the statistics target of the "
                         "column with ALTER TABLE ... SET STATISTICS, and ANALYZE the table again."
                       : "If they are far off, ANALYZE the tables."});
}

// ---- The row ----

const char* micros_text(uint64_t micros) {
  if (micros >= 10'000) return duration_text(micros / 1000);
  return format("%.2f ms", static_cast<double>(micros) / 1000);
}

// The part of the statement's sampled time since the change that the old plan would not have needed.
uint64_t estimate_lost_ms(const ChangedPlan& changed, uint64_t new_micros, Window period,
                          const AdviceContext& context) {
  const Series<SampleGroup>& samples = context.data.samples;
  const TextKey statement = changed.group->key.statement_key();
  uint64_t ms = 0;
  for (const Series<SampleGroup>::Sample& sample : samples.samples) {
    const SampleGroup& group = samples.group_of(sample);
    const bool is_of_statement = !(group.key < statement) && !(statement < group.key);
    if (is_of_statement && period.overlaps(sample.start(), sample.end()) && !has_advice_of_its_own(group))
      ms += sample.values[0];
  }
  const double needed_part =
      static_cast<double>(changed.group->change.previous_mean_micros) / static_cast<double>(new_micros);
  return static_cast<uint64_t>(static_cast<double>(ms) * (1 - std::min(needed_part, 1.0)));
}

std::optional<Advice> advise_on_changed_plan(const ChangedPlan& changed, Window period,
                                             const AdviceContext& context) {
  constexpr uint64_t kNoticeableMicros = 1000;
  const PlanKey& key = changed.group->key;
  const PlanChange& change = changed.group->change;
  const bool has_finished_calls = changed.has_slow_finished_calls();
  const uint64_t new_micros = std::max<uint64_t>(
      has_finished_calls ? changed.mean_micros() : changed.totals[kLongestRunningMicros], 1);
  const uint64_t lost_ms = estimate_lost_ms(changed, new_micros, period, context);
  if (lost_ms < kLongMs && new_micros < change.previous_mean_micros + kNoticeableMicros) return std::nullopt;

  const std::string_view old_outline =
      context.stored_text_of({key.userid, key.datid, change.previous_plan_id});
  const std::string_view new_outline = context.stored_text_of(key.outline_key());
  const char* outlines = format("%s, %s", temporary_string(old_outline), temporary_string(new_outline));
  const TempVector<EventBeforeChange> events = find_events_before(changed, outlines, context);
  if (!is_change_credible(*changed.group, events)) return std::nullopt;
  const char* after = has_finished_calls ? format("%s after it (%s)", micros_text(new_micros),
                                                  count_with_noun(changed.totals[kPlanSamples], "sample"))
                                         : format("%s after it had not ended after up to %s",
                                                  count_with_noun(changed.totals[kSlowRunningCalls], "call"),
                                                  micros_text(new_micros));
  const bool has_ended = period.until != kMaxTimestamp;
  const AdviceText text = explain(
      {format("At %s, this statement was first seen with a new plan, and its calls became much slower.",
              context.reader.time_text(change.changed_at)),
       format("A call took %s on average before the change (%s), and %s.",
              micros_text(change.previous_mean_micros), count_with_noun(change.previous_samples, "sample"),
              after),
       old_outline.empty() ? nullptr : format("The old plan was %s.", temporary_string(old_outline)),
       new_outline.empty() ? nullptr : format("The new plan was %s.", temporary_string(new_outline)),
       describe_events(events, change.changed_at, context),
       has_ended ? format("The statement has had another plan since about %s.",
                          context.reader.time_text(changed.last_seen()))
                 : nullptr},
      {how_to_restore_plan(changed, events)});

  Advice advice{has_ended ? Severity::kHarmless : Severity::kWarning, "plan_change", /*object=*/nullptr,
                text};
  const int64_t first_second = change.changed_at / kMicrosPerSecond;
  const int64_t last_second = std::max(changed.last_seen() / kMicrosPerSecond, first_second);
  advice.periods.add({first_second, last_second - first_second + 1});
  advice.culprit = "a new plan of this statement";
  if (lost_ms >= kLongMs) advice.severity = Severity::kWaiting;
  advice.waited_ms = lost_ms;
  context.set_statement(changed.statement(), advice);
  return advice;
}

}  // namespace

ExplainedStatements add_plan_advice(const AdviceContext& context, AdviceRows& rows) {
  constexpr size_t kMaxExaminedChanges = 30;
  const PlanHistory history = read_plan_history(context);
  TempVector<const ChangedPlan*> slower;
  for (const auto& [key, changed] : history.changes) {
    const bool is_slower = changed.has_slow_finished_calls() || changed.has_slow_running_calls();
    if (is_slower && !was_withdrawn(changed, history, context)) slower.push_back(&changed);
  }
  const auto sort_key = [](const ChangedPlan* changed) {
    return std::pair(largest_first(changed->totals[kPlanMicros] + changed->totals[kLongestRunningMicros]),
                     changed->last_seen());
  };
  std::sort(slower.begin(), slower.end(),
            [&](const ChangedPlan* a, const ChangedPlan* b) { return sort_key(a) < sort_key(b); });
  slower.resize(std::min(slower.size(), kMaxExaminedChanges));

  ExplainedStatements explained;
  for (const ChangedPlan* changed : slower) {
    check_for_cancel();
    const PlanKey& key = changed->group->key;
    const auto [latest_seen_at, latest_plan_id] = history.latest_plans.find(key.statement_key())->second;
    Window period{changed->group->change.changed_at, kMaxTimestamp};
    if (latest_plan_id != key.plan_id)
      period.until = changed->last_seen() + static_cast<int64_t>(changed->mean_micros());
    const std::optional<Advice> advice = advise_on_changed_plan(*changed, period, context);
    if (!advice) continue;
    rows.push_back(*advice);
    explained[key.statement_key()].push_back(period);
  }
  return explained;
}

}  // namespace fastpaths
