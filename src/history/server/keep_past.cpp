// Samples all processes for the past, and frees the crashed board's copy of it once that is not needed.
#include "extension/core/task.h"
#include "history/server/sampler.h"
#include "pg/containers.h"

namespace fastpaths {
namespace {

PastSampler* sampler;
bool has_freed_crashed_past;

void keep_past(Round& round) {
  if (sampler == nullptr) sampler = new (allocate<PastSampler>(1)) PastSampler(round.now);
  sampler->sample(round.waits, round.now, round.clock_steps);

  // A board that a client has used is itself kept after a crash, so the crashed board's past is then not
  // needed.
  if (has_freed_crashed_past || board.shared().was_used.get() == 0) return;
  free_crashed_past();
  has_freed_crashed_past = true;
}

void finish_past(Round& round) {
  if (sampler != nullptr && board.shared().is_stopping.get() != 0)
    sampler->finish(round.now, round.clock_steps);
}

}  // namespace

using namespace std::chrono_literals;
const Duty kKeepPast{"keep the past", 100ms, 20ms, keep_past, nullptr, finish_past};

}  // namespace fastpaths
