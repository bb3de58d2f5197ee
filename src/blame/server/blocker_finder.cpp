// This file has the main loop of the blocker finder, our background worker that finds which process blocks
// which. It also has the task with which the collector, our sampling worker, asks for a scan. The two workers
// communicate through the board (our shared memory segment).
#include "blame/server/blocker_finder.h"

#include "blame/server/scan_blame.h"
#include "blame/server/scan_snapshot.h"
#include "extension/core/task.h"
#include "extension/core/workers.h"

namespace fastpaths {
namespace {

// A scan of a long queue is expensive, so after each scan the finder rests for this many times the CPU time
// of that scan. It still scans in every second, because otherwise the blame of that second would be unknown.
constexpr int64_t kRestPerCpuTime = 45;
constexpr int64_t kMaxRestMicros = kMicrosPerSecond * 7 / 10;

// A ScanPublisher is too large for the stack.
class ScanPublisher {
 public:
  void scan_and_publish() {
    BlockerScan scan;
    processes_.begin_scan(scan);
    scan.find_names_and_pin_holders();
    scan.publish();

    ScanResultHeader header{};
    header.scanned_at = scan.scanned_at();
    blame_.clear(series_format<BlameGroup>());
    add_blame_of_scan(scan, processes_, blame_);
    constexpr size_t kBytesForOtherGroup = 200;
    blame_.keep_largest(kBlockPayloadBytes - kBytesForOtherGroup);
    encoded_blame_.clear();
    encoded_blame_.try_append([&] { blame_.write(encoded_blame_); });
    write_queue_snapshot(scan, processes_, encoded_snapshot_, header);

    header.blame_bytes = encoded_blame_.bytes().size();
    header.text_bytes = processes_.texts().size();
    size_t size = 0;
    for (const std::string_view part :
         {encoded_blame_.bytes(), processes_.texts(), encoded_snapshot_.bytes()})
      size += part.copy(result_.data() + size, part.size());
    board.scan_result().store(header, {result_.data(), size});
  }

 private:
  ScannedProcesses processes_;
  SampleSet blame_;
  BlockEncoder encoded_blame_;
  SnapshotEncoder encoded_snapshot_;
  std::array<char, kMaxScanResultBytes> result_;
};

void on_blocker_finder_exit(int /*code*/, Datum /*unused*/) {
  // Withdraw the question to the backends about their buffer pins, and the statements of the last scan.
  board.global_state().pin_question.store({});
  board.scan_result().store({}, {});
  board.global_state().blocker_finder_pid.set(0);
}

// ---- Asking for a scan, in the collector ----

// One more scan is needed after the last wait, to publish that nobody blocks anybody. A new collector does
// not know whether that scan has been made.
bool needs_final_scan = true;

void request_scan_if_needed(CollectorCycle& cycle) {
  const bool is_any_blocked = std::any_of(cycle.waits, cycle.waits + board.sizes().backend_entries,
                                          [](const Wait& wait) { return wait.kind != kNoWait; });
  if (!is_any_blocked && !needs_final_scan) return;
  needs_final_scan = is_any_blocked;

  GlobalState& global = board.global_state();
  global.scan_requests.increment();
  const uint32_t proc_number = global.blocker_finder_proc_number.get();
  if (global.blocker_finder_pid.get() != 0 && proc_number < proc_count())
    SetLatch(&ProcGlobal->allProcs[proc_number].procLatch);
}

}  // namespace

extern const Task kRequestScanTask{"ask the blocker finder for a scan",
                                   /*period=*/std::chrono::milliseconds(100),
                                   /*budget=*/std::chrono::milliseconds(10), request_scan_if_needed};

void blocker_finder_main(void (*once_a_second)()) {
  GlobalState& global = board.global_state();
  before_shmem_exit(on_blocker_finder_exit, /*arg=*/0);
  global.blocker_finder_proc_number.set(proc_number_of(MyProc));
  global.blocker_finder_pid.set(MyProcPid);
  auto* publisher = new (allocate<ScanPublisher>(1)) ScanPublisher;
  MemoryContextSwitchTo(
      AllocSetContextCreate(CurrentMemoryContext, "pg_fastpaths scan", ALLOCSET_DEFAULT_SIZES));

  uint64_t answered_requests = 0;
  int64_t rest_until = 0;
  int64_t next_second = 0;
  while (true) {
    if (monotonic_now() >= next_second) {
      once_a_second();
      next_second = monotonic_now() + kMicrosPerSecond;
    }
    // While the finder rests, it lets the collector's signals pass, so that its next scan again follows a
    // sample.
    const bool has_open_request = global.scan_requests.get() != answered_requests;
    const std::chrono::microseconds until_next_second(next_second - monotonic_now());
    if (!worker_sleep(has_open_request ? std::chrono::milliseconds(200) : until_next_second)) return;
    const uint64_t requests = global.scan_requests.get();
    if (requests == answered_requests || monotonic_now() < rest_until) continue;

    answered_requests = requests;
    const auto cpu_time_before = platform::own_cpu_time();
    publisher->scan_and_publish();
    MemoryContextReset(CurrentMemoryContext);
    const int64_t cpu_micros = (platform::own_cpu_time() - cpu_time_before).count();
    rest_until = monotonic_now() + std::min(cpu_micros * kRestPerCpuTime, kMaxRestMicros);
  }
}

}  // namespace fastpaths
