// See advice_rules.h. A rule is one row of kRules.
#include "model/advice_rules.h"

#include <cassert>
#include <tuple>

namespace fastpaths {
namespace {

// With fewer, the table's indexes are not what fills the slots.
constexpr int kManyIndexesToPlan = 2;
constexpr int kManyIndexesToWrite = 5;
constexpr int kManyIndexesOfPartition = kSlotsPerGroup - 1;

constexpr uint64_t kRareOneIn = 100;

using Count = unsigned long long;

Count locked(const Subject& s) { return s.finding.evidence.locked_partitions; }
Count partitions(const Subject& s) { return std::max<Count>(s.finding.evidence.partitions, locked(s)); }
uint32_t slots(const Subject& s) { return slots_at(s.workload.level); }

template <Cause Wanted>
bool caused_by(const Evidence& e) {
  return e.cause == Wanted;
}

bool always(const Evidence& /*e*/) { return true; }

const char* about_setting(const Subject& s) {
  const Counts& totals = s.workload.totals;
  const uint64_t unavoidable = totals.overflowed_transactions(kLevels - 1);
  uint32_t level = s.workload.level;
  while (totals.overflowed_transactions(level) > unavoidable) ++level;
  const char* effect = s.format("%s of the %llu transactions that overflowed would have",
                                unavoidable == 0 ? "none" : s.format("only %llu", Count{unavoidable}),
                                Count{totals.overflowed_transactions(s.workload.level)});
  if (s.workload.slots_follow_setting)
    return s.format(
        "Set max_locks_per_transaction = %u, on standbys first, and restart: with that many slots %s.",
        slots_at(level), effect);
  return s.format(
      "This version has 16 slots, and max_locks_per_transaction does not add any. After an upgrade to "
      "PostgreSQL 18 it does: with a setting of %u or more, %s.",
      slots_at(level), effect);
}

// The first that applies wins, so each scope ends with its most general rule. Findings with equal overflows
// are listed in this order too.
constexpr Rule kRules[] = {
    {"unpruned_partitions", Scope::kTree,
     [](const Evidence& e) { return e.cause == kUnprunedPlan && e.locked_partitions * 2 >= e.partitions; },
     [](const Subject& s) -> const char* {
       const bool all = locked(s) == partitions(s);
       return s.format(
           "%s of %s %s pruned: one query locks %llu of its %llu partitions, and their indexes. Add a "
           "condition on the partition key that the planner can compare with a constant.",
           all ? "No partition" : "Few partitions", s.name, all ? "is" : "are", locked(s), partitions(s));
     }},

    {"partition_range", Scope::kTree, caused_by<kUnprunedPlan>,
     [](const Subject& s) -> const char* {
       return s.format(
           "One query locks %llu of the %llu partitions of %s, and their indexes. Ask for a narrower range "
           "of the partition key, or use larger partitions.",
           locked(s), partitions(s), s.name);
     },
     true},

    {"generic_plan", Scope::kTree, caused_by<kGenericPlan>,
     [](const Subject& s) -> const char* {
       return s.format(
           "A prepared statement's generic plan, which the server tries from the sixth run on, locks %llu "
           "of the %llu partitions of %s, though its parameters need fewer. Set plan_cache_mode = "
           "force_custom_plan for the role or function that runs it.",
           locked(s), partitions(s), s.name);
     }},

    {"partition_routing", Scope::kRelation,
     [](const Evidence& e) {
       return e.cause == kManyWrites && e.is_in_partition && e.indexes < kManyIndexesOfPartition;
     },
     [](const Subject& s) -> const char* {
       return s.format(
           "One statement writes to many partitions of %s, and locks each with its indexes. Group the rows "
           "by the partition key, and write each group in a transaction of its own.",
           s.name);
     }},

    {"planner_indexes", Scope::kRelation,
     [](const Evidence& e) { return e.cause == kPlannerOnly && e.indexes >= kManyIndexesToPlan; },
     [](const Subject& s) -> const char* {
       return s.format(
           "Planning a query on %s locks all %d indexes of %s, also those that the plan does not use. "
           "Prepare the statement, so that its plan is reused, or drop unused indexes.",
           s.name, s.indexes, s.finding.table == s.finding.object ? "the table" : "a partition");
     },
     true},

    {"written_indexes", Scope::kRelation,
     [](const Evidence& e) { return e.cause == kManyWrites && e.indexes >= kManyIndexesToWrite; },
     [](const Subject& s) -> const char* {
       return s.format("A write to %s locks all its %d indexes, prepared or not. Drop unused indexes.",
                       s.name, s.indexes);
     },
     true},

    {"long_transaction", Scope::kRelation, caused_by<kEarlierStatements>,
     [](const Subject& s) -> const char* {
       return s.format(
           "Earlier statements of a long transaction had filled the slots before it came to %s; the "
           "statement that overflowed is not the cause. Commit sooner, so that each transaction touches "
           "fewer tables.",
           s.name);
     }},

    {"stale_slots", Scope::kRelation, caused_by<kStaleCount>,
     [](const Subject& s) -> const char* {
       return s.format(
           "A small statement on %s overflowed because the server still counted slots as used after "
           "PREPARE TRANSACTION or a strong lock had moved their locks out. Avoid two-phase commit where "
           "one phase will do, or reconnect after it.",
           s.name);
     }},

    {"slot_group", Scope::kRelation, caused_by<kCrowdedGroup>,
     [](const Subject& s) -> const char* {
       return s.format(
           "Some of the %u slots were free, but a relation may use only the group of 16 that its OID "
           "selects, and the OIDs of %s and the relations locked with it crowd one group. Raise "
           "max_locks_per_transaction, which splits the groups; pg_fast_lock_sizing says how far.",
           slots(s), s.name);
     }},

    // The tree's finding has the overflows of a plan that fanned out already.
    {"many_tables", Scope::kRelation,
     [](const Evidence& e) { return e.cause != kFanOut || !e.tree_has_finding; },
     [](const Subject& s) -> const char* {
       return s.format(
           "Statements on %s lock more tables and indexes than the %u slots hold. Split them into smaller "
           "transactions; pg_fast_explain() lists what a query locks.",
           s.name, slots(s));
     }},

    {"raise_setting", Scope::kServer, [](const Evidence& e) { return e.would_more_slots_help; },
     about_setting, false, "max_locks_per_transaction", "upgrade"},

    {"other_database", Scope::kOtherDatabase, always,
     [](const Subject& s) -> const char* {
       return s.format("These overflows are in the database %s. Read this view there.", s.name);
     }},

    {"unattributed", Scope::kNothing, [](const Evidence& e) { return e.overflows != 0; },
     [](const Subject& /*s*/) {
       return "The table of relations is full, so these overflows have no row. Call pg_fast_reset(), or "
              "raise pg_fastpaths.max_relations and restart.";
     },
     false, "pg_fastpaths.max_relations"},
};

// A sentence, with a blank before it, or nothing.
const char* about_indexes(const IndexUse& use, Format format) {
  if (use.is_standby)
    return " No index is named as unused: a standby's scan counts do not tell what the primary needs.";
  if (use.counted_since == nullptr)
    return " No index is named as unused: it is not known since when scans are counted.";
  if (use.lacking_age != nullptr)
    return format(
        " No index is named as unused: the scan counts are known to run since %s, which is less than "
        "pg_fastpaths.unused_index_age (%s).",
        use.counted_since, use.lacking_age);
  if (use.unused == nullptr) return "";
  return format(" Not scanned on this server since %s, so candidates to drop if no standby uses them: %s.%s",
                use.counted_since, use.unused,
                use.is_partitioned ? " Scans of partitions that have been dropped or detached since are not "
                                     "known: keep an index that a job reads before it removes a partition."
                                   : "");
}

// An overflow costs little unless many backends meet in the shared lock table.
const char* weigh(const Subject& s) {
  const Counts& totals = s.workload.totals;
  const uint64_t most_affected =
      std::min(s.finding.evidence.overflows, totals.overflowed_transactions(s.workload.level));
  if (most_affected == 0 || most_affected * kRareOneIn >= totals.transactions())
    return "This matters if backends wait on LWLock:LockManager in pg_stat_activity.";
  return s.format(
      "This is rare (at most %llu of %llu transactions), and needs no action unless backends wait on "
      "LWLock:LockManager.",
      Count{most_affected}, Count{totals.transactions()});
}

}  // namespace

Evidence evidence_of(const Workload& workload) {
  const Counts& totals = workload.totals;
  Evidence evidence{};
  evidence.scope = Scope::kServer;
  evidence.overflows = totals[kOverflows];
  evidence.would_more_slots_help =
      totals.overflowed_transactions(kLevels - 1) < totals.overflowed_transactions(workload.level);
  return evidence;
}

const Rule* rule_for(const Evidence& evidence) {
  for (const Rule& rule : kRules)
    if (rule.scope == evidence.scope && rule.applies(evidence)) return &rule;
  return nullptr;
}

size_t rank_findings(Finding* findings, size_t count, void (*pause)()) {
  const auto sort_by = [&](auto key) {
    std::sort(findings, findings + count, [&](const Finding& a, const Finding& b) {
      pause();
      return key(a) < key(b);
    });
  };
  sort_by([](const Finding& f) { return std::tuple(f.object, f.rule, ~f.evidence.overflows); });
  size_t kept = 0;
  for (size_t i = 0; i < count; ++i) {
    assert(findings[i].rule != nullptr);
    if (kept > 0 && findings[kept - 1].object == findings[i].object &&
        findings[kept - 1].rule == findings[i].rule)
      findings[kept - 1].evidence.overflows += findings[i].evidence.overflows;
    else
      findings[kept++] = findings[i];
  }
  count = kept;
  sort_by([](const Finding& f) { return std::tuple(~f.evidence.overflows, f.rule, f.object); });
  return count;
}

const char* kind_of(const Subject& subject) {
  const Rule& rule = *subject.finding.rule;
  return rule.kind_before_18 != nullptr && !subject.workload.slots_follow_setting ? rule.kind_before_18
                                                                                  : rule.kind;
}

const char* advice_for(const Subject& subject, const IndexUse& index_use) {
  const Rule& rule = *subject.finding.rule;
  const char* advice = rule.advise(subject);
  if (rule.scope == Scope::kOtherDatabase || rule.scope == Scope::kNothing) return advice;
  return subject.format("%s%s %s", advice,
                        rule.names_unused_indexes ? about_indexes(index_use, subject.format) : "",
                        weigh(subject));
}

}  // namespace fastpaths
