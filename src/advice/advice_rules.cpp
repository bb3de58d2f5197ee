// Defines the rules of the advice about statements that overflowed the fast-path slots, or that found the
// shared lock table full. Each rule is a row of kRules, near the end of this file, with one function that
// says whether the rule applies and another that writes its text.
#include "advice/advice_rules.h"

namespace fastpaths {
namespace {

// ---- When each rule applies ----

// A table must have at least this many indexes before the advice blames them. The first limit is for locks
// that the planner takes, and the second for locks that a write takes.
constexpr int kManyIndexesToPlan = 2;
constexpr int kManyIndexesToWrite = 5;
// With this many indexes, a single partition fills 16 slots by itself.
constexpr int kManyIndexesOfPartition = kSlotsPerGroup - 1;

template <OverflowCause Wanted>
bool has_cause(const Evidence& evidence) {
  return evidence.cause == Wanted;
}

template <PruningObstacle Wanted>
bool has_obstacle(const Evidence& evidence) {
  return evidence.cause == kManyPartitions && find_obstacle(evidence.worst_level) == Wanted;
}

bool is_in_other_database(const Evidence& evidence) { return evidence.other_database != nullptr; }

bool is_unpruned_foreign_key_check(const Evidence& evidence) {
  return evidence.cause == kManyPartitions && evidence.context.foreign_key != nullptr;
}

bool locks_all_chunks(const Evidence& evidence) {
  return evidence.cause == kManyInheritanceChildren && evidence.has_chunks;
}

bool writes_many_partitions(const Evidence& evidence) {
  return evidence.cause == kManyWrites && evidence.is_in_partition &&
         evidence.index_count < kManyIndexesOfPartition;
}

bool plans_many_indexes(const Evidence& evidence) {
  return evidence.cause == kIndexesLockedByPlanner && evidence.index_count >= kManyIndexesToPlan;
}

bool writes_many_indexes(const Evidence& evidence) {
  return evidence.cause == kManyWrites && evidence.index_count >= kManyIndexesToWrite;
}

// Without the catalog, it is not known which column is the partition key. The conditions on all columns then
// suggest the kind, and the text says what is not certain.
template <uint16_t WantedTests>
bool locks_partitions_without_catalog(const Evidence& evidence) {
  const bool has_tests = (evidence.column_tests & WantedTests) == WantedTests;
  return evidence.lacks_catalog && evidence.cause == kManyPartitions && has_tests;
}

bool checks_foreign_key_without_catalog(const Evidence& evidence) {
  return locks_partitions_without_catalog<0>(evidence) && evidence.context.is_foreign_key_check;
}

bool plans_many_indexes_without_catalog(const Evidence& evidence) {
  return evidence.lacks_catalog && evidence.cause == kIndexesLockedByPlanner &&
         evidence.values[kIndexesLocked] >= kManyIndexesToPlan * evidence.values[kTablesInPlan];
}

bool writes_without_catalog(const Evidence& evidence) {
  return evidence.lacks_catalog && evidence.cause == kManyWrites;
}

bool always_applies(const Evidence& /*evidence*/) { return true; }

// ---- Phrases that several rules use ----

// Returns the subject of the first sentence, such as "This statement" or "A query in the function f".
const char* subject_phrase(const Evidence& evidence) {
  const QueryContext& context = evidence.context;
  if (context.is_foreign_key_check) {
    if (context.written_table == nullptr) return "Checking the foreign keys for this statement";
    return format("Checking the foreign keys of %s", context.written_table);
  }
  const char* on_view = context.view != nullptr ? format(" on the view %s", context.view) : "";
  if (context.trigger != nullptr) {
    return format("A query%s in the function %s, called by the trigger %s on %s,", on_view, context.function,
                  context.trigger, context.trigger_table);
  }
  if (context.function != nullptr) return format("A query%s in the function %s", on_view, context.function);
  return format("This statement%s", on_view);
}

const char* table_phrase(const Evidence& evidence) {
  return evidence.table != nullptr ? evidence.table : "a table that has been dropped";
}

// Returns a text such as "20 tables and 40 indexes".
const char* tables_and_indexes_phrase(const Evidence& evidence) {
  const uint64_t table_count = evidence.values[kTablesInPlan];
  const uint64_t index_count = evidence.values[kIndexesLocked];
  const char* tables = count_with_noun(table_count, "table");
  // An index count of zero means that the number is not known.
  if (index_count == 0) return format("%s with %s indexes", tables, table_count == 1 ? "its" : "their");
  return format("%s and %s", tables, count_with_noun(index_count, "index", "es"));
}

// Returns a text such as "20 of the 40 partitions of event". `noun` is "partitions" or "children".
const char* locked_children_phrase(const Evidence& evidence, const char* noun) {
  const uint64_t locked = evidence.values[kTablesInPlan];
  if (evidence.lacks_catalog) return format("%llu %s of %s", Count{locked}, noun, evidence.parent_table);
  // Some partitions may have been dropped since the statement ran.
  const uint64_t total = std::max(evidence.partition_count, locked);
  return format("%llu of the %llu %s of %s", Count{locked}, Count{total}, noun, evidence.parent_table);
}

// Names the key column at the level of partitioning that the advice is about, which is `worst_level`.
const char* partition_key_phrase(const Evidence& evidence) {
  const PartitionLevel& level = evidence.worst_level;
  const bool is_top_level = strcmp(level.table, evidence.parent_table) == 0;
  if (is_top_level) return format("the partition key %s", level.key_column);
  return format("%s (the partition key of %s and similar partitions)", level.key_column, level.table);
}

const char* more_slots_phrase(const Workload& workload) {
  return workload.settings.slots_follow_setting != 0 ? "raise max_locks_per_transaction"
                                                     : "upgrade to PostgreSQL 18, which has more slots";
}

// Recommends force_custom_plan for the function that contains the query or, if no single function is known,
// for the role. The text is the rest of a sentence, which the caller begins with "Set".
AdviceText custom_plan_setting(const QueryContext& context) {
  if (context.function_signature != nullptr) {
    return {
        "plan_cache_mode = force_custom_plan for the function, so that all of its queries are planned at "
        "each run.",
        format("ALTER FUNCTION %s SET plan_cache_mode = force_custom_plan;", context.function_signature)};
  }
  AdviceText setting{
      "plan_cache_mode = force_custom_plan for the role that runs it. In new sessions of that role, all "
      "prepared statements are then planned at each run."};
  if (context.role != nullptr)
    setting.fix = format("ALTER ROLE %s SET plan_cache_mode = force_custom_plan;", context.role);
  return setting;
}

// ---- Advice about partitions ----

// Builds the text of a rule about pruning, from the reason why pruning failed and the remedy.
AdviceText pruning_advice(const Evidence& evidence, const char* reason, const char* remedy) {
  return {format("%s locks %s, and their indexes: %s. %s", subject_phrase(evidence),
                 locked_children_phrase(evidence, "partitions"), reason, remedy)};
}

AdviceText advise_foreign_key(const Evidence& evidence, const Workload& /*workload*/) {
  const QueryContext& context = evidence.context;
  const char* opening = format("The check of the foreign key %s, from %s to %s, locks %s, and their indexes",
                               context.foreign_key, context.referencing_table, context.referenced_table,
                               locked_children_phrase(evidence, "partitions"));
  const char* key = partition_key_phrase(evidence);
  const AdviceText setting = custom_plan_setting(context);
  switch (find_obstacle(evidence.worst_level)) {
    case PruningObstacle::kTypeMismatch:
      return {
          format("%s: the two columns have different types, so the check cannot prune by %s. Give both "
                 "columns the same type, %s, which may rewrite a table under an exclusive lock. Then set %s "
                 "Changing only the setting would add overflows.",
                 opening, key, evidence.worst_level.key_type, setting.advice)};
    case PruningObstacle::kGenericPlan:
      return {format("%s: the server tries a generic plan for the check from its sixth run on. Set %s",
                     opening, setting.advice),
              setting.fix};
    default:
      return {
          format("%s: the columns of the foreign key do not determine %s. Make that column part of the "
                 "foreign key, or use fewer partitions.",
                 opening, key)};
  }
}

AdviceText advise_inheritance(const Evidence& evidence, const Workload& /*workload*/) {
  const bool is_prepared = evidence.values[kWasReplanned] != 0 && evidence.context.function == nullptr;
  const char* about_preparing = is_prepared
                                    ? " It is prepared, but the server plans it again as long as a custom "
                                      "plan seems cheaper. A generic plan would lock every child too."
                                    : "";
  const char* remedy = "Query the child itself, or move to declarative partitioning.";
  if (evidence.lacks_catalog) {
    remedy =
        "Query the child itself. Unless TimescaleDB manages the table, declarative partitioning would help "
        "too.";
  }
  return {format(
      "%s locks %s. With inheritance, the planner locks every child and its indexes before it excludes any "
      "child by its constraints, whatever conditions the query has.%s %s",
      subject_phrase(evidence), locked_children_phrase(evidence, "children"), about_preparing, remedy)};
}

// TimescaleDB chooses the chunks before it locks them, so a condition on time does help.
AdviceText advise_hypertable(const Evidence& evidence, const Workload& workload) {
  return {format(
      "%s locks %s, and their indexes. TimescaleDB locks only the chunks that it cannot exclude while it "
      "plans the query. Compare the time column with constants that cover fewer chunks, or choose a larger "
      "chunk_time_interval for new chunks. If the query needs all these chunks, %s.",
      subject_phrase(evidence), locked_children_phrase(evidence, "chunks"), more_slots_phrase(workload))};
}

AdviceText advise_all_chunks(const Evidence& evidence, const Workload& workload) {
  return {format(
      "%s locks %s, and their indexes. TimescaleDB has left this statement to PostgreSQL's own planner, "
      "which locks every chunk before it excludes any. That can happen for UPDATE, DELETE and FOR UPDATE. Do "
      "the work in fewer statements, keep fewer and larger chunks, or %s.",
      subject_phrase(evidence), locked_children_phrase(evidence, "chunks"), more_slots_phrase(workload))};
}

AdviceText advise_unpruned_partitions(const Evidence& evidence, const Workload& /*workload*/) {
  const char* reason = format("it has no condition on %s", partition_key_phrase(evidence));
  return pruning_advice(evidence, reason,
                        "Add a condition that compares the key with a value, or use fewer partitions.");
}

AdviceText advise_generic_plan(const Evidence& evidence, const Workload& /*workload*/) {
  const char* reason = format(
      "its generic plan compares %s with a parameter, so partitions are pruned only after they have been "
      "locked",
      partition_key_phrase(evidence));
  if (evidence.context.has_only_generic_plans) {
    return pruning_advice(evidence, reason,
                          "Before PostgreSQL 18, a function written in SQL always has generic plans. Rewrite "
                          "it in PL/pgSQL, and set plan_cache_mode = force_custom_plan for it.");
  }
  const AdviceText setting = custom_plan_setting(evidence.context);
  const char* remedy =
      format("The server tries a generic plan from a query's sixth run on. Set %s", setting.advice);
  return {pruning_advice(evidence, reason, remedy).advice, setting.fix};
}

AdviceText advise_stable_expression(const Evidence& evidence, const Workload& /*workload*/) {
  const char* reason = format(
      "it compares %s with an expression that the planner cannot evaluate, such as a call of now() or of "
      "another stable function, so partitions are pruned only after planning has locked them",
      partition_key_phrase(evidence));
  // Only a generic plan still contains parameters.
  const bool is_generic_plan = (evidence.worst_level.column_tests & kComparedWithParameter) != 0;
  const char* remedy = format(
      "Compute the value in the client, and send it with the query.%s",
      is_generic_plan ? " The plan is generic, so it needs plan_cache_mode = force_custom_plan too." : "");
  return pruning_advice(evidence, reason, remedy);
}

AdviceText advise_joined_key(const Evidence& evidence, const Workload& /*workload*/) {
  const char* reason =
      format("the value for %s comes from a join or a subquery, which the planner cannot use for pruning",
             partition_key_phrase(evidence));
  return pruning_advice(evidence, reason,
                        "Fetch the value with a separate query, and send it with this query.");
}

AdviceText advise_type_mismatch(const Evidence& evidence, const Workload& /*workload*/) {
  const char* reason =
      format("it compares %s with a value of another type, which the planner cannot use for pruning",
             partition_key_phrase(evidence));
  const char* remedy = format("Send the value as %s.", evidence.worst_level.key_type);
  return pruning_advice(evidence, reason, remedy);
}

AdviceText advise_wrapped_key(const Evidence& evidence, const Workload& /*workload*/) {
  const char* reason =
      format("its condition has a function or a cast around %s, which hides the key from the planner",
             partition_key_phrase(evidence));
  return pruning_advice(evidence, reason,
                        "Compare the column itself with a value, or with both ends of a range.");
}

AdviceText advise_key_expression(const Evidence& evidence, const Workload& /*workload*/) {
  const PartitionLevel& level = evidence.worst_level;
  return {
      format("%s locks %s, and their indexes. The partition key of %s is an expression of %s. The planner "
             "prunes only if a condition compares exactly that expression with a narrow range of values.",
             subject_phrase(evidence), locked_children_phrase(evidence, "partitions"), level.table,
             level.key_column)};
}

AdviceText advise_unusable_condition(const Evidence& evidence, const Workload& /*workload*/) {
  const char* reason = format("none of its conditions prunes by %s", partition_key_phrase(evidence));
  return pruning_advice(
      evidence, reason,
      "To prune, a condition must compare the key with values by = or IN. A range works too, except with "
      "hash partitioning. An OR prunes only if each of its branches has such a condition.");
}

AdviceText advise_partition_range(const Evidence& evidence, const Workload& /*workload*/) {
  const PartitionLevel& level = evidence.worst_level;
  const char* reason = format("its condition on %s matches many partitions", partition_key_phrase(evidence));
  const char* remedy = "Ask for a narrower range, or use larger partitions.";
  if (level.is_equality && level.next_key_column != nullptr) {
    remedy = format("Add a condition on %s, the key's next column, or use larger partitions.",
                    level.next_key_column);
  }
  return pruning_advice(evidence, reason, remedy);
}

AdviceText advise_partition_routing(const Evidence& evidence, const Workload& /*workload*/) {
  return {
      format("%s writes to many partitions of %s, and locks each with its indexes. Group the rows by the "
             "partition key, and write each group in a transaction of its own.",
             subject_phrase(evidence), table_phrase(evidence))};
}

// ---- Advice about indexes ----

const char* how_to_reuse_plan(const Evidence& evidence) {
  if (evidence.context.function != nullptr || evidence.context.is_foreign_key_check) {
    return "A reused plan locks only the indexes that it uses. The server reuses the plan of a foreign key "
           "check, or of a static query in PL/pgSQL, from its sixth run in a connection on. It never reuses "
           "the plan of a dynamic query (EXECUTE). So keep connections open, and use static queries.";
  }
  if (evidence.is_in_partition) {
    return "Prepare the statement with the value of the partition key in its text, so that its plan is "
           "reused. If the key is a parameter, a reused plan locks every partition.";
  }
  if (evidence.values[kWasReplanned] != 0) {
    return "It is prepared, but the server plans it again for each of its first five runs in a connection. "
           "The server keeps doing so as long as a custom plan seems cheaper, or if plan_cache_mode forces "
           "custom plans. Keep connections open. If one plan suits all parameter values, try plan_cache_mode "
           "= force_generic_plan for this statement.";
  }
  return "Prepare the statement, so that its plan is reused.";
}

AdviceText advise_planner_indexes(const Evidence& evidence, const Workload& workload) {
  const char* text = format(
      "%s locks %s when it is planned. The planner locks all %d indexes of %s%s, not only the indexes that "
      "the plan uses. %s",
      subject_phrase(evidence), tables_and_indexes_phrase(evidence), evidence.index_count,
      evidence.is_in_partition ? "a partition of " : "", table_phrase(evidence), how_to_reuse_plan(evidence));
  const uint64_t reused_plan_locks = evidence.values[kLocksOfCachedPlan];
  const uint32_t slots = slots_at_size(workload.settings.size_index);
  if (reused_plan_locks <= slots) return {text};
  return {
      format("%s A reused plan still takes %llu locks, and there are %u slots. To end the remaining "
             "overflows, use fewer joins, or %s.",
             text, Count{reused_plan_locks}, slots, more_slots_phrase(workload))};
}

AdviceText advise_written_indexes(const Evidence& evidence, const Workload& /*workload*/) {
  return {
      format("%s writes to %s, and so locks all its %d indexes, whether or not the statement is prepared. "
             "Drop unused indexes.",
             subject_phrase(evidence), table_phrase(evidence), evidence.index_count)};
}

// Returns sentences with a leading space, or an empty string if there is nothing to say.
const char* describe_unused_indexes(const IndexUsage& usage) {
  if (usage.is_standby) {
    return " No index is named as unused, because a standby's scan counts do not show which indexes the "
           "primary needs.";
  }
  if (usage.counted_since == nullptr)
    return " No index is named as unused, because it is not known how long scans have been counted.";
  if (usage.required_age_if_unmet != nullptr) {
    return format(
        " No index is named as unused, because scans are only known to have been counted since %s, which is "
        "less than pg_fastpaths.unused_index_age (%s) ago.",
        usage.counted_since, usage.required_age_if_unmet);
  }
  if (usage.unused_indexes == nullptr) return "";
  const char* about_partitions =
      usage.is_partitioned ? " Scans of partitions that have been dropped or detached are not known, so keep "
                             "any index that a job reads just before it removes a partition."
                           : "";
  return format(
      " These indexes have not been scanned on this server since %s, so they are candidates to drop if no "
      "standby uses them: %s.%s",
      usage.counted_since, usage.unused_indexes, about_partitions);
}

// ---- Advice without the catalog ----

constexpr const char* kWhereToReadMore =
    "pg_fast_advice() in that database can say more, because it reads the catalog.";

AdviceText advise_partitions_without_catalog(const Evidence& evidence, const Workload& /*workload*/) {
  const char* hint = nullptr;
  if ((evidence.column_tests & kComparedWithRuntimeExpression) != 0) {
    hint =
        "Its plan has a condition with an expression such as now(), which cannot prune before the locks are "
        "taken.";
  } else if ((evidence.column_tests & kComparedWithParameter) != 0) {
    hint = "Its plan is generic, and a parameter cannot prune before the locks are taken.";
  }
  return {join_sentences({format("%s locks %s, and their indexes.", subject_phrase(evidence),
                                 locked_children_phrase(evidence, "partitions")),
                          "The planner leaves out only the partitions that it can exclude by comparing the "
                          "partition key with a constant.",
                          hint, kWhereToReadMore})};
}

AdviceText advise_planner_indexes_without_catalog(const Evidence& evidence, const Workload& /*workload*/) {
  return {
      format("%s locks %s when it is planned, because the planner locks every index of a table, not only "
             "those that the plan uses. A reused plan of a prepared statement locks fewer. %s",
             subject_phrase(evidence), tables_and_indexes_phrase(evidence), kWhereToReadMore)};
}

AdviceText advise_writes_without_catalog(const Evidence& evidence, const Workload& /*workload*/) {
  return {format("%s locks many indexes or partitions for writing, such as %s. %s", subject_phrase(evidence),
                 table_phrase(evidence), kWhereToReadMore)};
}

// ---- Other advice ----

AdviceText advise_other_database(const Evidence& evidence, const Workload& /*workload*/) {
  return {format("These overflows are in the database %s. Read the advice there.", evidence.other_database)};
}

AdviceText advise_long_transaction(const Evidence& evidence, const Workload& /*workload*/) {
  return {
      format("Earlier statements of a long transaction had filled the slots. This statement was the first to "
             "overflow, but it is not the cause. The transaction goes on to hold up to %llu locks, on tables "
             "such as %s. Commit sooner, unless the transaction needs a single snapshot, as a dump does.",
             Count{evidence.values[kPeakTransactionLocks]}, table_phrase(evidence))};
}

AdviceText advise_stale_slots(const Evidence& evidence, const Workload& /*workload*/) {
  return {
      format("A small statement on %s overflowed because the server counted free slots as used. That happens "
             "after PREPARE TRANSACTION or a strong lock has moved locks from the slots to the shared lock "
             "table. Avoid two-phase commit where an ordinary commit will do, or reconnect after it.",
             table_phrase(evidence))};
}

AdviceText advise_slot_group(const Evidence& evidence, const Workload& workload) {
  return {
      format("%s left some of the %u slots free, but a relation can use only the group of 16 slots that its "
             "OID selects. The OIDs of %s and of the relations locked with it crowd one group. Raise "
             "max_locks_per_transaction, which splits the groups. pg_fast_lock_sizing shows the value that "
             "is needed.",
             subject_phrase(evidence), slots_at_size(workload.settings.size_index), table_phrase(evidence))};
}

AdviceText advise_many_tables(const Evidence& evidence, const Workload& workload) {
  const char* subject = subject_phrase(evidence);
  const uint32_t slots = slots_at_size(workload.settings.size_index);
  const uint64_t table_count = evidence.values[kTablesInPlan];

  // If the query is in a function, or has few tables for this many slots, then other queries of the
  // transaction have taken slots too.
  constexpr uint64_t kPlausibleLocksPerTable = 4;
  const bool fills_slots_alone = evidence.context.function == nullptr && table_count >= 2 &&
                                 table_count * kPlausibleLocksPerTable >= slots;
  if (fills_slots_alone) {
    return {
        format("%s locks %s, such as %s, and there are %u slots. Read fewer tables at once, or %s. "
               "pg_fast_explain() lists what a query locks.",
               subject, tables_and_indexes_phrase(evidence), table_phrase(evidence), slots,
               more_slots_phrase(workload))};
  }
  return {
      format("%s brings its transaction to %llu locks on tables and indexes, such as %s, and there are %u "
             "slots. Use fewer tables in one transaction, or %s. pg_fast_explain() lists what a query locks.",
             subject, Count{evidence.values[kPeakTransactionLocks]}, table_phrase(evidence), slots,
             more_slots_phrase(workload))};
}

// ---- The rules ----

// The first rule that applies is used, so a specific rule must come before a more general rule.
constexpr Rule kRules[] = {
    {"lock_table_full", has_cause<kFilledLockTable>, /*advise=*/nullptr, Rule::kIsFailure},
    {"lock_table_full", has_cause<kLockTableFullByOthers>, /*advise=*/nullptr,
     Rule::kIsFailure | Rule::kCombinesStatements},
    {"other_database", is_in_other_database, advise_other_database, Rule::kCombinesStatements},
    {"foreign_key", checks_foreign_key_without_catalog, advise_partitions_without_catalog},
    {"stable_expression", locks_partitions_without_catalog<kComparedWithRuntimeExpression>,
     advise_partitions_without_catalog},
    {"generic_plan", locks_partitions_without_catalog<kComparedWithParameter>,
     advise_partitions_without_catalog},
    {"unpruned_partitions", locks_partitions_without_catalog<0>, advise_partitions_without_catalog},
    {"planner_indexes", plans_many_indexes_without_catalog, advise_planner_indexes_without_catalog,
     Rule::kIsUnspecific},
    {"written_indexes", writes_without_catalog, advise_writes_without_catalog},
    {"hypertable", locks_all_chunks, advise_all_chunks},
    {"hypertable", has_cause<kManyChunks>, advise_hypertable},
    {"foreign_key", is_unpruned_foreign_key_check, advise_foreign_key},
    {"inheritance", has_cause<kManyInheritanceChildren>, advise_inheritance},
    {"unpruned_partitions", has_obstacle<PruningObstacle::kNoCondition>, advise_unpruned_partitions},
    {"generic_plan", has_obstacle<PruningObstacle::kGenericPlan>, advise_generic_plan},
    {"stable_expression", has_obstacle<PruningObstacle::kStableExpression>, advise_stable_expression},
    {"joined_key", has_obstacle<PruningObstacle::kJoinedValue>, advise_joined_key},
    {"type_mismatch", has_obstacle<PruningObstacle::kTypeMismatch>, advise_type_mismatch},
    {"wrapped_key", has_obstacle<PruningObstacle::kWrappedKey>, advise_wrapped_key},
    {"key_expression", has_obstacle<PruningObstacle::kKeyIsExpression>, advise_key_expression},
    {"unusable_condition", has_obstacle<PruningObstacle::kUnusableCondition>, advise_unusable_condition},
    {"partition_range", has_cause<kManyPartitions>, advise_partition_range, Rule::kListsUnusedIndexes},
    {"partition_routing", writes_many_partitions, advise_partition_routing},
    {"planner_indexes", plans_many_indexes, advise_planner_indexes,
     Rule::kListsUnusedIndexes | Rule::kIsUnspecific},
    {"written_indexes", writes_many_indexes, advise_written_indexes, Rule::kListsUnusedIndexes},
    {"long_transaction", has_cause<kEarlierStatements>, advise_long_transaction, Rule::kIsUnspecific},
    {"stale_slots", has_cause<kStaleSlotCount>, advise_stale_slots},
    {"slot_group", has_cause<kSlotGroupFull>, advise_slot_group, Rule::kIsUnspecific},
    {"many_tables", always_applies, advise_many_tables, Rule::kIsUnspecific},
};

}  // namespace

const Rule& rule_for(const Evidence& evidence) {
  return *std::find_if(std::begin(kRules), std::end(kRules),
                       [&](const Rule& rule) { return rule.applies(evidence); });
}

const char* advice_object(const Evidence& evidence) {
  const Rule& rule = rule_for(evidence);
  const bool partitions_filled_lock_table = evidence.whole_tree_locks != 0;
  if (rule.has(Rule::kIsFailure))
    return partitions_filled_lock_table ? evidence.table : "max_locks_per_transaction";
  if (is_in_other_database(evidence)) return evidence.other_database;
  if (is_unpruned_foreign_key_check(evidence)) return evidence.context.foreign_key;
  // For an unspecific rule, the table is only one of many that were locked, so the view is the better name.
  if (rule.has(Rule::kIsUnspecific) && evidence.context.view != nullptr) return evidence.context.view;
  return evidence.table;
}

AdviceText advice_text(const Evidence& evidence, const Workload& workload, const IndexUsage& index_usage,
                       bool lists_indexes) {
  const Rule& rule = rule_for(evidence);
  AdviceText text = rule.advise(evidence, workload);
  if (evidence.values[kHadWorkers] != 0 && !is_in_other_database(evidence)) {
    text.advice =
        format("%s Each of its parallel workers takes the locks again, so fewer workers mean fewer locks.",
               text.advice);
  }
  if (lists_indexes && rule.has(Rule::kListsUnusedIndexes))
    text.advice = format("%s%s", text.advice, describe_unused_indexes(index_usage));
  return text;
}

}  // namespace fastpaths
