// See overflow_log.h.
#include "model/overflow_log.h"

#include "board/statistics.h"

namespace fastpaths {

// There is no plan to examine yet, but only partitions give one statement this many relations.
void OverflowLog::blame_partitions() {
  for_each_unexamined([](Overflow& entry) {
    if (entry.phase != kExecuting) entry.cause = kFanOut;
  });
}

void OverflowLog::add_to_trees(const OwnSlot& own, Span<Tree> trees) const {
  const auto [epoch, since_reset] = enter_epoch(own.board(), own.slot());
  const TreeTable table = own.board().trees(epoch, own.index());
  uint64_t overflows = std::min(unexamined_, since_reset);
  uint64_t partitions = 0;
  for (const Tree& tree : trees) partitions += tree.partitions;
  for (const Tree& tree : trees) {
    // Each tree gets its share by the number of partitions, and the last one what is left.
    const uint64_t share = overflows * tree.partitions / std::max<uint64_t>(partitions, 1);
    overflows -= share;
    partitions -= tree.partitions;
    table.add({own.owner().datid, tree.root, tree.prunes_by_parameter ? kGenericPlan : kUnprunedPlan},
              {share, tree.partitions}, is_transient(tree.root) ? Tenure::kProvisional : Tenure::kPermanent);
  }
  assert(overflows == 0);
}

void OverflowLog::examine(const OwnSlot& own, const PlanShape& plan) {
  const Span<uint32_t> scanned = plan.scanned_indexes;
  assert(std::is_sorted(scanned.begin(), scanned.end()));
  const RelationTable relations = own.board().relations(own.board().epoch());
  for (const uint32_t index : scanned)
    relations.main().find_or_insert({own.owner().datid, index, kScanned}, Tenure::kProvisional);

  if (!plan.trees.empty()) {
    add_to_trees(own, plan.trees);
    for_each_unexamined([](Overflow& entry) { entry.cause = kFanOut; });
  } else if (plan.just_made) {
    for_each_unexamined([&](Overflow& entry) {
      if (entry.phase == kPlanning && entry.cause == kManyTables &&
          !std::binary_search(scanned.begin(), scanned.end(), entry.relid))
        entry.cause = kPlannerOnly;
    });
  }
  unexamined_ = 0;
}

void OverflowLog::drain(const OwnSlot& own, const SlotLoad& load) {
  const Board& board = own.board();
  const auto [epoch, since_reset] = enter_epoch(board, own.slot());
  if (attributed_.epoch != epoch) attributed_ = {epoch, {}, false};

  const std::optional<Cause> outside = load.cause_outside_statement();
  const bool had_free_slots = load.has_groups && load.held_before + load.peak_added <= load.slots;
  const RelationTable table = board.relations(epoch, own.index());
  const uint32_t datid = own.owner().datid;
  assert(datid != 0);
  const bool may_be_transient = watches_for_transients();
  uint64_t unattributed = 0;
  const Overflow* const end = entries_.data() + count_;
  for (const Overflow* entry = end - std::min<uint64_t>(count_, since_reset); entry != end; ++entry) {
    const Cause cause =
        outside.value_or(had_free_slots && entry->cause <= kManyWrites ? kCrowdedGroup : entry->cause);
    const RelationKey key{datid, entry->relid, cause};
    if (__builtin_expect(may_be_transient, 0) && is_transient(entry->relid)) {
      attributed_.any_transient = true;
      if (!table.add(key, {1, 0}, Tenure::kProvisional)) table.main().add_to_remainder({1, 0});
    } else if (__builtin_expect(!table.add(key, {1, 0}, Tenure::kPermanent), 0)) {
      ++unattributed;
      continue;
    }
    ++attributed_.overflows[entry->phase];
  }
  count_ = 0;
  if (unattributed == 0) return;
  board.shared().unattributed.start(epoch, 0);
  board.shared().unattributed.add(epoch, unattributed);
}

}  // namespace fastpaths
