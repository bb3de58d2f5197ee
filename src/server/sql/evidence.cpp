// See evidence.h.
#include "server/sql/evidence.h"

#include "server/pg/catalog.h"
#include "server/preload/board_file.h"

namespace fastpaths {
namespace {

using Entry = RelationTable::Entry;

Evidence evidence_in(Scope scope, const Entry& entry) {
  Evidence evidence{};
  evidence.scope = scope;
  evidence.cause = static_cast<Cause>(entry.key.cause);
  evidence.overflows = entry.values[kRelationOverflows];
  return evidence;
}

bool belongs_to_user(Oid root) { return root >= FirstNormalObjectId && get_rel_relkind(root) != '\0'; }

class Gatherer {
 public:
  void add(const Evidence& evidence, Oid object = InvalidOid, Oid table = InvalidOid) {
    if (const Rule* rule = rule_for(evidence)) findings_.push_back({rule, object, table, evidence});
  }

  // A query may name a table in the middle of a tree, and the finding is about its root.
  void add_trees(Vector<Entry> trees) {
    size_t kept = 0;
    for (Entry tree : trees) {
      if (tree.key.datid != MyDatabaseId || tree.values[kRelationOverflows] == 0) continue;
      tree.key.relid = roots_.of(tree.key.relid);
      if (belongs_to_user(tree.key.relid)) trees[kept++] = tree;
    }
    trees.resize(merge_entries<TreeTable::Table>(trees.data(), kept, CheckForInterrupts{}));
    for (const Entry& tree : trees) {
      Evidence evidence = evidence_in(Scope::kTree, tree);
      evidence.locked_partitions = tree.values[kPeakPartitions];
      evidence.partitions = partition_counts_.remember(tree.key.relid, count_partitions);
      add(evidence, tree.key.relid, tree.key.relid);
    }
  }

  // After the trees.
  void add_relation(const Entry& entry) {
    const Oid relid = entry.key.relid;
    if (entry.key.datid != MyDatabaseId)
      return add(evidence_in(Scope::kOtherDatabase, entry), entry.key.datid);
    const Oid table = table_of(relid);
    const Oid root = roots_.of(table);
    if (!belongs_to_user(root)) return;
    Evidence evidence = evidence_in(Scope::kRelation, entry);
    evidence.is_in_partition = table != root;
    evidence.tree_has_finding = partition_counts_.find(root) != nullptr;
    // Not for the thousands of a plan that fanned out, where they do not matter.
    if (evidence.cause != kFanOut && get_rel_relkind(relid) == RELKIND_INDEX)
      evidence.indexes = index_counts_.remember(table, count_indexes);
    add(evidence, root, table);
  }

  Vector<Finding> ranked() {
    findings_.resize(rank_findings(findings_.data(), findings_.size(), [] { CHECK_FOR_INTERRUPTS(); }));
    return findings_;
  }

 private:
  Vector<Finding> findings_;
  Roots roots_;
  OidMap<int> partition_counts_;  // of the trees that have a finding
  OidMap<int> index_counts_;
};

}  // namespace

Vector<Finding> find_causes(const Workload& workload) {
  const Epoch epoch = board.epoch();
  const Vector<Entry> trees = read_entries(board.trees(epoch));
  const Vector<Entry> relations = read_entries(board.relations(epoch));

  Gatherer gatherer;
  gatherer.add_trees(trees);
  for (const Entry& entry : relations) {
    CHECK_FOR_INTERRUPTS();
    if (entry.values[kRelationOverflows] != 0) gatherer.add_relation(entry);
  }
  gatherer.add(evidence_of(workload));
  Evidence lost{};
  lost.scope = Scope::kNothing;
  lost.overflows = board.shared().unattributed.get(epoch);
  gatherer.add(lost);
  return gatherer.ranked();
}

}  // namespace fastpaths
