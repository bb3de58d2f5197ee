// Moves the spikes from each backend's queue to the ring that readers see.
#include "server/collector/duty.h"

namespace fastpaths {
namespace {

void drain_spikes(Round& /*round*/) {
  Ring<Spike>::Writer kept(board.shared().spikes.ring());
  for (uint32_t slot = 0; slot < board.sizes().slots; ++slot) {
    // The queue's two indexes come first, a cache line apart.
    if (slot + kAhead < board.sizes().slots) prefetch(board.slot(slot + kAhead).spikes, 2 * kCacheLine);
    board.slot(slot).spikes.consume_all([&](const Spike& spike) { kept.push(spike); });
  }
}

}  // namespace

using namespace std::chrono_literals;
const Duty kDrainSpikes{"drain spikes", 100ms, 10ms, drain_spikes};

}  // namespace fastpaths
