// The wording of pg_fast_lock_advice. Every name is quoted as an identifier, so what it suggests can be run.
#include "server/pg/catalog.h"
#include "server/sql/advice.h"
#include "server/sql/unused_indexes.h"

namespace fastpaths {
namespace {

constexpr size_t kMostIndexesNamed = 50;
constexpr uint64_t kRareOneIn = 100;

using Count = unsigned long long;

const char* list_names(const Vector<Oid>& indexes) {
  StringInfoData names;
  initStringInfo(&names);
  size_t named = 0;
  for (const Oid index : indexes)
    if (const char* name = named < kMostIndexesNamed ? relation_name(index) : nullptr)
      appendStringInfo(&names, named++ == 0 ? "%s" : ", %s", name);
  if (named < indexes.size()) appendStringInfo(&names, " and %zu more", indexes.size() - named);
  return names.data;
}

// A sentence, with a blank before it, or nothing.
const char* unused_indexes(Oid root) {
  if (RecoveryInProgress())
    return " No index is named as unused: a standby's scan counts do not tell what the primary needs.";
  const UnusedIndexes unused = find_unused_indexes(root);
  if (unused.counted_since == 0)
    return " No index is named as unused: it is not known since when scans are counted.";
  const char* since = pstrdup(timestamptz_to_str(unused.counted_since));
  if (!unused.is_long_enough)
    return psprintf(
        " No index is named as unused: the scan counts are known to run since %s, which is less than "
        "pg_fastpaths.unused_index_age (%s).",
        since, GetConfigOptionByName("pg_fastpaths.unused_index_age", nullptr, false));
  if (unused.indexes.empty()) return "";
  return psprintf(
      " Not scanned on this server since %s, so candidates to drop if no standby uses them: %s.%s", since,
      list_names(unused.indexes),
      get_rel_relkind(root) == RELKIND_PARTITIONED_TABLE
          ? " Scans of partitions that have been dropped or detached since are not known: keep an "
            "index that a job reads before it removes a partition."
          : "");
}

Advice about_table(const Finding& finding, const char* name) {
  const auto locked = static_cast<Count>(finding.locked_partitions);
  const auto partitions = static_cast<Count>(std::max(finding.partitions, finding.locked_partitions));
  switch (finding.kind) {
    case Kind::kUnprunedPartitions:
      return {"unpruned_partitions", name,
              psprintf(
                  "%s of %s %s pruned: one query locks %llu of its %llu partitions, and their indexes. Add a "
                  "condition on the partition key that the planner can compare with a constant.",
                  locked == partitions ? "No partition" : "Few partitions", name,
                  locked == partitions ? "is" : "are", locked, partitions)};
    case Kind::kPartitionRange:
      return {"partition_range", name,
              psprintf("One query locks %llu of the %llu partitions of %s, and their indexes. Ask for a "
                       "narrower range "
                       "of the partition key, or use larger partitions.%s",
                       locked, partitions, name, unused_indexes(finding.object))};
    case Kind::kGenericPlan:
      return {"generic_plan", name,
              psprintf("A prepared statement's generic plan, which the server tries from the sixth run on, "
                       "locks %llu of "
                       "the %llu partitions of %s, though its parameters need fewer. Set plan_cache_mode = "
                       "force_custom_plan for the role or function that runs it.",
                       locked, partitions, name)};
    case Kind::kPartitionRouting:
      return {"partition_routing", name,
              psprintf("One statement writes to many partitions of %s, and locks each with its indexes. "
                       "Group the rows "
                       "by the partition key, and write each group in a transaction of its own.",
                       name)};
    case Kind::kPlannerIndexes:
      return {"planner_indexes", name,
              psprintf("Planning a query on %s locks all %d indexes of %s, also those that the plan does not "
                       "use. Prepare "
                       "the statement, so that its plan is reused, or drop unused indexes.%s",
                       name, count_indexes(finding.table),
                       finding.table == finding.object ? "the table" : "a partition",
                       unused_indexes(finding.object))};
    case Kind::kWrittenIndexes:
      return {"written_indexes", name,
              psprintf("A write to %s locks all its %d indexes, prepared or not. Drop unused indexes.%s",
                       name, count_indexes(finding.table), unused_indexes(finding.object))};
    case Kind::kLongTransaction:
      return {"long_transaction", name,
              psprintf("Earlier statements of a long transaction had filled the slots before it came to %s; "
                       "the statement "
                       "that overflowed is not the cause. Commit sooner, so that each transaction touches "
                       "fewer tables.",
                       name)};
    case Kind::kStaleSlots:
      return {"stale_slots", name,
              psprintf("A small statement on %s overflowed because the server still counted slots as used "
                       "after PREPARE "
                       "TRANSACTION or a strong lock had moved their locks out. Avoid two-phase commit where "
                       "one phase "
                       "will do, or reconnect after it.",
                       name)};
    case Kind::kSlotGroup:
      return {
          "slot_group", name,
          psprintf("Some of the %u slots were free, but a relation may use only the group of 16 that its OID "
                   "selects, "
                   "and the OIDs of %s and the relations locked with it crowd one group. Raise "
                   "max_locks_per_transaction, which splits the groups; pg_fast_lock_sizing says how far.",
                   slots_at(board.level()), name)};
    default:
      return {
          "many_tables", name,
          psprintf(
              "Statements on %s lock more tables and indexes than the %u slots hold. Split them into smaller "
              "transactions; pg_fast_explain() lists what a query locks.",
              name, slots_at(board.level()))};
  }
}

Advice about_setting(const Counts& totals) {
  const uint64_t unavoidable = totals.overflowed_transactions(kLevels - 1);
  uint32_t level = board.level();
  while (totals.overflowed_transactions(level) > unavoidable) ++level;
  const char* effect =
      psprintf("%s of the %llu transactions that overflowed would have",
               unavoidable == 0 ? "none" : psprintf("only %llu", static_cast<Count>(unavoidable)),
               static_cast<Count>(totals.overflowed_transactions(board.level())));
  if (kSlotsFollowSetting)
    return {
        "raise_setting", "max_locks_per_transaction",
        psprintf(
            "Set max_locks_per_transaction = %u, on standbys first, and restart: with that many slots %s.",
            slots_at(level), effect)};
  return {
      "upgrade", "max_locks_per_transaction",
      psprintf(
          "This version has 16 slots, and max_locks_per_transaction does not add any. After an upgrade to "
          "PostgreSQL 18 it does: with a setting of %u or more, %s.",
          slots_at(level), effect)};
}

// An overflow costs little unless many backends meet in the shared lock table.
const char* weigh(const Finding& finding, const Counts& totals) {
  const uint64_t most_affected = std::min(finding.overflows, totals.overflowed_transactions(board.level()));
  if (most_affected == 0 || most_affected * kRareOneIn >= totals.transactions())
    return "This matters if backends wait on LWLock:LockManager in pg_stat_activity.";
  return psprintf(
      "This is rare (at most %llu of %llu transactions), and needs no action unless backends wait on "
      "LWLock:LockManager.",
      static_cast<Count>(most_affected), static_cast<Count>(totals.transactions()));
}

}  // namespace

Advice advise(const Finding& finding, const Counts& totals) {
  if (finding.kind == Kind::kUnattributed)
    return {"unattributed", "pg_fastpaths.max_relations",
            "The table of relations is full, so these overflows have no row. Call pg_fast_reset(), or raise "
            "pg_fastpaths.max_relations and restart."};
  if (finding.kind == Kind::kOtherDatabase) {
    const char* name = get_database_name(finding.object);
    if (name == nullptr) return {};
    name = quote_identifier(name);
    return {"other_database", name,
            psprintf("These overflows are in the database %s. Read this view there.", name)};
  }
  const char* name = finding.kind == Kind::kSetting ? "" : relation_name(finding.object);
  if (name == nullptr) return {};
  Advice advice = finding.kind == Kind::kSetting ? about_setting(totals) : about_table(finding, name);
  advice.text = psprintf("%s %s", advice.text, weigh(finding, totals));
  return advice;
}

}  // namespace fastpaths
