// See overflow_log.h.
#include "locks/overflow_log.h"

#include "board/statistics.h"

namespace fastpaths {

void OverflowLog::note_scans(const OwnEntry& own, Span<uint32_t> indexes) {
  const RelationTable relations = own.board().relations(own.board().epoch());
  for (const uint32_t index : indexes)
    relations.main().find_or_insert({own.identity().datid, index, kScanned}, EvictionPolicy::kEvictFirst);
}

void OverflowLog::drain(const OwnEntry& own) {
  const Board& board = own.board();
  const auto [epoch, since_reset] = join_current_epoch(board, own.entry());
  if (attributed_.epoch != epoch) attributed_ = {epoch, {}, false};

  const RelationTable table = board.relations(epoch, own.proc_number());
  const uint32_t datid = own.identity().datid;
  assert(datid != 0);
  const bool may_be_transient = watches_for_transients();
  uint64_t unattributed = 0;
  const Overflow* const end = entries_.data() + count_;
  for (const Overflow* entry = end - std::min<uint64_t>(count_ - drained_, since_reset); entry != end;
       ++entry) {
    const RelationKey key{datid, entry->relid, kOverflowed};
    if (may_be_transient && is_transient_(entry->relid)) {
      attributed_.any_transient = true;
      if (!table.add(key, {1}, EvictionPolicy::kEvictFirst)) table.main().add_to_remainder({1});
    } else if (!table.add(key, {1}, EvictionPolicy::kNeverEvict)) {
      ++unattributed;
      continue;
    }
    ++attributed_.overflows[entry->phase];
  }
  count_ = drained_ = std::min<uint64_t>({count_, unexamined_, kKeptUnexamined});
  memmove(entries_.data(), end - count_, count_ * sizeof(Overflow));
  if (unattributed == 0) return;
  board.shared().unattributed.start(epoch, 0);
  board.shared().unattributed.add(epoch, unattributed);
}

}  // namespace fastpaths
