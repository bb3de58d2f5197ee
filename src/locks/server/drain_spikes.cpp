// Moves the spikes from each backend's queue to the ring that readers see.
#include "extension/core/task.h"

namespace fastpaths {
namespace {

void drain_spikes(CollectorCycle& /*round*/) {
  Ring<Spike>::Writer kept(board.recent_events().spikes.ring());
  // The queue's two indexes come first, a cache line apart.
  const auto fetch = [](uint32_t proc_number) { prefetch(board.spike_queue(proc_number), 2 * kCacheLine); };
  for_each_fetched(board.sizes().backend_entries, fetch, [&](uint32_t proc_number) {
    board.spike_queue(proc_number).consume_all([&](const Spike& spike) { kept.push(spike); });
  });
}

}  // namespace

using namespace std::chrono_literals;
const Task kDrainSpikesTask{"drain spikes", 100ms, 10ms, drain_spikes};

}  // namespace fastpaths
