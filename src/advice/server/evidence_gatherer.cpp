// Looks up the relations of a diagnosis in the catalogs, to build the evidence for the rules of the advice. A
// diagnosis is a backend's record of why a statement ran out of fast-path slots or lock table entries. No
// user's table is locked, so any of the relations may have been dropped.
#include "advice/server/evidence_gatherer.h"

#include "advice/server/query_context.h"
#include "advice/server/unused_indexes.h"
#include "extension/core/globals.h"

namespace fastpaths {
namespace {

// Counts the tables and indexes of a partition tree. An unpruned query locks them all.
uint64_t count_whole_tree_locks(Oid root) {
  uint64_t locks = 0;
  for (const Oid table : relation_and_descendants(root)) locks += 1 + count_indexes(table);
  return locks;
}

// TimescaleDB gives its chunks names such as _hyper_1_23_chunk.
bool is_chunk(Oid table) {
  const std::string_view name = empty_if_null(get_rel_name(table));
  return starts_with(name, "_hyper_") && name.find("_chunk") != std::string_view::npos;
}

bool is_about_failure(const Evidence& evidence) { return rule_for(evidence).has(Rule::kIsFailure); }

}  // namespace

std::optional<Oid> EvidenceGatherer::examine_tree(const Diagnosis& diagnosis, Evidence& evidence) {
  evidence.parent_table = relation_name(diagnosis.root);
  if (evidence.parent_table == nullptr) return std::nullopt;
  evidence.partition_count = partition_counts_.get_or_compute(diagnosis.root, count_partitions);
  evidence.has_chunks = is_chunk(owning_table(static_cast<Oid>(evidence.values[kExampleRelation])));
  if (evidence.cause == kManyPartitions) {
    const auto example_partition = static_cast<Oid>(evidence.values[kExampleRelation]);
    const std::optional<PartitionLevel> level = partition_keys_.find_worst_level(
        diagnosis.root, example_partition, LockedChildCounts{evidence.values[kLockedChildCounts]},
        diagnosis.conditions);
    if (!level) return std::nullopt;
    evidence.worst_level = *level;
  }
  return roots_.root_of(diagnosis.root);
}

Oid EvidenceGatherer::examine_example_relation(Evidence& evidence) {
  const auto relation = static_cast<Oid>(evidence.values[kExampleRelation]);
  const Oid table = owning_table(relation);
  const Oid root = roots_.root_of(table);
  evidence.is_catalog = root < FirstNormalObjectId;
  evidence.is_in_partition = table != root;
  if (get_rel_relkind(relation) == RELKIND_INDEX)
    evidence.index_count = index_counts_.get_or_compute(table, count_indexes);

  if (is_about_failure(evidence) &&
      (evidence.is_in_partition || get_rel_relkind(root) == RELKIND_PARTITIONED_TABLE)) {
    // If the session held more locks than the tree has relations, then the tree did not fill the lock table.
    // It was only the last of many things that the session locked.
    const uint64_t tree_locks = whole_tree_locks_.get_or_compute(root, count_whole_tree_locks);
    if (tree_locks >= evidence.values[kPeakTransactionLocks]) evidence.whole_tree_locks = tree_locks;
  }
  return root;
}

std::optional<Finding> EvidenceGatherer::make_finding(const DiagnosisKey& key,
                                                      const DiagnosisTable::Values& values) {
  const Diagnosis& diagnosis = key.diagnosis;
  Evidence& evidence = *allocate<Evidence>(1);
  evidence.cause = static_cast<OverflowCause>(diagnosis.cause);
  evidence.lock_user = static_cast<LockUser>(diagnosis.lock_user);
  evidence.values = values;

  Finding finding{};
  finding.query = key.query;
  finding.session_user = static_cast<Oid>(key.session_user);
  finding.evidence = &evidence;
  finding.values = values;

  if (key.query.datid == MyDatabaseId) {
    const bool is_about_tree = OidIsValid(diagnosis.root);
    const std::optional<Oid> table =
        is_about_tree ? examine_tree(diagnosis, evidence) : examine_example_relation(evidence);
    if (!table) return std::nullopt;
    finding.table_oid = *table;
    evidence.table = relation_name(*table);
    if (evidence.table == nullptr) evidence.whole_tree_locks = 0;
    evidence.context = find_query_context(diagnosis, roots_);
    evidence.context.role = quoted_role_name(finding.session_user);
  } else if (const char* database = get_database_name(key.query.datid)) {
    evidence.other_database = quote_identifier(database);
    evidence.is_catalog = values[kExampleRelation] < FirstNormalObjectId;
  } else if (!is_about_failure(evidence)) {
    // The database has been dropped. Only a failure still matters, since all databases share the lock table.
    return std::nullopt;
  }
  finding.rule = &rule_for(evidence);
  return finding;
}

IndexUsage EvidenceGatherer::index_usage(const Finding& finding) {
  if (!finding.rule->has(Rule::kListsUnusedIndexes) || finding.evidence->is_catalog) return {};
  return index_usages_.get_or_compute(finding.table_oid, find_index_usage);
}

Workload workload_with_server_settings() {
  Workload workload{};
  workload.settings = board.header().lock_settings;
  return workload;
}

}  // namespace fastpaths
