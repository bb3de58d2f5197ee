// While pg_fastpaths.track_query_text is off, wipes the texts that the table of queries has kept.
#include "server/collector/duty.h"
#include "server/preload/settings.h"

namespace fastpaths {
namespace {

constexpr uint32_t kCellsAtOnce = 2048;

uint32_t next;

// Round and round, since a backend keeps texts until it has taken in the setting.
void wipe_query_texts(Round& /*round*/) {
  if (settings.track_query_text) return;
  for (uint32_t left = std::min(kCellsAtOnce, board.sizes().queries); left > 0; --left) {
    QueryTextCell& cell = board.query_text(next = (next + 1) % board.sizes().queries);
    if (cell.stamp.get() == 0) continue;
    // In this order, a text that is kept meanwhile has its stamp, and is found next time.
    cell.stamp.set(0);
    if (!cell.text.try_store({})) cell.stamp.set(1);
  }
}

}  // namespace

using namespace std::chrono_literals;
const Duty kWipeQueryTexts{"wipe query texts", 100ms, 10ms, wipe_query_texts};

}  // namespace fastpaths
