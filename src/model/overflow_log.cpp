// See overflow_log.h.
#include "model/overflow_log.h"

#include "board/statistics.h"
#include "server/backend/lock_tap.h"
#include "server/backend/transients.h"
#include "server/pg/lists.h"
#include "server/pg/plan_shape.h"

namespace fastpaths {

OverflowLog overflow_log;

namespace {

struct Overflow {
  Oid relid;
  Phase phase;
  Cause cause;
};

std::array<Overflow, 2048> entries;
size_t count;

Overflow* first_unexamined() {
  return entries.data() + count - std::min<uint64_t>(count, overflow_log.unexamined);
}

int32_t slots() { return static_cast<int32_t>(slots_at(board.level())); }

// A cause that explains all of the statement's overflows, whatever it locked.
std::optional<Cause> cause_outside_statement() {
  const int32_t own = tap.statement.peak_added;
  const bool fits_any_group = own <= static_cast<int32_t>(kSlotsPerGroup);
  if (tap.held_before > 0 && (fits_any_group || (own <= slots() && tap.held_before >= own)))
    return kEarlierStatements;
  if (own < static_cast<int32_t>(kSlotsPerGroup)) return kStaleCount;
  return std::nullopt;
}

void note_scanned(const ScannedIndexes& scanned) {
  const RelationTable table = board.relations(board.epoch());
  for (const Oid index : Each<Oid>(scanned.all()))
    table.main().find_or_insert({MyDatabaseId, index, kScanned}, Tenure::kProvisional);
}

void note_trees(const FanOut& fan_out) {
  const auto [epoch, since_reset] = enter_epoch(board, *backend.slot);
  const TreeTable table = board.trees(epoch, backend.index);
  uint64_t overflows = std::min(overflow_log.unexamined, since_reset);
  uint64_t partitions = fan_out.partitions;
  for (const Tree* tree = fan_out.trees; tree != fan_out.trees + fan_out.tree_count; ++tree) {
    // Each tree gets its share by the number of partitions, and the last one what is left.
    const uint64_t share = overflows * tree->partitions / std::max<uint64_t>(partitions, 1);
    overflows -= share;
    partitions -= tree->partitions;
    const Tenure tenure = is_transient(tree->root) ? Tenure::kProvisional : Tenure::kPermanent;
    table.add({MyDatabaseId, tree->root, tree->prunes_by_parameter ? kGenericPlan : kUnprunedPlan},
              {share, tree->partitions}, tenure);
  }
}

}  // namespace

void log_overflow(Oid relid, LOCKMODE mode) {
  entries[count++] = {relid, current_phase(), mode == RowExclusiveLock ? kManyWrites : kManyTables};
  ++overflow_log.unexamined;
  if (likely(count < entries.size())) return;
  // There is no plan to examine yet, but only partitions give one statement this many relations.
  for (Overflow* entry = first_unexamined(); entry != entries.data() + count; ++entry)
    if (entry->phase != kExecuting) entry->cause = kFanOut;
  drain_overflow_log();
}

void examine_plan(const PlannedStmt* plan, bool just_made) {
  if ((just_made || plan->appendRelations != NIL) && !cause_outside_statement()) {
    // A function may start a cached plan millions of times in one memory context.
    MemoryContext scratch =
        AllocSetContextCreate(CurrentMemoryContext, "pg_fastpaths plan", ALLOCSET_DEFAULT_SIZES);
    MemoryContext caller = MemoryContextSwitchTo(scratch);
    Overflow* const end = entries.data() + count;
    const ScannedIndexes scanned = just_made ? ScannedIndexes(plan) : ScannedIndexes();
    note_scanned(scanned);
    if (const FanOut fan_out = find_fan_out(plan); fan_out.tree_count > 0) {
      note_trees(fan_out);
      std::for_each(first_unexamined(), end, [](Overflow& entry) { entry.cause = kFanOut; });
    } else if (just_made) {
      for (Overflow* entry = first_unexamined(); entry != end; ++entry)
        if (entry->phase == kPlanning && entry->cause == kManyTables && !scanned.has(entry->relid))
          entry->cause = kPlannerOnly;
    }
    MemoryContextSwitchTo(caller);
    MemoryContextDelete(scratch);
  }
  overflow_log.unexamined = 0;
}

void drain_overflow_log() {
  if (count == 0) return;
  const auto [epoch, since_reset] = enter_epoch(board, *backend.slot);
  Attributed& attributed = overflow_log.attributed;
  if (attributed.epoch != epoch) attributed = {epoch, {}, false};

  const std::optional<Cause> outside = cause_outside_statement();
  const int32_t peak_held = tap.held_before + tap.statement.peak_added;
  tap.statement.peak_held = std::max(tap.statement.peak_held, peak_held);
  const bool had_free_slots = kSlotsFollowSetting && peak_held <= slots();
  const RelationTable table = board.relations(epoch, backend.index);
  const uint32_t datid = MyDatabaseId;
  uint64_t unattributed = 0;
  const Overflow* const end = entries.data() + count;
  for (const Overflow* entry = end - std::min<uint64_t>(count, since_reset); entry != end; ++entry) {
    const Cause cause =
        outside.value_or(had_free_slots && entry->cause <= kManyWrites ? kCrowdedGroup : entry->cause);
    const RelationKey key{datid, entry->relid, cause};
    if (unlikely(is_transient(entry->relid))) {
      attributed.any_transient = true;
      if (!table.add(key, {1, 0}, Tenure::kProvisional)) table.main().add_to_remainder({1, 0});
    } else if (unlikely(!table.add(key, {1, 0}, Tenure::kPermanent))) {
      ++unattributed;
      continue;
    }
    ++attributed.overflows[entry->phase];
  }
  count = 0;
  if (unattributed == 0) return;
  board.shared().unattributed.start(epoch, 0);
  board.shared().unattributed.add(epoch, unattributed);
}

}  // namespace fastpaths
