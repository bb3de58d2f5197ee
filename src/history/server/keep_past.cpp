// Samples all processes for the past, and frees the crashed board's copy of it once that is not needed.
#include "extension/core/task.h"
#include "history/server/sampler.h"
#include "pg/containers.h"

namespace fastpaths {
namespace {

HistorySampler* sampler;
bool has_freed_crashed_past;

void sample_history(CollectorCycle& cycle) {
  if (sampler == nullptr) sampler = new (allocate<HistorySampler>(1)) HistorySampler(cycle.now);
  sampler->sample(cycle.waits, cycle.now, cycle.clock_steps);

  // A board that a client has used is itself kept after a crash, so the crashed board's past is then not
  // needed.
  if (has_freed_crashed_past || board.shared().accepted_connections.get() == 0) return;
  free_crashed_history();
  has_freed_crashed_past = true;
}

void finish_history(CollectorCycle& cycle) {
  if (sampler != nullptr && board.shared().is_stopping.get() != 0)
    sampler->finish(cycle.now, cycle.clock_steps);
}

}  // namespace

using namespace std::chrono_literals;
const Task kSampleHistoryTask{"keep the past", 100ms, 20ms, sample_history, nullptr, finish_history};

}  // namespace fastpaths
