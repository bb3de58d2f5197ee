// Notes how full the shared lock table is.
#include "extension/core/task.h"
#include "pg/shared_lock_table.h"

namespace fastpaths {
namespace {

void measure_lock_table(CollectorCycle& cycle) {
  LockTableState& facts = board.shared().lock_table;
  if (facts.cannot_be_read.get() != 0) return;
  // If this raises an error, the next collector leaves it alone.
  facts.cannot_be_read.set(1);
  const uint64_t used = lock_table_used();
  facts.cannot_be_read.set(0);
  facts.used.set(used);
  facts.used_at.set(cycle.now);
  facts.note_use(used, cycle.now, board.shared().stats_reset.get());
}

}  // namespace

using namespace std::chrono_literals;
const Task kMeasureLockTableTask{"gauge the lock table", 100ms, 5ms, measure_lock_table};

}  // namespace fastpaths
