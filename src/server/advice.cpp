// See advice.h.
#include "server/advice.h"

#include "server/catalog.h"
#include "server/rows.h"

namespace fastpaths {
namespace {

using Entry = RelationTable::Entry;

// With fewer, the table's indexes are not what fills the slots.
constexpr int kManyIndexesToPlan = 2;
constexpr int kManyIndexesToWrite = 5;

Kind kind_of(Cause cause, Oid relid, Oid table, Oid root) {
  const auto has_indexes = [&](int many) {
    return get_rel_relkind(relid) == RELKIND_INDEX && count_indexes(table) >= many;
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

// One finding for each kind and object, in order of object.
Finding* merge(Finding* begin, Finding* end) {
  const auto key = [](const Finding& finding) { return std::pair(finding.object, finding.kind); };
  std::sort(begin, end, [&](const Finding& a, const Finding& b) {
    return key(a) != key(b) ? key(a) < key(b) : a.overflows > b.overflows;
  });
  Finding* kept = begin;
  for (const Finding* finding = begin; finding != end; ++finding) {
    if (kept != begin && key(kept[-1]) == key(*finding)) {
      kept[-1].overflows += finding->overflows;
      kept[-1].locked_partitions = std::max(kept[-1].locked_partitions, finding->locked_partitions);
    } else {
      *kept++ = *finding;
    }
  }
  return kept;
}

Finding* add_trees(Finding* const begin, const Entry* trees, size_t count) {
  Finding* end = begin;
  for (const Entry* tree = trees; tree != trees + count; ++tree) {
    if (tree->key.datid != MyDatabaseId || tree->values[kRelationOverflows] == 0) continue;
    const Oid root = root_of(tree->key.relid);
    const Kind kind = tree->key.cause == kGenericPlan ? Kind::kGenericPlan : Kind::kUnprunedPartitions;
    if (is_users(root))
      *end++ = {kind, root, root, tree->values[kRelationOverflows], tree->values[kPeakPartitions], 0};
  }
  end = merge(begin, end);
  for (Finding* finding = begin; finding != end; ++finding) {
    finding->partitions = count_partitions(finding->object);
    if (finding->kind == Kind::kUnprunedPartitions && finding->locked_partitions * 2 < finding->partitions)
      finding->kind = Kind::kPartitionRange;
  }
  return end;
}

// The findings from `trees` to `end` have the overflows of plans that fanned out already.
Finding* add_relations(const Finding* trees, Finding* end, const Entry* relations, size_t count) {
  const Finding* const trees_end = end;
  const auto is_explained = [&](Oid root) {
    return std::binary_search(trees, trees_end, Finding{{}, root, {}, 0, 0, 0},
                              [](const Finding& a, const Finding& b) { return a.object < b.object; });
  };
  for (const Entry* entry = relations; entry != relations + count; ++entry) {
    CHECK_FOR_INTERRUPTS();
    const auto [datid, relid, cause] = entry->key;
    const uint64_t overflows = entry->values[kRelationOverflows];
    if (overflows == 0) continue;
    if (datid != MyDatabaseId) {
      *end++ = {Kind::kOtherDatabase, datid, InvalidOid, overflows, 0, 0};
      continue;
    }
    const Oid table = table_of(relid);
    const Oid root = root_of(table);
    if (is_users(root) && (cause != kFanOut || !is_explained(root)))
      *end++ = {kind_of(static_cast<Cause>(cause), relid, table, root), root, table, overflows, 0, 0};
  }
  return end;
}

}  // namespace

Findings find_causes(const Counts& totals) {
  const Epoch epoch = board.epoch();
  auto* trees = allocate<Entry>(TreeTable::cells_for(kMaxTrees));
  auto* relations = allocate<Entry>(RelationTable::cells_for(board.sizes().relations));
  const size_t tree_count = board.trees(epoch).read(trees);
  const size_t relation_count = board.relations(epoch).read(relations);

  auto* const begin = allocate<Finding>(tree_count + relation_count + 2);
  Finding* end = add_trees(begin, trees, tree_count);
  end = merge(begin, add_relations(begin, end, relations, relation_count));
  if (totals.overflowed_transactions(kLevels - 1) < totals.overflowed_transactions(board.level()))
    *end++ = {Kind::kSetting, InvalidOid, InvalidOid, totals[kOverflows], 0, 0};
  if (const uint64_t lost = board.shared().unattributed.get(epoch))
    *end++ = {Kind::kUnattributed, InvalidOid, InvalidOid, lost, 0, 0};

  std::sort(begin, end, [](const Finding& a, const Finding& b) {
    return std::tuple(b.overflows, a.kind, a.object) < std::tuple(a.overflows, b.kind, b.object);
  });
  return {begin, end};
}

}  // namespace fastpaths
