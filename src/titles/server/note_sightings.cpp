// Keeps the titles of processes that publish none, since after a crash the kernel no longer has them.
#include "titles/processes.h"
#include "extension/core/task.h"
#include "pg/containers.h"

namespace fastpaths {
namespace {

void note_sightings(Round& round) {
  round.helpers_changed = false;
  auto& sightings = board.shared().sightings;
  auto* children = allocate<int32_t>(max_children(board));
  const size_t count = platform::list_children(postmaster_pid(), children, max_children(board));
  size_t used = 0;
  const auto wait_of = [&](uint32_t slot) { return round.waits[slot]; };
  for_each_process(board, children, count, wait_of, [&](const Process& process) {
    if (process.from_ring || used == sightings.size()) return;
    Sighting sighting{process.pid, process.slot, {}};
    sighting.title.assign(process.line.view());
    sightings[used++].store(sighting);
  });
  for (; used < sightings.size() && sightings[used].get().pid != 0; ++used) sightings[used].store({});
  pfree(children);
}

}  // namespace

using namespace std::chrono_literals;
const Duty kNoteSightings{"note sightings", 1s, 50ms, note_sightings,
                          [](const Round& round) { return round.helpers_changed; }};

}  // namespace fastpaths
