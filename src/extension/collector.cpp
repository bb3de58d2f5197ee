// See collector.h.
#include "extension/collector.h"

#include "extension/clock_watch.h"
#include "extension/schedule.h"
#include "extension/core/task.h"
#include "extension/core/workers.h"
#include "pg/containers.h"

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

void read_clock(ClockWatch& clock, Round& round) {
  const int64_t steady_before = steady_now();
  round.now = GetCurrentTimestamp();
  const int64_t step = clock.step(steady_before, round.now, steady_now());
  if (step == 0) return;
  ++round.clock_steps;
  ereport(LOG,
          errmsg("pg_fastpaths saw the system clock jump %s by %.0f seconds", step > 0 ? "forward" : "back",
                 std::abs(static_cast<double>(step)) / kMicrosPerSecond),
          errdetail("Earlier rows of the activity history keep the times that the clock showed then."));
}

void resign(int /*code*/, Datum /*unused*/) { board.shared().collector_pid.set(0); }

}  // namespace

void collect() {
  before_shmem_exit(resign, 0);
  Round round{0, allocate<Wait>(board.sizes().slots), false, 0};
  ClockWatch clock;
  std::array<Schedule, kDuties.size()> schedules;
  for (size_t i = 0; i < kDuties.size(); ++i) schedules[i] = {kDuties[i]->period, kDuties[i]->budget};

  const auto elapsed = [start = steady_now()] { return Duration(steady_now() - start); };
  Duration next{};
  do {
    const Duration time = elapsed();
    read_clock(clock, round);
    next = Duration::max();
    for (size_t i = 0; i < kDuties.size(); ++i) {
      run_if_due(*kDuties[i], schedules[i], time, round);
      next = std::min(next, schedules[i].due());
    }
  } while (rest(next - elapsed()));

  read_clock(clock, round);
  for (const Duty* duty : kDuties)
    if (duty->at_exit != nullptr) duty->at_exit(round);
}

}  // namespace fastpaths
