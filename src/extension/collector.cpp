// See collector.h.
#include "extension/collector.h"

#include "extension/clock_watch.h"
#include "extension/core/task.h"
#include "extension/core/workers.h"
#include "extension/schedule.h"
#include "pg/containers.h"

namespace fastpaths {
namespace {

using Duration = Schedule::Duration;

// In the order in which they run when they are due together.
constexpr std::array kTasks{&kDrainSpikesTask,      &kCopyWaitsTask,     &kCopyQueriesTask,
                            &kWipeQueryTextsTask,   &kCacheTitlesTask,   &kSampleHistoryTask,
                            &kMeasureLockTableTask, &kHeartbeatTask,     &kStartBlockerFinderTask,
                            &kXidTimestampTask,     &kCheckBoardNameTask};

void run_if_due(const Task& task, Schedule& schedule, Duration time, CollectorCycle& cycle) {
  if (time < schedule.due() && (task.is_needed_now == nullptr || !task.is_needed_now(cycle))) return;
  const Duration before = platform::own_cpu_time();
  task.run(cycle);
  const Duration cost = platform::own_cpu_time() - before;
  schedule.ran(time, cost);
  if (cost > task.budget)
    ereport(DEBUG1, errmsg("pg_fastpaths collector took %lld us to %s, and will do that less often",
                           static_cast<long long>(cost.count()), task.name));
}

void read_clock(ClockWatch& clock, CollectorCycle& cycle) {
  const int64_t steady_before = monotonic_now();
  cycle.now = GetCurrentTimestamp();
  const int64_t step = clock.step(steady_before, cycle.now, monotonic_now());
  if (step == 0) return;
  ++cycle.clock_steps;
  ereport(LOG,
          errmsg("pg_fastpaths saw the system clock jump %s by %.0f seconds", step > 0 ? "forward" : "back",
                 std::abs(static_cast<double>(step)) / kMicrosPerSecond),
          errdetail("Earlier rows of the activity history keep the times that the clock showed then."));
}

void resign(int /*code*/, Datum /*unused*/) { board.shared().collector_pid.set(0); }

}  // namespace

void collect() {
  before_shmem_exit(resign, 0);
  CollectorCycle cycle{0, allocate<Wait>(board.sizes().backend_entries), false, 0};
  ClockWatch clock;
  std::array<Schedule, kTasks.size()> schedules;
  for (size_t i = 0; i < kTasks.size(); ++i) schedules[i] = {kTasks[i]->period, kTasks[i]->budget};

  const auto elapsed = [start = monotonic_now()] { return Duration(monotonic_now() - start); };
  Duration next{};
  do {
    const Duration time = elapsed();
    read_clock(clock, cycle);
    next = Duration::max();
    for (size_t i = 0; i < kTasks.size(); ++i) {
      run_if_due(*kTasks[i], schedules[i], time, cycle);
      next = std::min(next, schedules[i].due());
    }
  } while (rest(next - elapsed()));

  read_clock(clock, cycle);
  for (const Task* task : kTasks)
    if (task->at_exit != nullptr) task->at_exit(cycle);
}

}  // namespace fastpaths
