// The collector is our background worker that samples all processes, and writes what it finds to the board
// (our shared memory segment). This file has its main loop and the list of its tasks. Each feature defines
// its own tasks in its server/ folder.
#include "extension/collector.h"

#include "extension/board_lifecycle.h"
#include "extension/collector_timing.h"
#include "extension/core/task.h"
#include "extension/core/workers.h"
#include "history/server/history_feed.h"
#include "pg/containers.h"

namespace fastpaths {

extern const Task kDrainSpikesTask;
extern const Task kCopyWaitsTask;
extern const Task kCopyQueriesTask;
extern const Task kWipeQueryTextsTask;
extern const Task kCacheTitlesTask;
extern const Task kSampleHistoryTask;
extern const Task kMeasureLockTableTask;
extern const Task kRequestScanTask;
extern const Task kWipeLockingStatementsTask;
extern const Task kXidTimestampTask;
extern const Task kCopyTransactionsTask;

extern const HistoryFeed kHorizonFeed;
extern const HistoryFeed kMultiXactFeed;
extern const HistoryFeed kMemoryFeed;
extern const HistoryFeed kPlanFeed;
extern const HistoryFeed kEventFeed;

namespace {

using namespace std::chrono_literals;
using Duration = Schedule::Duration;

// The heartbeat shows that the collector is running. If it is not recent, readers ignore what the other tasks
// have copied to the board.
void write_heartbeat(CollectorCycle& cycle) {
  board.global_state().in_recovery.set(RecoveryInProgress() ? 1 : 0);
  board.global_state().counts_errors.set(are_errors_logged() ? 1 : 0);
  board.global_state().heartbeat.set(cycle.now);
  board.global_state().collector_pid.set(MyProcPid);
}

const Task kHeartbeatTask{"write the heartbeat", /*period=*/100ms, /*budget=*/10ms, write_heartbeat};
const Task kFreeCrashedHistoryTask{"free the crashed board's history", /*period=*/100ms, /*budget=*/20ms,
                                   [](CollectorCycle& /*cycle*/) { free_crashed_history_once_safe(); }};
const Task kCheckBoardNameTask{"check the name of the board", /*period=*/1s, /*budget=*/10ms,
                               [](CollectorCycle& /*cycle*/) { warn_if_board_was_removed(); }};

// Tasks that are due at the same time run in this order. The history takes the result of the blocker finder's
// previous scan before the next scan is requested.
constexpr std::array kTasks{
    &kDrainSpikesTask,        &kCopyWaitsTask,        &kCopyQueriesTask,    &kCacheTitlesTask,
    &kSampleHistoryTask,      &kRequestScanTask,      &kWipeQueryTextsTask, &kWipeLockingStatementsTask,
    &kFreeCrashedHistoryTask, &kMeasureLockTableTask, &kHeartbeatTask,      &kXidTimestampTask,
    &kCheckBoardNameTask,     &kCopyTransactionsTask,
};

constexpr std::array kFeeds{&kHorizonFeed, &kMultiXactFeed, &kMemoryFeed, &kPlanFeed, &kEventFeed};

// Each cycle starts at a random time within its tenth of a second. Otherwise work that runs on a timer would
// be sampled always or never. The margin leaves time to wake up before the next tenth begins.
Duration random_delay() {
  constexpr Duration kMaxDelay = 97ms;
  return Duration(pg_prng_uint64_range(&pg_global_prng_state, /*rmin=*/0, kMaxDelay.count()));
}

// `elapsed` is the time from the collector's start to the start of this cycle, which is one pass over all
// tasks.
void run_if_due(const Task& task, Schedule& schedule, Duration elapsed, CollectorCycle& cycle) {
  const bool is_due =
      elapsed >= schedule.next_due() || (task.is_needed_now != nullptr && task.is_needed_now(cycle));
  if (!is_due) return;
  const Duration cpu_time_before = platform::own_cpu_time();
  task.run(cycle);
  const Duration cpu_time = platform::own_cpu_time() - cpu_time_before;
  schedule.record_run(elapsed, cpu_time);
  if (cpu_time > task.budget)
    ereport(DEBUG1, errmsg("pg_fastpaths collector took %lld us to %s, and will do that less often",
                           static_cast<long long>(cpu_time.count()), task.name));
}

// Sets cycle.now. If the system clock has jumped since the previous call, this counts and logs the jump.
void read_system_clock(ClockStepDetector& step_detector, CollectorCycle& cycle) {
  const int64_t monotonic_before = monotonic_now();
  cycle.now = GetCurrentTimestamp();
  const int64_t step = step_detector.detect_step(monotonic_before, cycle.now, monotonic_now());
  if (step == 0) return;
  ++cycle.clock_steps;
  ereport(LOG,
          errmsg("pg_fastpaths saw the system clock jump %s by %.0f seconds", step > 0 ? "forward" : "back",
                 std::abs(static_cast<double>(step)) / kMicrosPerSecond),
          errdetail("Earlier rows of the activity history keep the times that the clock showed then."));
}

void clear_collector_pid(int /*code*/, Datum /*unused*/) { board.global_state().collector_pid.set(0); }

}  // namespace

void collector_main() {
  before_shmem_exit(clear_collector_pid, /*arg=*/0);
  set_history_feeds({kFeeds.data(), kFeeds.data() + kFeeds.size()});
  CollectorCycle cycle{};
  cycle.waits = allocate<Wait>(board.sizes().backend_entries);
  ClockStepDetector step_detector;
  std::array<Schedule, kTasks.size()> schedules;
  for (size_t i = 0; i < kTasks.size(); ++i) schedules[i] = Schedule(kTasks[i]->period, kTasks[i]->budget);

  const int64_t started_at = monotonic_now();
  const auto time_since_start = [started_at] { return Duration(monotonic_now() - started_at); };
  bool keep_running = true;
  while (keep_running) {
    const Duration cycle_start = time_since_start();
    read_system_clock(step_detector, cycle);
    Duration next_due = Duration::max();
    for (size_t i = 0; i < kTasks.size(); ++i) {
      run_if_due(*kTasks[i], schedules[i], cycle_start, cycle);
      next_due = std::min(next_due, schedules[i].next_due());
    }
    const Duration next_cycle = next_due + random_delay();
    const Duration until_whole_second(kMicrosPerSecond - GetCurrentTimestamp() % kMicrosPerSecond);
    if (time_since_start() + until_whole_second < next_cycle) {
      keep_running = worker_sleep(until_whole_second);
      read_system_clock(step_detector, cycle);
      for (const Task* task : kTasks) {
        if (task->at_whole_second != nullptr) task->at_whole_second(cycle);
      }
    }
    if (keep_running) keep_running = worker_sleep(next_cycle - time_since_start());
  }

  read_system_clock(step_detector, cycle);
  for (const Task* task : kTasks) {
    if (task->at_exit != nullptr) task->at_exit(cycle);
  }
}

}  // namespace fastpaths
