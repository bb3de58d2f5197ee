// See advice_rules.h. A rule is one row of kRules.
#include "advice/advice_rules.h"

#include "advice/capacity_advice.h"

namespace fastpaths {
namespace {

// With fewer, the table's indexes are not what fills the slots.
constexpr int kManyIndexesToPlan = 2;
constexpr int kManyIndexesToWrite = 5;
constexpr int kManyIndexesOfPartition = kSlotsPerGroup - 1;

// ---- What applies ----

template <Cause Wanted>
bool caused_by(const Evidence& e) {
  return e.cause == Wanted;
}

template <Obstacle Wanted>
bool hindered_by(const Evidence& e) {
  return e.cause == kPartitions && obstacle_at(e.level) == Wanted;
}

bool is_about_foreign_key(const Evidence& e) {
  return e.cause == kPartitions && e.where.foreign_key != nullptr;
}

// ---- Parts of sentences ----

const char* table_of(const Evidence& e) {
  return e.table != nullptr ? e.table : "a table that has been dropped";
}

// The subject of a sentence.
const char* who(const Evidence& e, Format format) {
  const QueryContext& where = e.where;
  if (where.is_foreign_key_check)
    return format("Checking the foreign keys of %s",
                  where.target != nullptr ? where.target : "what this statement writes");
  const char* on_view = where.view != nullptr ? format(" on the view %s", where.view) : "";
  if (where.trigger != nullptr)
    return format("A query%s in the function %s, which the trigger %s on %s runs,", on_view, where.function,
                  where.trigger, where.trigger_table);
  if (where.function != nullptr) return format("A query%s in the function %s", on_view, where.function);
  return format("This statement%s", on_view);
}

const char* share_of_tree(const Evidence& e, Format format, const char* members) {
  const Count locked = e.values[kMaxTables];
  return format("%llu of the %llu %s of %s", locked, std::max<Count>(e.partitions, locked), members, e.tree);
}

const char* key_of(const Evidence& e, Format format) {
  return strcmp(e.level.table, e.tree) == 0
             ? format("the partition key %s", e.level.key)
             : format("%s, the partition key of %s and its like", e.level.key, e.level.table);
}

Words about_partitions(const Evidence& e, const Workload& w, const char* before_key, const char* after_key,
                       const char* remedy) {
  const char* key = key_of(e, w.format);
  const bool needs_comma = strcmp(e.level.table, e.tree) != 0 && after_key[0] == ' ';
  return {w.format("%s locks %s, and their indexes: %s%s%s%s. %s", who(e, w.format),
                   share_of_tree(e, w.format, "partitions"), before_key, key, needs_comma ? "," : "",
                   after_key, remedy)};
}

// For the function if it is known, or else for the role.
Words set_plan_cache_mode(const Evidence& e, Format format, const char* mode) {
  const char* owner = e.where.signature != nullptr ? format("FUNCTION %s", e.where.signature)
                      : e.where.role != nullptr    ? format("ROLE %s", e.where.role)
                                                   : nullptr;
  const char* scope =
      e.where.signature != nullptr
          ? "the function; all its queries are then planned at each run"
          : "the role that runs it; in its new sessions all prepared statements are then planned at each run";
  return {format("plan_cache_mode = %s for %s", mode, scope),
          owner != nullptr ? format("ALTER %s SET plan_cache_mode = %s;", owner, mode) : nullptr};
}

const char* more_slots(const Workload& w) {
  return w.slots_follow_setting ? "a larger max_locks_per_transaction" : "the slots of PostgreSQL 18";
}

const char* tables_and_indexes(const Evidence& e, Format format) {
  const char* tables = counted(format, e.values[kMaxTables], "table");
  return e.values[kMaxIndexes] != 0
             ? format("%s and %s", tables, counted(format, e.values[kMaxIndexes], "index", "es"))
             : format("%s with %s indexes", tables, e.values[kMaxTables] == 1 ? "its" : "their");
}

// ---- The longer ones ----

Words about_foreign_key(const Evidence& e, const Workload& w) {
  const char* opening = w.format(
      "The check of the foreign key %s, from %s to %s, locks %s, and their indexes", e.where.foreign_key,
      e.where.referencing, e.where.referenced, share_of_tree(e, w.format, "partitions"));
  const Words custom = set_plan_cache_mode(e, w.format, "force_custom_plan");
  switch (obstacle_at(e.level)) {
    case Obstacle::kOtherType:
      return {
          w.format("%s: the two columns have different types, and so it cannot prune by %s. Give both the "
                   "same type, %s, which may rewrite a table under an exclusive lock. Then set %s. That "
                   "setting alone would add overflows.",
                   opening, key_of(e, w.format), e.level.key_type, custom.advice)};
    case Obstacle::kGenericPlan:
      return {w.format("%s: from its sixth run on the server tries a generic plan for it. Set %s.", opening,
                       custom.advice),
              custom.fix};
    default:
      return {w.format(
          "%s: its columns do not decide %s. Make that a column of the foreign key, or use fewer partitions.",
          opening, key_of(e, w.format))};
  }
}

Words about_planning(const Evidence& e, const Workload& w) {
  const char* remedy =
      e.where.function != nullptr || e.where.is_foreign_key_check
          ? "A plan that is reused locks only those. The server reuses that of a foreign "
            "key, or of a static query in PL/pgSQL, from its sixth run in a connection on, "
            "and never that of EXECUTE: keep connections open, and queries static."
      : e.is_in_partition
          ? "Prepare the statement with the value of the partition key in its text, so that its plan is "
            "reused. With a parameter for the key, a reused plan locks every partition."
      : e.values[kWasReplanned] != 0
          ? "It is prepared, but the server plans it afresh for its first five runs in a "
            "connection, and after that while a plan for its values seems cheaper or "
            "plan_cache_mode asks for one. Keep connections open, and try plan_cache_mode = "
            "force_generic_plan around this statement, if one plan suits all its values."
          : "Prepare the statement, so that its plan is reused.";
  const uint32_t slots = slots_at_size(w.level);
  const char* rest =
      e.values[kCachedLocks] > slots
          ? w.format(
                " A reused plan still takes %llu locks, for %u slots: the rest needs fewer joins, or %s.",
                Count{e.values[kCachedLocks]}, slots, more_slots(w))
          : "";
  return {w.format(
      "%s locks %s when it is planned: all %d indexes of %s%s, and not only those that its plan uses. %s%s",
      who(e, w.format), tables_and_indexes(e, w.format), e.indexes,
      e.is_in_partition ? "a partition of " : "", table_of(e), remedy, rest)};
}

Words about_many_tables(const Evidence& e, const Workload& w) {
  const uint32_t slots = slots_at_size(w.level);
  // The other queries of a function have taken slots too.
  if (e.where.function != nullptr || e.values[kMaxTables] < 2 || e.values[kMaxTables] * 4 < slots)
    return {w.format(
        "%s brings its transaction to %llu locks on tables and indexes, such as %s, for %u slots. Touch "
        "fewer tables in one transaction, or get %s. pg_fast_explain() lists what a query locks.",
        who(e, w.format), Count{e.values[kMaxLocks]}, table_of(e), slots, more_slots(w))};
  return {
      w.format("%s locks %s, such as %s, for %u slots. Read fewer tables at once, or get %s. "
               "pg_fast_explain() lists what a query locks.",
               who(e, w.format), tables_and_indexes(e, w.format), table_of(e), slots, more_slots(w))};
}

// The first that applies wins.
constexpr Rule kRules[] = {
    {"lock_table_full", caused_by<kFilledLockTable>, about_exhaustion, Rule::kIsFailure},
    {"lock_table_full", caused_by<kLockTableFullByOthers>, about_exhaustion,
     Rule::kIsFailure | Rule::kIsShared},

    {"other_database", [](const Evidence& e) { return e.other_database != nullptr; },
     [](const Evidence& e, const Workload& w) -> Words {
       return {w.format("These overflows are in the database %s. Read the advice there.", e.other_database)};
     },
     Rule::kIsShared},

    {"foreign_key", is_about_foreign_key, about_foreign_key},

    {"inheritance", caused_by<kInheritance>,
     [](const Evidence& e, const Workload& w) -> Words {
       return {
           w.format("%s locks %s. With inheritance, planning locks every child and its indexes before their "
                    "constraints exclude any, whatever the conditions.%s Query the child itself, or move to "
                    "declarative partitioning.",
                    who(e, w.format), share_of_tree(e, w.format, "children"),
                    e.values[kWasReplanned] != 0 && e.where.function == nullptr
                        ? " It is prepared, but its plan is not reused while one for its values seems "
                          "cheaper, and a reused one would lock every child too."
                        : "")};
     }},

    {"unpruned_partitions", hindered_by<Obstacle::kNoCondition>,
     [](const Evidence& e, const Workload& w) {
       return about_partitions(e, w, "it has no condition on ", "",
                               "Add one that compares the key with a value, or use fewer partitions.");
     }},

    {"generic_plan", hindered_by<Obstacle::kGenericPlan>,
     [](const Evidence& e, const Workload& w) -> Words {
       if (e.where.has_only_generic_plans)
         return about_partitions(e, w, "its plan compares ",
                                 " with a parameter, and so prunes only after locking",
                                 "Before PostgreSQL 18 a function in SQL always has generic plans. Rewrite "
                                 "it in PL/pgSQL, and set plan_cache_mode = force_custom_plan for it.");
       const Words custom = set_plan_cache_mode(e, w.format, "force_custom_plan");
       return {about_partitions(
                   e, w, "its generic plan, which the server tries from the sixth run on, compares ",
                   " with a parameter, and so prunes only after locking", w.format("Set %s.", custom.advice))
                   .advice,
               custom.fix};
     }},

    {"stable_expression", hindered_by<Obstacle::kLateValue>,
     [](const Evidence& e, const Workload& w) {
       return about_partitions(
           e, w, "it compares ",
           " with an expression that the planner cannot work out, such as one with now() or another stable "
           "function, and so partitions are pruned only after planning has locked them",
           (e.level.comparands & kParameter) == 0
               ? "Work the value out in the client, and send that."
               : "Work the value out in the client, and send that. The plan is a generic one, so it needs "
                 "plan_cache_mode = force_custom_plan too.");
     }},

    {"joined_key", hindered_by<Obstacle::kJoinedValue>,
     [](const Evidence& e, const Workload& w) {
       return about_partitions(e, w, "the value for ",
                               " comes from a join or a subquery, which the planner cannot prune by",
                               "Look it up in a query of its own, and send it as a value.");
     }},

    {"type_mismatch", hindered_by<Obstacle::kOtherType>,
     [](const Evidence& e, const Workload& w) {
       return about_partitions(e, w, "it compares ",
                               " with a value of another type, which the planner cannot prune by",
                               w.format("Send the value as %s.", e.level.key_type));
     }},

    {"wrapped_key", hindered_by<Obstacle::kWrappedKey>,
     [](const Evidence& e, const Workload& w) {
       return about_partitions(e, w, "its condition has a function or a cast around ",
                               ", which hides it from the planner",
                               "Compare the bare column with a value, or with both ends of a range.");
     }},

    {"key_expression", hindered_by<Obstacle::kKeyIsExpression>,
     [](const Evidence& e, const Workload& w) -> Words {
       return {w.format(
           "%s locks %s, and their indexes. The partition key of %s is an expression of %s, and only a "
           "condition that compares just that expression with a narrow range of values prunes.",
           who(e, w.format), share_of_tree(e, w.format, "partitions"), e.level.table, e.level.key)};
     }},

    {"unusable_condition", hindered_by<Obstacle::kUnusableTest>,
     [](const Evidence& e, const Workload& w) {
       return about_partitions(e, w, "none of its conditions prunes by ", "",
                               "Only one that compares the key with values does, by = or IN or, unless the "
                               "partitions are by hash, by a range; and under OR only if every arm has one.");
     }},

    {"partition_range", caused_by<kPartitions>,
     [](const Evidence& e, const Workload& w) {
       return about_partitions(
           e, w, "its condition on ", " spans many",
           e.level.next_key != nullptr && e.level.is_equality
               ? w.format("Narrow it by %s, the key's next column, or use larger partitions.",
                          e.level.next_key)
               : "Ask for a narrower range, or use larger partitions.");
     },
     Rule::kNamesIndexes},

    {"partition_routing",
     [](const Evidence& e) {
       return e.cause == kManyWrites && e.is_in_partition && e.indexes < kManyIndexesOfPartition;
     },
     [](const Evidence& e, const Workload& w) -> Words {
       return {
           w.format("%s writes to many partitions of %s, and locks each with its indexes. Group the rows by "
                    "the partition key, and write each group in a transaction of its own.",
                    who(e, w.format), table_of(e))};
     }},

    {"planner_indexes",
     [](const Evidence& e) { return e.cause == kPlannerOnly && e.indexes >= kManyIndexesToPlan; },
     about_planning, Rule::kNamesIndexes | Rule::kIsVague},

    {"written_indexes",
     [](const Evidence& e) { return e.cause == kManyWrites && e.indexes >= kManyIndexesToWrite; },
     [](const Evidence& e, const Workload& w) -> Words {
       return {
           w.format("%s writes to %s, which locks all its %d indexes, prepared or not. Drop unused indexes.",
                    who(e, w.format), table_of(e), e.indexes)};
     },
     Rule::kNamesIndexes},

    {"long_transaction", caused_by<kEarlierStatements>,
     [](const Evidence& e, const Workload& w) -> Words {
       return {
           w.format("Earlier statements of a long transaction had filled the slots. This one was the first "
                    "to overflow, and is not the cause. The transaction goes on to hold up to %llu locks, on "
                    "such tables as %s. Commit sooner, unless it needs one snapshot, as a dump does.",
                    Count{e.values[kMaxLocks]}, table_of(e))};
     },
     Rule::kIsVague},

    {"stale_slots", caused_by<kStaleCount>,
     [](const Evidence& e, const Workload& w) -> Words {
       return {
           w.format("A small statement on %s overflowed because the server still counted slots as used after "
                    "PREPARE TRANSACTION or a strong lock had moved their locks out. Avoid two-phase commit "
                    "where one phase will do, or reconnect after it.",
                    table_of(e))};
     }},

    {"slot_group", caused_by<kCrowdedGroup>,
     [](const Evidence& e, const Workload& w) -> Words {
       return {
           w.format("%s left some of the %u slots free, but a relation may use only the group of 16 that its "
                    "OID selects, and the OIDs of %s and the relations locked with it crowd one group. Raise "
                    "max_locks_per_transaction, which splits the groups; pg_fast_lock_sizing says how far.",
                    who(e, w.format), slots_at_size(w.level), table_of(e))};
     },
     Rule::kIsVague},

    {"many_tables", [](const Evidence& /*e*/) { return true; }, about_many_tables, Rule::kIsVague},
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

}  // namespace

const Rule& rule_for(const Evidence& evidence) {
  return *std::find_if(std::begin(kRules), std::end(kRules),
                       [&](const Rule& rule) { return rule.applies(evidence); });
}

const char* object_of(const Evidence& evidence) {
  const Rule& rule = rule_for(evidence);
  if (rule.has(Rule::kIsFailure))
    return evidence.tree_locks != 0 ? evidence.table : "max_locks_per_transaction";
  if (evidence.other_database != nullptr) return evidence.other_database;
  if (is_about_foreign_key(evidence)) return evidence.where.foreign_key;
  // The table is then only one of many.
  return rule.has(Rule::kIsVague) && evidence.where.view != nullptr ? evidence.where.view : evidence.table;
}

Words words_for(const Evidence& evidence, const Workload& workload, const IndexUse& index_use) {
  const Rule& rule = rule_for(evidence);
  Words words = rule.advise(evidence, workload);
  const bool had_workers = evidence.values[kHadWorkers] != 0 && evidence.other_database == nullptr;
  words.advice = workload.format(
      "%s%s%s", words.advice,
      had_workers ? " Each of its parallel workers takes the locks again, so fewer workers would take fewer."
                  : "",
      rule.has(Rule::kNamesIndexes) ? about_indexes(index_use, workload.format) : "");
  return words;
}

}  // namespace fastpaths
