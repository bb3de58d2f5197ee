// See holdups.h.
#include "cli/source/blockers.h"

#include <unordered_set>

#include "blocking/wait_description.h"
#include "cli/text/encoding.h"

namespace fastpaths {
namespace {

std::string words_for(const Board& board, const BlockerReport& blocker_report) {
  const RelationName found = relation_name_for(board.shared().relation_names, blocker_report);
  return std::string(describe_blocked_wait(blocker_report, found,
                                           to_utf8(std::string(found.name.view()), found.charset.view()))
                         .view());
}

}  // namespace

void add_blockers(Row& row, const Board& board, const Process& process, bool collector_is_fresh) {
  if (!collector_is_fresh) return;
  row.blocks = 0;
  if (process.proc_number != kNoProcNumber)
    if (const BlockedCount blocked_count = board.backend_entry(process.proc_number).blocked_count.get();
        blocked_count.pid == process.pid)
      row.blocks = blocked_count.count;

  row.wait_kind = process.wait.kind <= kRecoveryWait ? static_cast<WaitKind>(process.wait.kind) : kNoWait;
  if (!row.is_blocked()) {
    row.holders.emplace();
    return;
  }
  row.blocked_since = std::max<Timestamp>(process.wait.since, 0);
  BlockerReport blocker_report;
  if (!load_blocker_report(board, process.proc_number, process.wait, blocker_report)) {
    row.finder_lacks_worker_slot = board.shared().finder_lacks_worker_slot.get() != 0;
    return;
  }
  const int32_t* const pids = blocker_report.pids.data();
  row.waits_for = words_for(board, blocker_report);
  row.holders.emplace(pids, pids + blocker_report.listed_holders());
  row.candidates.assign(pids + blocker_report.listed_holders(), pids + blocker_report.listed());
  row.unlisted_holders = blocker_report.holders - blocker_report.listed_holders();
  row.unlisted_candidates = blocker_report.candidates - row.candidates.size();
  row.blocked_by_prepared = board.shared().blocked_by_prepared.get();
  if (blocker_report.found_at > 0 && blocker_report.found_at < row.now - kStaleAfter)
    row.blockers_lag = row.now - blocker_report.found_at;
}

void correct_blocked_counts(std::vector<Row>& rows) {
  std::unordered_set<int32_t> named;
  bool all_are_named = true;
  bool some_are_unknown = false;
  for (const Row& row : rows) {
    if (row.holders) named.insert(row.holders->begin(), row.holders->end());
    all_are_named &= row.unlisted_holders == 0;
    // A young wait has not been looked at yet, and is not counted.
    some_are_unknown |= row.is_blocked() && !row.holders && row.blocked_since != 0 &&
                        (row.finder_lacks_worker_slot || row.blocked_since < row.now - kStaleAfter);
  }
  for (Row& row : rows) {
    if (row.blocks && all_are_named && named.count(row.pid) == 0) row.blocks = 0;
    if (some_are_unknown) row.blocks.reset();
  }
}

}  // namespace fastpaths
