// See collector.h.
#include "server/collector/collector.h"

#include "model/schedule.h"
#include "server/collector/duty.h"
#include "server/collector/workers.h"
#include "server/pg/containers.h"

namespace fastpaths {
namespace {

using Duration = Schedule::Duration;

// In the order in which they run when they are due together.
constexpr std::array kDuties{&kDrainSpikes,       &kMirrorWaits, &kMirrorQueries,  &kWipeQueryTexts,
                             &kNoteSightings,     &kKeepPast,    &kGaugeLockTable, &kBeat,
                             &kCallBlockerFinder, &kMarkTime,    &kCheckBoardName};

void run_if_due(const Duty& duty, Schedule& schedule, Duration time, Round& round) {
  if (time < schedule.due() && (duty.cannot_wait == nullptr || !duty.cannot_wait(round))) return;
  const Duration before = platform::own_cpu_time();
  duty.run(round);
  const Duration cost = platform::own_cpu_time() - before;
  schedule.ran(time, cost);
  if (cost > duty.budget)
    ereport(DEBUG1, errmsg("pg_fastpaths collector took %lld us to %s, and will do that less often",
                           static_cast<long long>(cost.count()), duty.name));
}

void resign(int /*code*/, Datum /*unused*/) { board.shared().collector_pid.set(0); }

}  // namespace

void collect() {
  before_shmem_exit(resign, 0);
  Round round{0, allocate<Wait>(board.sizes().slots), false};
  std::array<Schedule, kDuties.size()> schedules;
  for (size_t i = 0; i < kDuties.size(); ++i) schedules[i] = {kDuties[i]->period, kDuties[i]->budget};

  const auto elapsed = [start = steady_now()] { return Duration(steady_now() - start); };
  Duration next{};
  do {
    const Duration time = elapsed();
    round.now = GetCurrentTimestamp();
    next = Duration::max();
    for (size_t i = 0; i < kDuties.size(); ++i) {
      run_if_due(*kDuties[i], schedules[i], time, round);
      next = std::min(next, schedules[i].due());
    }
  } while (rest(next - elapsed()));
}

}  // namespace fastpaths
