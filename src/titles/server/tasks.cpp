// Copies each process's statement to the board, if it has changed.
#include "extension/core/settings.h"
#include "extension/core/task.h"
#include "pg/activity.h"
#include "pg/containers.h"
#include "pg/waits.h"
#include "titles/processes.h"

namespace fastpaths {
namespace {

// What is on the board for a slot. A predecessor may have left anything there.
struct Mirrored {
  bool is_known;
  int32_t pid;
  std::optional<int> change_count;
};

std::optional<ActivityRecords> records;
Mirrored* mirrored;
char* buffer;

// Returns the change count of what it has copied.
std::optional<int> copy_query(uint32_t proc_number, int32_t pid) {
  const size_t room = board.sizes().query_bytes;
  const auto statement = records->read(proc_number, pid, buffer, room);
  if (!statement) return std::nullopt;
  std::string_view text = statement->text;
  if (text.size() == room) {
    const BackendIdentity owner = board.backend_entry(proc_number).owner.get();
    if (owner.pid != pid || !PG_VALID_BE_ENCODING(static_cast<int>(owner.encoding))) return std::nullopt;
    const auto length = static_cast<int>(room);
    text = text.substr(0, pg_encoding_mbcliplen(static_cast<int>(owner.encoding), buffer, length, length));
  }
  board.current_query(proc_number).store({pid}, text);
  return statement->change_count;
}

void copy_queries(CollectorCycle& cycle) {
  if (!records) {
    records.emplace();
    mirrored = allocate<Mirrored>(board.sizes().backend_entries);
    buffer = allocate<char>(board.sizes().query_bytes + 1);
  }
  for (uint32_t proc_number = 0; proc_number < board.sizes().backend_entries; ++proc_number) {
    const int32_t pid = settings.track_query_text ? cycle.waits[proc_number].pid : 0;
    std::optional<int> count = pid != 0 ? records->change_count(proc_number, pid) : std::nullopt;
    if (mirrored[proc_number].is_known && mirrored[proc_number].pid == pid &&
        mirrored[proc_number].change_count == count)
      continue;
    if (count) count = copy_query(proc_number, pid);
    if (!count) board.current_query(proc_number).store({}, {});
    mirrored[proc_number] = {true, pid, count};
  }
  board.shared().queries_copied_at.set(cycle.now);
}

}  // namespace

using namespace std::chrono_literals;
extern const Task kCopyQueriesTask{"mirror queries", 100ms, 10ms, copy_queries};

// Copies what each process waits for to its slot, for pg_fastps.

namespace {

void copy_waits(CollectorCycle& cycle) {
  read_waits(board, cycle.waits);
  for (uint32_t proc_number = 0; proc_number < board.sizes().backend_entries; ++proc_number) {
    set_wait_start_if_unknown(cycle.waits[proc_number], cycle.now);
    Wait wait = cycle.waits[proc_number];
    if (!wait.ends_with_title()) wait.title_seq = 0;  // or each new title would rewrite the mirror
    const Wait mirrored = board.backend_entry(proc_number).wait.get();
    if (memcmp(&wait, &mirrored, sizeof wait) != 0) board.backend_entry(proc_number).wait.store(wait);
    cycle.non_client_processes_changed |=
        wait.pid != mirrored.pid && proc_number >= board.header().max_connections;
  }
}

}  // namespace

using namespace std::chrono_literals;
extern const Task kCopyWaitsTask{"mirror waits", 100ms, 10ms, copy_waits};

// Keeps the titles of processes that publish none, since after a crash the kernel no longer has them.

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
extern const Task kCacheTitlesTask{"note sightings", 1s, 50ms, cache_titles, [](const CollectorCycle& cycle) {
                                     return cycle.non_client_processes_changed;
                                   }};

}  // namespace fastpaths
