// Samples all processes, for the past.
#include "server/collector/duty.h"
#include "server/collector/past_sampler.h"
#include "server/pg/containers.h"

namespace fastpaths {
namespace {

PastSampler* sampler;

void keep_past(Round& round) {
  if (sampler == nullptr) sampler = new (allocate<PastSampler>(1)) PastSampler(round.now);
  sampler->sample(round.waits, round.now);
}

}  // namespace

using namespace std::chrono_literals;
const Duty kKeepPast{"keep the past", 100ms, 20ms, keep_past};

}  // namespace fastpaths
