// Moves a backend's overflows (weak lock requests that found no free fast-path slot) from its private buffer
// to the table of relations on the board (our shared memory segment).
#include "locks/overflow_log.h"

#include "board/statistics.h"

namespace fastpaths {

[[gnu::hot]] void OverflowLog::drain(const OwnEntry& own) {
  const Board& board = own.board();
  // Each reset of the statistics starts an epoch. The overflows of earlier epochs are discarded.
  const auto [epoch, overflows_since_reset] = join_current_epoch(board, own.entry());
  if (query_overflows_.epoch != epoch) {
    query_overflows_ = {};
    query_overflows_.epoch = epoch;
  }
  const size_t count_to_drain = std::min<uint64_t>(entry_count_ - drained_count_, overflows_since_reset);

  const RelationTable table = board.relations(epoch, own.proc_number());
  const uint32_t datid = own.identity().datid;
  assert(datid != 0);
  // An overflow that does not fit into the table of relations is left out of the table of queries too. So
  // both tables miss the same overflows, which are counted as "unattributed".
  uint64_t unattributed = 0;
  for (const Overflow& overflow : latest_entries(count_to_drain)) {
    if (add_to_relation_table(table, datid, overflow.relid)) {
      ++query_overflows_.by_phase[overflow.phase];
    } else {
      ++unattributed;
    }
  }
  drop_drained_entries();

  if (unattributed != 0) {
    // This zeroes the counter only if it is still from an earlier epoch.
    board.global_state().unattributed_overflows.start_epoch(epoch, /*value=*/0);
    board.global_state().unattributed_overflows.add(epoch, unattributed);
  }
}

// Counts one overflow. Returns false if the table has no room for it.
[[gnu::hot]] bool OverflowLog::add_to_relation_table(const RelationTable& table, uint32_t datid,
                                                     uint32_t relid) {
  const RelationKey key{datid, relid, kOverflowedRelation};
  const RelationTable::Values one_overflow{1};
  const bool is_transient = is_transient_ != nullptr && is_transient_(relid);
  if (!is_transient) return table.add(key, one_overflow, EvictionPolicy::kNeverEvict);

  // A transient relation is temporary, or was created or dropped by this transaction. If the table has no
  // room for such a relation, its overflow goes to the "remainder", which sums up the evicted entries.
  query_overflows_.has_transient_relation = true;
  if (!table.add(key, one_overflow, EvictionPolicy::kEvictFirst))
    table.main_table().add_to_remainder(one_overflow);
  return true;
}

// Empties the buffer, except for the latest of the overflows that the Diagnoser has not examined yet.
[[gnu::hot]] void OverflowLog::drop_drained_entries() {
  const size_t kept_count = std::min<uint64_t>({entry_count_, unexamined_count_, kMaxKeptForDiagnoser});
  memmove(entries_.data(), latest_entries(kept_count).begin(), kept_count * sizeof(Overflow));
  entry_count_ = kept_count;
  drained_count_ = kept_count;
}

}  // namespace fastpaths
