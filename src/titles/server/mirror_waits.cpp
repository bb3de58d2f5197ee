// Copies what each process waits for to its slot, for pg_fastps.
#include "extension/core/task.h"
#include "pg/waits.h"

namespace fastpaths {
namespace {

void copy_waits(CollectorCycle& cycle) {
  read_waits(board, cycle.waits);
  const auto fetch = [](uint32_t proc_number) { prefetch(board.backend_entry(proc_number).wait); };
  for_each_fetched(board.sizes().backend_entries, fetch, [&](uint32_t proc_number) {
    set_wait_start_if_unknown(cycle.waits[proc_number], cycle.now);
    Wait wait = cycle.waits[proc_number];
    if (!wait.ends_with_title()) wait.title_seq = 0;  // or each new title would rewrite the mirror
    const Wait mirrored = board.backend_entry(proc_number).wait.get();
    if (memcmp(&wait, &mirrored, sizeof wait) != 0) board.backend_entry(proc_number).wait.store(wait);
    cycle.non_client_processes_changed |=
        wait.pid != mirrored.pid && proc_number >= board.header().max_connections;
  });
}

}  // namespace

using namespace std::chrono_literals;
const Task kCopyWaitsTask{"mirror waits", 100ms, 10ms, copy_waits};

}  // namespace fastpaths
