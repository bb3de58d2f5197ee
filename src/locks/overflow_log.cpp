// Moves a backend's overflows from its private buffer to the board's table of relations.
#include "locks/overflow_log.h"

#include "board/statistics.h"

namespace fastpaths {

void OverflowLog::drain(const OwnEntry& own) {
  const Board& board = own.board();
  // The overflows from before the last reset of the statistics are discarded.
  const auto [epoch, overflows_since_reset] = join_current_epoch(board, own.entry());
  if (query_overflows_.epoch != epoch) {
    query_overflows_ = {};
    query_overflows_.epoch = epoch;
  }
  const size_t count = std::min<uint64_t>(entry_count_ - drained_count_, overflows_since_reset);

  const RelationTable table = board.relations(epoch, own.proc_number());
  const uint32_t datid = own.identity().datid;
  assert(datid != 0);
  // An overflow that does not fit into the table of relations is left out of the table of queries too. One
  // count of unattributed overflows then holds for both tables.
  uint64_t unattributed = 0;
  for (const Overflow& overflow : latest_entries(count)) {
    if (add_to_relation_table(table, datid, overflow.relid)) {
      ++query_overflows_.by_phase[overflow.phase];
    } else {
      ++unattributed;
    }
  }
  drop_drained_entries();

  if (unattributed != 0) {
    board.global_state().unattributed_overflows.start_epoch(epoch, 0);
    board.global_state().unattributed_overflows.add(epoch, unattributed);
  }
}

// Counts one overflow. Returns false if the table has no room for it.
bool OverflowLog::add_to_relation_table(const RelationTable& table, uint32_t datid, uint32_t relid) {
  const RelationKey key{datid, relid, kOverflowedRelation};
  const RelationTable::Values one_overflow{1};
  const bool is_transient = is_transient_ != nullptr && is_transient_(relid);
  if (!is_transient) return table.add(key, one_overflow, EvictionPolicy::kNeverEvict);

  // A transient relation that finds no cell is counted in the remainder, as it would be after its eviction.
  query_overflows_.has_transient_relation = true;
  if (!table.add(key, one_overflow, EvictionPolicy::kEvictFirst))
    table.main_table().add_to_remainder(one_overflow);
  return true;
}

// Empties the buffer, except for the latest of the overflows that the Diagnoser has not examined yet.
void OverflowLog::drop_drained_entries() {
  const size_t kept_count = std::min<uint64_t>({entry_count_, unexamined_count_, kMaxKeptForDiagnoser});
  memmove(entries_.data(), latest_entries(kept_count).begin(), kept_count * sizeof(Overflow));
  entry_count_ = kept_count;
  drained_count_ = kept_count;
}

}  // namespace fastpaths
