// The three periodic tasks that the collector, our background worker, runs for the lock statistics. They
// gather the backends' spikes, measure the shared lock table, and wipe query texts that the settings forbid.
#include "extension/core/task.h"
#include "history/server/stored_text.h"
#include "pg/shared_lock_table.h"

namespace fastpaths {
namespace {

using namespace std::chrono_literals;

// A spike is a statement that took unusually many locks. This moves the spikes from each backend's queue to
// the ring that pg_fast_lock_spikes reads.
void drain_spikes(CollectorCycle& /*cycle*/) {
  Ring<Spike>::Writer ring(board.recent_events().spikes.ring());
  for (uint32_t proc_number = 0; proc_number < board.sizes().backend_entries; ++proc_number)
    board.spike_queue(proc_number).consume_all([&](const Spike& spike) { ring.push(spike); });
}

// Publishes how many entries of the shared lock table are in use, and updates the peak.
void measure_lock_table(CollectorCycle& cycle) {
  LockTableState& lock_table = board.global_state().lock_table;
  if (lock_table.has_unfinished_measurement.get() != 0) return;

  // The flag is set in advance, and cleared on success. An error in count_used_lock_entries() ends the
  // collector and leaves the flag set, so that the restarted collector does not fail again.
  lock_table.has_unfinished_measurement.set(1);
  const uint64_t used = count_used_lock_entries();
  lock_table.has_unfinished_measurement.set(0);

  lock_table.used.set(used);
  lock_table.measured_at.set(cycle.now);
  lock_table.update_peak(used, cycle.now, board.global_state().stats_reset.get());
}

// ---- Wiping the texts in the tables of queries and of errors ----

// The table of queries is on the board (our shared memory segment), and has a text cell for each entry. A
// pass over the table is spread over several calls of wipe_query_texts().
constexpr uint32_t kCellsToWipePerCall = 2048;
uint32_t next_cell_to_wipe;

// A cell's fingerprint is one word that says which text the cell holds. It is zero if there is no text.
void wipe_query_text(QueryTextCell& cell, TextsToWipe unwanted_texts) {
  if (cell.fingerprint.get() == 0) return;
  if (!is_to_be_wiped(unwanted_texts, cell.text.get().has_constants != 0)) return;

  // The fingerprint is cleared first. If a backend stores a text meanwhile, its fingerprint survives, and the
  // next pass finds that text.
  cell.fingerprint.set(0);
  const bool was_wiped = cell.text.try_store({});
  if (was_wiped) return;

  // A backend is writing to the cell. Make sure that there is another pass, and that it checks this cell.
  constexpr uint64_t kAnyNonzeroFingerprint = 1;
  cell.fingerprint.set(kAnyNonzeroFingerprint);
  board.global_state().queries_have_constants.set(1);
}

// Wipes the texts that pg_fastpaths.track_query_text and pg_fastpaths.keep_constants no longer allow. One
// pass is not enough, because each backend goes on storing such texts until it has reloaded its settings.
void wipe_query_texts(CollectorCycle& /*cycle*/) {
  const TextsToWipe unwanted_texts = texts_to_wipe();
  if (unwanted_texts == TextsToWipe::kNone) return;

  // A pass that wipes only the texts with constants (SQL literals) is needed only if a backend has stored
  // such a text since the previous pass started.
  const bool starts_pass = next_cell_to_wipe == 0;
  if (starts_pass && unwanted_texts == TextsToWipe::kOnlyWithConstants) {
    AtomicValue<uint32_t>& queries_have_constants = board.global_state().queries_have_constants;
    if (queries_have_constants.get() == 0) return;
    queries_have_constants.set(0);
  }

  const uint32_t cell_count = board.text_cell_count();
  const uint32_t end = std::min(next_cell_to_wipe + kCellsToWipePerCall, cell_count);
  for (uint32_t i = next_cell_to_wipe; i < end; ++i) wipe_query_text(board.query_text(i), unwanted_texts);
  next_cell_to_wipe = end % cell_count;
}

}  // namespace

// The two durations are the task's period and its CPU budget.
extern const Task kDrainSpikesTask{"drain spikes", 100ms, 10ms, drain_spikes};
extern const Task kMeasureLockTableTask{"measure the lock table", 100ms, 5ms, measure_lock_table};
extern const Task kWipeQueryTextsTask{"wipe query texts", 100ms, 10ms, wipe_query_texts};

}  // namespace fastpaths
