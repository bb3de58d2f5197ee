// See evidence.h.
#include "advice/server/evidence_gatherer.h"

#include "advice/server/query_context.h"
#include "advice/server/unused_indexes.h"
#include "extension/core/globals.h"
#include "pg/shared_lock_table.h"

namespace fastpaths {
namespace {

constexpr size_t kMostIndexesNamed = 50;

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

IndexUse find_index_use(Oid root) {
  IndexUse use{};
  use.is_standby = RecoveryInProgress();
  if (use.is_standby) return use;
  const UnusedIndexes unused = find_unused_indexes(root);
  if (unused.counted_since != 0) use.counted_since = pstrdup(timestamptz_to_str(unused.counted_since));
  if (!unused.is_long_enough)
    use.lacking_age = GetConfigOptionByName("pg_fastpaths.unused_index_age", nullptr, false);
  if (!unused.indexes.empty()) use.unused = list_names(unused.indexes);
  use.is_partitioned = get_rel_relkind(root) == RELKIND_PARTITIONED_TABLE;
  return use;
}

uint64_t count_tree_locks(Oid root) {
  uint64_t locks = 0;
  for (const Oid member : with_descendants(root)) locks += 1 + count_indexes(member);
  return locks;
}

}  // namespace

bool EvidenceGatherer::describe_tree(const Diagnosis& diagnosis, Evidence& evidence) {
  evidence.tree = relation_name(diagnosis.root);
  if (evidence.tree == nullptr) return false;
  evidence.partitions = partition_counts_.remember(diagnosis.root, count_partitions);
  if (evidence.cause == kInheritance) return true;
  const std::optional<KeyLevel> level =
      keys_.worst_level(diagnosis.root, static_cast<Oid>(evidence.values[kExampleRelation]),
                        FanOuts{evidence.values[kFanOuts]}, diagnosis.conditions);
  evidence.level = level.value_or(KeyLevel{});
  return level.has_value();
}

// Returns the top of its tree.
Oid EvidenceGatherer::describe_sample(Evidence& evidence) {
  const auto sample = static_cast<Oid>(evidence.values[kExampleRelation]);
  const Oid table = table_of(sample);
  const Oid root = roots_.of(table);
  evidence.is_catalog = root < FirstNormalObjectId;
  evidence.is_in_partition = table != root;
  if (get_rel_relkind(sample) == RELKIND_INDEX)
    evidence.indexes = index_counts_.remember(table, count_indexes);
  // A smaller tree was only the last of many things that it locked.
  if (rule_for(evidence).has(Rule::kIsFailure) && get_rel_relkind(root) == RELKIND_PARTITIONED_TABLE)
    if (const uint64_t locks = tree_locks_.remember(root, count_tree_locks);
        locks >= evidence.values[kMaxLocks])
      evidence.tree_locks = locks;
  return root;
}

std::optional<Finding> EvidenceGatherer::finding_of(const DiagnosisKey& key,
                                                    const DiagnosisTable::Values& values) {
  const Diagnosis& diagnosis = key.diagnosis;
  Evidence& evidence = *allocate<Evidence>(1);
  evidence.cause = static_cast<Cause>(diagnosis.cause);
  evidence.is_mostly_advisory = diagnosis.is_mostly_advisory != 0;
  evidence.values = values;
  Oid root = InvalidOid;
  if (key.query.datid == MyDatabaseId) {
    if (OidIsValid(diagnosis.root) && !describe_tree(diagnosis, evidence)) return std::nullopt;
    root = OidIsValid(diagnosis.root) ? roots_.of(diagnosis.root) : describe_sample(evidence);
    evidence.table = relation_name(root);
    if (evidence.table == nullptr) evidence.tree_locks = 0;
    evidence.where = query_context_of(diagnosis, roots_);
    evidence.where.role = role_name(static_cast<Oid>(key.session_user));
  } else if (const char* database = get_database_name(key.query.datid)) {
    evidence.other_database = quote_identifier(database);
    evidence.is_catalog = values[kExampleRelation] < FirstNormalObjectId;
  } else if (!rule_for(evidence).has(Rule::kIsFailure)) {
    return std::nullopt;
  }
  return Finding{key.query, static_cast<Oid>(key.session_user), root, &rule_for(evidence), &evidence, values,
                 0};
}

IndexUse EvidenceGatherer::index_use_of(const Finding& finding) {
  return finding.rule->has(Rule::kNamesIndexes) && !finding.evidence->is_catalog
             ? index_uses_.remember(finding.root, find_index_use)
             : IndexUse{};
}

Workload blank_workload() {
  Workload workload{};
  workload.format = psprintf;
  workload.level = board.size_index();
  workload.slots_follow_setting = kSlotsFollowSetting;
  workload.max_locks = max_locks_per_xact;
  workload.lock_table_shares = lock_table_shares();
  workload.lock_memory = lock_memory;
  return workload;
}

}  // namespace fastpaths
