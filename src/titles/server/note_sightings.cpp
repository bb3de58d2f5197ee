// Keeps the titles of processes that publish none, since after a crash the kernel no longer has them.
#include "extension/core/task.h"
#include "pg/containers.h"
#include "titles/processes.h"

namespace fastpaths {
namespace {

void cache_titles(CollectorCycle& cycle) {
  cycle.non_client_processes_changed = false;
  auto& cached_titles = board.shared().cached_titles;
  auto* children = allocate<int32_t>(max_children(board));
  const size_t count = platform::list_children(postmaster_pid(), children, max_children(board));
  size_t used = 0;
  const auto wait_of = [&](uint32_t proc_number) { return cycle.waits[proc_number]; };
  for_each_process(board, children, count, wait_of, [&](const Process& process) {
    if (process.from_ring || used == cached_titles.size()) return;
    CachedTitle cached_title{process.pid, process.proc_number, {}};
    cached_title.title.assign(process.line.view());
    cached_titles[used++].store(cached_title);
  });
  for (; used < cached_titles.size() && cached_titles[used].get().pid != 0; ++used)
    cached_titles[used].store({});
  pfree(children);
}

}  // namespace

using namespace std::chrono_literals;
const Task kCacheTitlesTask{"note sightings", 1s, 50ms, cache_titles,
                            [](const CollectorCycle& cycle) { return cycle.non_client_processes_changed; }};

}  // namespace fastpaths
