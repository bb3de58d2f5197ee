// Notes how full the shared lock table is.
#include "extension/core/task.h"
#include "pg/shared_lock_table.h"

namespace fastpaths {
namespace {

void gauge_lock_table(Round& round) {
  LockTableFacts& facts = board.shared().lock_table;
  if (facts.cannot_be_read.get() != 0) return;
  // If this raises an error, the next collector leaves it alone.
  facts.cannot_be_read.set(1);
  const uint64_t used = lock_table_used();
  facts.cannot_be_read.set(0);
  facts.used.set(used);
  facts.used_at.set(round.now);
  facts.note_use(used, round.now, board.shared().stats_reset.get());
}

}  // namespace

using namespace std::chrono_literals;
const Duty kGaugeLockTable{"gauge the lock table", 100ms, 5ms, gauge_lock_table};

}  // namespace fastpaths
