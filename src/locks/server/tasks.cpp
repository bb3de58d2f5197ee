// Wipes the texts in the table of queries that the settings no longer allow.
#include "extension/core/task.h"
#include "history/server/stored_text.h"
#include "pg/shared_lock_table.h"

namespace fastpaths {
namespace {

constexpr uint32_t kCellsAtOnce = 2048;

uint32_t next_cell;

void wipe_cell(QueryTextCell& cell, TextsToWipe which) {
  if (cell.stamp.get() == 0 || !is_to_be_wiped(which, cell.text.get().has_constants != 0)) return;
  // In this order, a text that is kept meanwhile has its stamp, and is found next time.
  cell.stamp.set(0);
  if (cell.text.try_store({})) return;
  cell.stamp.set(1);
  board.shared().queries_have_constants.set(1);
}

// A backend keeps texts until it has taken in the setting, so one pass over the table is not enough. Texts
// with constants are looked for again whenever a backend says that it has kept one.
void wipe_query_texts(CollectorCycle& /*round*/) {
  const TextsToWipe which = texts_to_wipe();
  if (which == TextsToWipe::kNone) return;
  if (which == TextsToWipe::kThoseWithConstants && next_cell == 0) {
    AtomicValue<uint32_t>& have_constants = board.shared().queries_have_constants;
    if (have_constants.get() == 0) return;
    have_constants.set(0);
  }
  const uint32_t end = std::min(next_cell + kCellsAtOnce, board.sizes().queries);
  for (uint32_t cell = next_cell; cell < end; ++cell) wipe_cell(board.query_text(cell), which);
  next_cell = end % board.sizes().queries;
}

}  // namespace

using namespace std::chrono_literals;
extern const Task kWipeQueryTextsTask{"wipe query texts", 100ms, 10ms, wipe_query_texts};

// Moves the spikes from each backend's queue to the ring that readers see.

namespace {

void drain_spikes(CollectorCycle& /*round*/) {
  Ring<Spike>::Writer kept(board.recent_events().spikes.ring());
  for (uint32_t proc_number = 0; proc_number < board.sizes().backend_entries; ++proc_number) {
    board.spike_queue(proc_number).consume_all([&](const Spike& spike) { kept.push(spike); });
  }
}

}  // namespace

using namespace std::chrono_literals;
extern const Task kDrainSpikesTask{"drain spikes", 100ms, 10ms, drain_spikes};

// Notes how full the shared lock table is.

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
extern const Task kMeasureLockTableTask{"gauge the lock table", 100ms, 5ms, measure_lock_table};

}  // namespace fastpaths
