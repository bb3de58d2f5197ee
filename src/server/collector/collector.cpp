// See collector.h.
#include "server/collector/collector.h"

#include "board/processes.h"
#include "platform/platform.h"
#include "server/collector/blocker_finder.h"
#include "server/collector/workers.h"
#include "server/pg/containers.h"
#include "server/pg/waits.h"
#include "server/sql/unused_indexes.h"

namespace fastpaths {
namespace {

constexpr long kTickMs = 100;

void drain_spikes() {
  Ring<Spike>::Writer kept(board.shared().spikes.ring());
  for (uint32_t slot = 0; slot < board.sizes().slots; ++slot)
    board.slot(slot).spikes.consume_all([&](const Spike& spike) { kept.push(spike); });
}

// Returns whether a process other than a client has come or gone.
bool mirror_waits(const Wait* waits) {
  bool helpers_changed = false;
  for (uint32_t slot = 0; slot < board.sizes().slots; ++slot) {
    const Wait& wait = waits[slot];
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

void resign(int /*code*/, Datum /*unused*/) { board.shared().collector_pid.set(0); }

}  // namespace

void collect() {
  before_shmem_exit(resign, 0);
  auto* waits = allocate<Wait>(board.sizes().slots);
  uint64_t tick = 0;
  do {
    const Timestamp now = GetCurrentTimestamp();
    const bool new_second = tick++ % (1000 / kTickMs) == 0;
    drain_spikes();
    read_waits(waits);
    if (mirror_waits(waits) || new_second) note_sightings();
    board.shared().in_recovery.set(RecoveryInProgress() ? 1 : 0);
    board.shared().heartbeat.set(now);
    board.shared().collector_pid.set(MyProcPid);
    call_blocker_finder(waits, now);
    if (!new_second) continue;
    mark_time();
    check_board_file();
  } while (rest(kTickMs));
}

}  // namespace fastpaths
