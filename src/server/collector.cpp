// See collector.h. It has no database connection, and so no part in barriers that it could hold up.
#include "server/collector.h"

#include "core/processes.h"
#include "core/procfs.h"
#include "server/rows.h"
#include "server/waits.h"

namespace fastpaths {
namespace {

constexpr long kTickMs = 100;
constexpr int64_t kBlockersInterval = kMicrosPerSecond;
constexpr int64_t kBlockersBudget = 20'000;  // microseconds of each tick

void drain_spikes() {
  Ring<Spike>::Writer kept(board.shared().spikes.ring());
  for (uint32_t slot = 0; slot < board.sizes().slots; ++slot)
    board.slot(slot).spikes.consume_all([&](const Spike& spike) { kept.push(spike); });
}

// Returns whether a process other than a client has come or gone.
bool mirror_waits() {
  bool helpers_changed = false;
  for (uint32_t slot = 0; slot < board.sizes().slots; ++slot) {
    const Wait wait = read_wait(slot);
    const Wait mirrored = board.slot(slot).wait.get();
    if (memcmp(&wait, &mirrored, sizeof wait) != 0) board.slot(slot).wait.store(wait);
    helpers_changed |= wait.pid != mirrored.pid && slot >= board.header().max_connections;
  }
  return helpers_changed;
}

// After a crash the kernel no longer has their titles.
void note_sightings() {
  auto& sightings = board.shared().sightings;
  auto* children = allocate<int32_t>(max_children(board));
  const size_t count = list_children(PostmasterPid, children, max_children(board));
  size_t used = 0;
  const auto mirrored_wait = [](uint32_t slot) { return board.slot(slot).wait.get(); };
  for_each_process(board, children, count, mirrored_wait, [&](const Process& process) {
    if (process.from_ring || used == sightings.size()) return;
    Sighting sighting{process.pid, process.slot, {}};
    sighting.title.assign(process.line.view());
    sightings[used++].store(sighting);
  });
  for (; used < sightings.size() && sightings[used].get().pid != 0; ++used) sightings[used].store({});
  pfree(children);
}

void mirror_blockers_of(Slot& slot, const Wait& wait, Timestamp now) {
  ArrayType* pids = blocking_pids(wait.pid);
  Blockers blockers{wait.pid, 0, wait.on_lock_since, now, {}};
  blockers.count = ArrayGetNItems(ARR_NDIM(pids), ARR_DIMS(pids));
  std::copy_n(reinterpret_cast<const int32_t*>(ARR_DATA_PTR(pids)),
              std::min<size_t>(blockers.count, kMaxBlockers), blockers.pids.begin());
  slot.blockers.store(blockers);
  MemoryContextReset(CurrentMemoryContext);
}

// Goes round the slots, and picks up in the next tick where the budget ran out.
void mirror_blockers(Timestamp now) {
  static uint32_t next;
  for (uint32_t left = board.sizes().slots; left > 0; --left, next = (next + 1) % board.sizes().slots) {
    Slot& slot = board.slot(next);
    const Wait wait = slot.wait.get();
    if (wait.on_lock == 0 || wait.on_lock_since == 0 || now - wait.on_lock_since < kBlockersInterval)
      continue;
    if (std::abs(now - slot.blockers.get().found_at) < kBlockersInterval) continue;
    if (GetCurrentTimestamp() - now > kBlockersBudget) return;
    mirror_blockers_of(slot, wait, now);
  }
}

void resign(int /*code*/, Datum /*unused*/) { board.shared().collector_pid.set(0); }

[[noreturn]] void collect() {
  pqsignal(SIGTERM, SignalHandlerForShutdownRequest);
  pqsignal(SIGHUP, SignalHandlerForConfigReload);
  BackgroundWorkerUnblockSignals();
  MemoryContextSwitchTo(
      AllocSetContextCreate(TopMemoryContext, "pg_fastpaths collector", ALLOCSET_DEFAULT_SIZES));
  attach();
  before_shmem_exit(resign, 0);

  for (uint64_t tick = 0; ShutdownRequestPending == 0; ++tick) {
    if (std::exchange(ConfigReloadPending, 0) != 0) ProcessConfigFile(PGC_SIGHUP);
    const Timestamp now = GetCurrentTimestamp();
    drain_spikes();
    const bool new_second = tick % (1000 / kTickMs) == 0;
    if (mirror_waits() || new_second) note_sightings();
    board.shared().in_recovery.set(RecoveryInProgress() ? 1 : 0);
    board.shared().heartbeat.set(now);
    board.shared().collector_pid.set(MyProcPid);
    mirror_blockers(now);
    if (new_second) check_board_file();
    WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, kTickMs, PG_WAIT_EXTENSION);
    ResetLatch(MyLatch);
  }
  proc_exit(1);  // with 0 the postmaster would never start it again
}

}  // namespace

void register_collector() {
  BackgroundWorker worker{};
  worker.bgw_flags = BGWORKER_SHMEM_ACCESS;
  worker.bgw_start_time = BgWorkerStart_PostmasterStart;
  worker.bgw_restart_time = 1;
  strlcpy(worker.bgw_name, "pg_fastpaths collector", sizeof worker.bgw_name);
  strlcpy(worker.bgw_library_name, "pg_fastpaths", sizeof worker.bgw_library_name);
  strlcpy(worker.bgw_function_name, "pg_fastpaths_collector", sizeof worker.bgw_function_name);
  RegisterBackgroundWorker(&worker);
}

}  // namespace fastpaths

extern "C" PGDLLEXPORT void pg_fastpaths_collector(Datum /*unused*/) { fastpaths::collect(); }
