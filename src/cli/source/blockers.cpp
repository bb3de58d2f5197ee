// See holdups.h.
#include "cli/source/blockers.h"

#include <unordered_set>

#include "blocking/wait_description.h"
#include "cli/text/encoding.h"

namespace fastpaths {
namespace {

std::string words_for(const Board& board, const Holdup& holdup) {
  const RelationName found = name_for(board.shared().relation_names, holdup);
  return std::string(
      describe_holdup(holdup, found, to_utf8(std::string(found.name.view()), found.charset.view())).view());
}

}  // namespace

void add_holdup(Row& row, const Board& board, const Process& process, bool mirror_is_fresh) {
  if (!mirror_is_fresh) return;
  row.blocks = 0;
  if (process.slot != kNoSlot)
    if (const Followers followers = board.slot(process.slot).followers.get(); followers.pid == process.pid)
      row.blocks = followers.count;

  row.wait_kind = process.wait.kind <= kRecoveryWait ? static_cast<WaitKind>(process.wait.kind) : kNoWait;
  if (!row.is_held_up()) {
    row.holders.emplace();
    return;
  }
  row.held_up_since = std::max<Timestamp>(process.wait.since, 0);
  Holdup holdup;
  if (!mirrored_holdup(board, process.slot, process.wait, holdup)) {
    row.lacks_a_finder = board.shared().finder_has_no_slot.get() != 0;
    return;
  }
  const int32_t* const pids = holdup.pids.data();
  row.waits_for = words_for(board, holdup);
  row.holders.emplace(pids, pids + holdup.listed_holders());
  row.candidates.assign(pids + holdup.listed_holders(), pids + holdup.listed());
  row.unlisted_holders = holdup.holders - holdup.listed_holders();
  row.unlisted_candidates = holdup.candidates - row.candidates.size();
  row.behind_prepared = board.shared().followers_of_prepared.get();
  if (holdup.found_at > 0 && holdup.found_at < row.now - kStaleAfter)
    row.blockers_lag = row.now - holdup.found_at;
}

void check_followers(std::vector<Row>& rows) {
  std::unordered_set<int32_t> named;
  bool all_are_named = true;
  bool some_are_unknown = false;
  for (const Row& row : rows) {
    if (row.holders) named.insert(row.holders->begin(), row.holders->end());
    all_are_named &= row.unlisted_holders == 0;
    // A young wait has not been looked at yet, and is not counted.
    some_are_unknown |= row.is_held_up() && !row.holders && row.held_up_since != 0 &&
                        (row.lacks_a_finder || row.held_up_since < row.now - kStaleAfter);
  }
  for (Row& row : rows) {
    if (row.blocks && all_are_named && named.count(row.pid) == 0) row.blocks = 0;
    if (some_are_unknown) row.blocks.reset();
  }
}

}  // namespace fastpaths
