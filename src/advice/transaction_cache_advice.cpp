// Connects the waits on the caches of subtransactions and MultiXacts with the transactions and statements
// that cause them. docs/advice.md states the limits too.
#include "advice/transaction_cache_advice.h"

#include "advice/wait_advice.h"

namespace fastpaths {
namespace {

// Less than this is only a few samples.
constexpr uint64_t kMinCacheWaitMs = 500;

// The lookups cost much processor time besides the waits, so a small share of waits is already serious.
bool are_cache_waits_serious(const SampledWait& waits, const AdviceContext& context) {
  constexpr double kMinShare = 0.1;
  return waits.lost.ms >= kLongMs &&
         share_of_active_time(waits.lost.ms, context.load.during(waits.lost.periods)) >= kMinShare;
}

const char* describe_cache_waits(const SampledWait& waits, const char* cache, const AdviceContext& context) {
  if (waits.lost.ms == 0) return nullptr;
  const char* statements = context.list_statements(waits.statements);
  return format("%s, processes waited %s in all for the cache of %s%s.", context.when(waits.lost.periods),
                duration_text(waits.lost.ms), cache,
                statements != nullptr ? format(", mostly in %s", statements) : "");
}

// ---- Subtransactions ----

constexpr const char* kWhyOverflowIsSlow =
    "While a transaction with more than 64 subtransactions is open, every other session must look up recent "
    "rows in pg_subtrans.";

const char* how_to_use_fewer_subtransactions(bool is_in_exception_block) {
  if (is_in_exception_block) {
    return "Each PL/pgSQL block with an EXCEPTION clause that writes is a subtransaction. Move the block out "
           "of the loop, use ON CONFLICT instead, or commit after at most 64 of them.";
  }
  return "Each savepoint under which something is written is a subtransaction, even after its release. "
         "Drivers and frameworks can set one for every statement or nested block. Use fewer, or commit after "
         "at most 64 of them.";
}

// Returns the overflowed transaction that was open for most of these periods or, without periods, the oldest.
const Holder* find_overflowed_transaction(const TempVector<Holder>& holders, const Periods& periods) {
  const Holder* found = nullptr;
  int64_t most_seconds = 0;
  for (const Holder& holder : holders) {
    if (!holder.group->has(kHasOverflowedSubtransactions)) continue;
    if (periods.empty()) return &holder;
    int64_t seconds = 0;
    for (const RowTime period : holder.periods.list()) seconds += periods.shared_seconds(period);
    if (seconds <= most_seconds) continue;
    most_seconds = seconds;
    found = &holder;
  }
  return found;
}

Severity severity_of_overflowed_transaction(const Holder& holder, const SampledWait& waits,
                                            const AdviceContext& context) {
  // The default cache has room for about this many transactions.
  constexpr uint64_t kCachedTransactions = 65'536;
  if (are_cache_waits_serious(waits, context)) return Severity::kWaiting;
  const bool is_too_old = holder.maxima[kXminAge] >= kCachedTransactions;
  const bool is_warning = has_lasted_to_end(holder, context) && (is_too_old || waits.lost.ms != 0);
  return is_warning ? Severity::kWarning : Severity::kHarmless;
}

const char* how_to_end_overflow(const Holder& holder, Severity severity, bool has_fix,
                                const AdviceContext& context) {
  if (!has_lasted_to_end(holder, context)) return "That transaction has ended since.";
  if (severity == Severity::kHarmless) return "No process was seen to wait because of that.";
  if (!context.reader.may_see_all())
    return "A transaction of a role whose activity you may not see can have the same effect.";
  if (holder.group->kind == kPreparedHolder) {
    return "A prepared transaction does not end by itself. Ask the transaction manager that prepared it "
           "whether it must be committed or rolled back.";
  }
  if (has_fix) {
    return "It is idle, so have its owner commit or roll back. Otherwise the fix ends the session, which "
           "rolls back its work.";
  }
  return "The slowdown ends when that transaction does. Let it finish if it is nearly done, because ending "
         "it would roll back its work.";
}

Advice advise_on_overflowed_transaction(const Holder& holder, const SampledWait& waits,
                                        const AdviceContext& context) {
  const HolderGroup& group = *holder.group;
  const Severity severity = severity_of_overflowed_transaction(holder, waits, context);
  const bool may_have_fix = severity != Severity::kHarmless && context.reader.may_see_all();
  const char* fix = may_have_fix ? sql_to_end_idle_holder(holder, context) : nullptr;
  const char* action = how_to_end_overflow(holder, severity, fix != nullptr, context);
  const bool is_statement_known = group.overflow_statement.query_id_or_hash != 0;
  const AdviceText text = explain(
      {describe_cache_waits(waits, "subtransactions", context),
       format("%s, %s %s more than 64 subtransactions%s.", context.when(holder.periods),
              describe_holder(holder), group.kind == kPreparedHolder ? "had" : "had an open transaction with",
              is_statement_known ? ", and this statement used the 65th" : ""),
       kWhyOverflowIsSlow},
      {action, is_statement_known ? how_to_use_fewer_subtransactions(group.has(kOverflowedInExceptionBlock))
                                  : nullptr},
      fix);

  Advice advice{severity, "subtransaction_overflow", holder_object(holder), text};
  advice.periods = holder.periods;
  advice.culprit = describe_holder(holder);
  if (waits.lost.ms != 0) advice.waited_ms = waits.lost.ms;
  context.set_statement({group.userid, group.datid, group.overflow_statement}, advice);
  return advice;
}

struct OverflowTotals {
  uint64_t count = 0;
  Periods periods;
  Tally<uint32_t> groups;
};

OverflowTotals sum_subtransaction_overflows(const AdviceContext& context) {
  const Series<LimitGroup>& limits = context.data.limits;
  OverflowTotals totals;
  for (const Series<LimitGroup>::Sample& sample : limits.samples) {
    const LimitGroup& group = limits.group_of(sample);
    if (!is_subtransaction_overflow(group.kind) || !context.reader.may_see_activity_of(group.userid))
      continue;
    totals.count += sample.values[kLimitCalls];
    totals.periods.add(sample);
    totals.groups.add(sample.group_index, sample.values[kLimitCalls]);
  }
  return totals;
}

Advice advise_on_short_overflows(const OverflowTotals& overflows, const SampledWait& waits,
                                 const AdviceContext& context) {
  const LimitGroup& group = context.data.limits.groups[overflows.groups.top()];
  const char* client = describe_client(group.application_name, group.usename, group.datname);
  const AdviceText text = explain(
      {describe_cache_waits(waits, "subtransactions", context),
       format(
           "%s, %s used more than 64 subtransactions. The 65th was most often used by this statement of %s.",
           context.when(overflows.periods), count_with_noun(overflows.count, "transaction"), client),
       kWhyOverflowIsSlow, waits.lost.ms == 0 ? "No process was seen to wait because of that." : nullptr},
      {how_to_use_fewer_subtransactions(group.kind == kExceptionBlockOverflow)});
  Advice advice{waiting_if(are_cache_waits_serious(waits, context)), "subtransaction_overflow",
                client_object(group.application_name, group.usename), text};
  advice.periods = overflows.periods;
  advice.culprit = client;
  advice.calls = overflows.count;
  if (waits.lost.ms != 0) advice.waited_ms = waits.lost.ms;
  context.set_statement({group.userid, group.datid, group.statement}, advice);
  return advice;
}

Advice advise_on_unexplained_subtransaction_waits(const SampledWait& waits, const AdviceContext& context) {
  const AdviceText text =
      explain({describe_cache_waits(waits, "subtransactions", context),
               context.reader.may_see_all()
                   ? "No transaction with more than 64 subtransactions was seen at that time. On a standby, "
                     "look for one on the primary."
                   : "The cause may be a transaction of a role whose activity you may not see."},
              {"Use fewer savepoints and EXCEPTION blocks, and end long transactions."});
  Advice advice{waiting_if(are_cache_waits_serious(waits, context)), "subtransaction_waits",
                /*object=*/nullptr, text};
  advice.periods = waits.lost.periods;
  advice.waited_ms = waits.lost.ms;
  context.set_top_statement(waits.statements, advice);
  return advice;
}

// ---- MultiXacts ----

struct CreatedMultiXacts {
  uint64_t count = 0;
  uint64_t members = 0;
  Periods periods;

  uint64_t per_second(uint64_t total) const { return total / std::max<uint64_t>(periods.total_seconds(), 1); }
};

CreatedMultiXacts sum_created_multixacts(const AdviceContext& context) {
  const Series<CounterGroup>& counters = context.data.counters;
  CreatedMultiXacts created;
  for (const Series<CounterGroup>::Sample& sample : counters.samples) {
    const uint32_t counter = counters.group_of(sample).counter;
    if (counter == kCreatedMultiXactMembers) created.members += sample.values[kCounterSum];
    if (counter != kCreatedMultiXacts) continue;
    created.count += sample.values[kCounterSum];
    created.periods.add(sample);
  }
  return created;
}

// Returns the sampled statements that share-lock rows and that ran while MultiXacts were created.
Tally<Statement> find_sharing_statements(PlanFlag flag, const Periods& periods,
                                         const AdviceContext& context) {
  const Series<PlanGroup>& plans = context.data.plans;
  Tally<Statement> statements;
  for (const Series<PlanGroup>::Sample& sample : plans.samples) {
    const PlanGroup& group = plans.group_of(sample);
    if ((group.flags & flag) == 0 || !context.reader.may_see_activity_of(group.key.userid) ||
        !periods.overlaps(sample))
      continue;
    statements.add({group.key.userid, group.key.datid, {group.key.query_id, /*has_query_id=*/1}},
                   sample.values[kPlanSamples]);
  }
  return statements;
}

const char* describe_sharing_statements(const Tally<Statement>& statements, const char* reason,
                                        const AdviceContext& context) {
  const char* list = context.list_statements(statements);
  return list != nullptr ? format("At that time, %s ran, which %s.", list, reason) : nullptr;
}

}  // namespace

void add_subtransaction_advice(const TempVector<Holder>& holders, const AdviceContext& context,
                               AdviceRows& rows) {
  SampledWait waits = sum_waits(is_subtransaction_wait, context);
  if (waits.lost.ms < kMinCacheWaitMs) waits = {};
  if (const Holder* holder = find_overflowed_transaction(holders, waits.lost.periods)) {
    rows.push_back(advise_on_overflowed_transaction(*holder, waits, context));
    return;
  }
  const OverflowTotals overflows = sum_subtransaction_overflows(context);
  const auto has_waits = [&](RowTime period) { return waits.lost.periods.overlaps(period); };
  const bool explains_waits =
      std::any_of(overflows.periods.list().begin(), overflows.periods.list().end(), has_waits);
  if (overflows.count != 0)
    rows.push_back(advise_on_short_overflows(overflows, explains_waits ? waits : SampledWait{}, context));
  if (waits.lost.ms != 0 && !explains_waits)
    rows.push_back(advise_on_unexplained_subtransaction_waits(waits, context));
}

void add_multixact_advice(const AdviceContext& context, AdviceRows& rows) {
  // At the higher rate, the 2^32 members that PostgreSQL 18 and earlier have room for last about a day.
  constexpr uint64_t kManyMembersPerSecond = 5'000;
  constexpr uint64_t kTooManyMembersPerSecond = 50'000;
  SampledWait waits = sum_waits(is_multixact_wait, context);
  if (waits.lost.ms < kMinCacheWaitMs) waits = {};
  const CreatedMultiXacts created = sum_created_multixacts(context);
  constexpr uint64_t kMinSecondsOfHighRate = 10;
  const bool has_lasted = created.periods.total_seconds() >= kMinSecondsOfHighRate;
  const uint64_t member_rate = created.per_second(created.members);
  if (waits.lost.ms == 0 && (member_rate < kManyMembersPerSecond || !context.reader.may_see_all())) return;

  const char* rate = "No new MultiXact was seen at that time.";
  if (created.count != 0) {
    rate = format("%s, the server created %s MultiXacts a second, with %llu members each on average.",
                  context.when(created.periods), number_text(created.per_second(created.count)),
                  Count{created.members / created.count});
  }
  const Tally<Statement> checking = find_sharing_statements(kChecksForeignKey, created.periods, context);
  const Tally<Statement> sharing = find_sharing_statements(kSharesRowLocks, created.periods, context);
  const bool are_creators_known = !checking.empty() || !sharing.empty();
  const std::optional<uint64_t> age = context.latest_counter(kOldestMultiXactAge);
  const AdviceText text = explain(
      {describe_cache_waits(waits, "MultiXacts", context), rate,
       age ? format("%s more can be created before wraparound.", number_text(ids_left_at_age(*age)))
           : nullptr,
       "A MultiXact is created when a transaction locks a row that another open transaction has locked too.",
       describe_sharing_statements(
           checking, "writes to a table with a foreign key, whose check share-locks the referenced row",
           context),
       describe_sharing_statements(sharing, "locks rows with FOR SHARE or FOR KEY SHARE", context),
       are_creators_known
           ? "Which statement created how many is not known."
           : "No sampled statement was seen to share-lock rows, but a function or a trigger can."},
      {"Keep the transactions that lock the same rows short, and run fewer of them at once. Dropping a "
       "foreign key would end its locks too, but also its protection."});

  Advice advice{Severity::kHarmless, "multixacts", /*object=*/nullptr, text};
  advice.periods = waits.lost.ms != 0 ? waits.lost.periods : created.periods;
  if (has_lasted && member_rate >= kTooManyMembersPerSecond) advice.severity = Severity::kWarning;
  if (are_cache_waits_serious(waits, context)) advice.severity = Severity::kWaiting;
  if (waits.lost.ms != 0) advice.waited_ms = waits.lost.ms;
  context.set_top_statement(!checking.empty() ? checking : sharing, advice);
  if (!are_creators_known) context.set_top_statement(waits.statements, advice);
  rows.push_back(advice);
}

}  // namespace fastpaths
