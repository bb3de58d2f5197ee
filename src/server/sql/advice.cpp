// See advice.h.
#include "server/sql/advice.h"

#include "server/pg/catalog.h"

namespace fastpaths {
namespace {

using Entry = RelationTable::Entry;

// With fewer, the table's indexes are not what fills the slots.
constexpr int kManyIndexesToPlan = 2;
constexpr int kManyIndexesToWrite = 5;

Kind kind_of(Cause cause, Oid relid, Oid table, Oid root, OidMap<int>& index_counts) {
  const auto has_indexes = [&](int many) {
    return get_rel_relkind(relid) == RELKIND_INDEX && index_counts.remember(table, count_indexes) >= many;
  };
  switch (cause) {
    case kEarlierStatements: return Kind::kLongTransaction;
    case kStaleCount: return Kind::kStaleSlots;
    case kCrowdedGroup: return Kind::kSlotGroup;
    case kPlannerOnly: return has_indexes(kManyIndexesToPlan) ? Kind::kPlannerIndexes : Kind::kManyTables;
    case kManyWrites:
      if (has_indexes(table == root ? kManyIndexesToWrite : kSlotsPerGroup - 1)) return Kind::kWrittenIndexes;
      return table == root ? Kind::kManyTables : Kind::kPartitionRouting;
    default: return Kind::kManyTables;
  }
}

bool is_users(Oid root) { return root >= FirstNormalObjectId && get_rel_relkind(root) != '\0'; }

// Leaves one finding for each kind and object, in order of object.
void merge(Findings& findings) {
  const auto key = [](const Finding& finding) { return std::pair(finding.object, finding.kind); };
  findings.sort([&](const Finding& a, const Finding& b) {
    return key(a) != key(b) ? key(a) < key(b) : a.overflows > b.overflows;
  });
  Finding* kept = findings.begin();
  for (const Finding& finding : findings) {
    if (kept != findings.begin() && key(kept[-1]) == key(finding)) {
      kept[-1].overflows += finding.overflows;
      kept[-1].locked_partitions = std::max(kept[-1].locked_partitions, finding.locked_partitions);
    } else {
      *kept++ = finding;
    }
  }
  findings.resize(kept - findings.begin());
}

Findings find_in_trees(const Vector<Entry>& trees, Roots& roots) {
  Findings findings;
  for (const Entry& tree : trees) {
    if (tree.key.datid != MyDatabaseId || tree.values[kRelationOverflows] == 0) continue;
    const Oid root = roots.of(tree.key.relid);
    const Kind kind = tree.key.cause == kGenericPlan ? Kind::kGenericPlan : Kind::kUnprunedPartitions;
    if (is_users(root))
      findings.push_back(
          {kind, root, root, tree.values[kRelationOverflows], tree.values[kPeakPartitions], 0});
  }
  merge(findings);
  for (Finding& finding : findings) {
    finding.partitions = count_partitions(finding.object);
    if (finding.kind == Kind::kUnprunedPartitions && finding.locked_partitions * 2 < finding.partitions)
      finding.kind = Kind::kPartitionRange;
  }
  return findings;
}

// The findings so far have the overflows of plans that fanned out already.
void add_relations(Findings& findings, const Vector<Entry>& relations, Roots& roots) {
  OidMap<bool> explained;
  for (const Finding& tree : findings) explained.insert(tree.object, true);
  OidMap<int> index_counts;
  for (const Entry& entry : relations) {
    CHECK_FOR_INTERRUPTS();
    const auto [datid, relid, cause] = entry.key;
    const uint64_t overflows = entry.values[kRelationOverflows];
    if (overflows == 0) continue;
    if (datid != MyDatabaseId) {
      findings.push_back({Kind::kOtherDatabase, datid, InvalidOid, overflows, 0, 0});
      continue;
    }
    const Oid table = table_of(relid);
    const Oid root = roots.of(table);
    if (!is_users(root) || (cause == kFanOut && explained.find(root) != nullptr)) continue;
    const Kind kind = kind_of(static_cast<Cause>(cause), relid, table, root, index_counts);
    findings.push_back({kind, root, table, overflows, 0, 0});
  }
  merge(findings);
}

}  // namespace

Findings find_causes(const Counts& totals) {
  const Epoch epoch = board.epoch();
  const Vector<Entry> trees = read_entries(board.trees(epoch));
  const Vector<Entry> relations = read_entries(board.relations(epoch));

  Roots roots;
  Findings findings = find_in_trees(trees, roots);
  add_relations(findings, relations, roots);
  if (totals.overflowed_transactions(kLevels - 1) < totals.overflowed_transactions(board.level()))
    findings.push_back({Kind::kSetting, InvalidOid, InvalidOid, totals[kOverflows], 0, 0});
  if (const uint64_t lost = board.shared().unattributed.get(epoch))
    findings.push_back({Kind::kUnattributed, InvalidOid, InvalidOid, lost, 0, 0});

  findings.sort([](const Finding& a, const Finding& b) {
    return std::tuple(b.overflows, a.kind, a.object) < std::tuple(a.overflows, b.kind, b.object);
  });
  return findings;
}

}  // namespace fastpaths
