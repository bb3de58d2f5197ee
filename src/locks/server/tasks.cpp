// Wipes the texts in the table of queries that the settings no longer allow.
#include "extension/core/task.h"
#include "history/server/stored_text.h"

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
const Task kWipeQueryTextsTask{"wipe query texts", 100ms, 10ms, wipe_query_texts};

}  // namespace fastpaths
