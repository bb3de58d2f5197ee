// These tasks of the collector (our sampling background worker) copy the state of each process to the board
// (our shared memory segment). They copy its wait, its query string and, unless the process writes its titles
// to the board itself, its process title. The pg_fastps program needs these copies, because it cannot read
// the server's own shared memory, and because the processes are gone after a crash.
#include "extension/core/settings.h"
#include "extension/core/task.h"
#include "pg/backend_status.h"
#include "pg/containers.h"
#include "pg/waits.h"
#include "titles/processes.h"

namespace fastpaths {
namespace {

// ---- Waits ----

// The waits that are on the board, indexed by proc number. This array is much faster to read than the board,
// where each wait is on a memory page of its own.
Wait* copied_waits;

// An earlier collector may have left waits on the board.
void load_copied_waits() {
  copied_waits = allocate<Wait>(board.sizes().backend_entries);
  for (uint32_t proc_number = 0; proc_number < board.sizes().backend_entries; ++proc_number)
    copied_waits[proc_number] = board.backend_entry(proc_number).wait.get();
}

// This also fills in cycle.waits, which the later tasks of the cycle use.
void copy_waits(CollectorCycle& cycle) {
  if (copied_waits == nullptr) load_copied_waits();
  read_waits(board, cycle.waits);
  for (uint32_t proc_number = 0; proc_number < board.sizes().backend_entries; ++proc_number) {
    set_wait_start_if_unknown(cycle.waits[proc_number], cycle.now);
    Wait wait = cycle.waits[proc_number];
    // title_seq is the number of the process's newest title. Readers need it only for a wait that ends with
    // the statement. Clearing it for other waits avoids rewriting the copy for every statement of a busy
    // backend.
    if (!wait.ends_with_title()) wait.title_seq = 0;

    Wait& copied = copied_waits[proc_number];
    if (memcmp(&wait, &copied, sizeof wait) == 0) continue;

    // The PGPROCs for client connections come first in the server's array.
    const bool is_for_clients = proc_number < board.header().max_connections;
    if (!is_for_clients && wait.pid != copied.pid) cycle.non_client_processes_changed = true;
    board.backend_entry(proc_number).wait.store(wait);
    copied = wait;
  }
  board.global_state().waits_copied_at.set(cycle.now);
}

// ---- Query strings ----

// Says which query string this collector has last copied to the board for one PGPROC.
struct CopiedQuery {
  bool is_valid;  // false until the first copy, since an earlier collector may have left any text there
  int32_t pid;
  std::optional<int> change_count;  // PgBackendStatus.st_changecount; empty if no text was copied
};

// These are set up when the task first runs.
std::optional<BackendStatusReader> backend_status_reader;
CopiedQuery* copied_queries;  // indexed by proc number
char* query_buffer;

// Copies the process's pg_stat_activity.query to the board. Returns the change count that belongs to the
// copied text, or nothing if the text could not be read.
std::optional<int> copy_query(uint32_t proc_number, int32_t pid) {
  const size_t max_bytes = board.sizes().query_bytes;
  const auto statement = backend_status_reader->read(proc_number, pid, query_buffer, max_bytes);
  if (!statement) return std::nullopt;

  std::string_view text = statement->text;
  if (text.size() == max_bytes) {
    // The text may have been cut in the middle of a multibyte character.
    const BackendIdentity identity = board.backend_entry(proc_number).identity.get();
    const auto encoding = static_cast<int>(identity.encoding);
    if (identity.pid != pid || !PG_VALID_BE_ENCODING(encoding)) return std::nullopt;
    const auto length = static_cast<int>(max_bytes);
    text = text.substr(0, pg_encoding_mbcliplen(encoding, query_buffer, length, length));
  }
  board.current_query(proc_number).store(CurrentQueryHeader{pid, statement->start}, text);
  return statement->change_count;
}

// With a `pid` of zero, this clears the copy on the board.
void copy_query_if_changed(uint32_t proc_number, int32_t pid) {
  std::optional<int> change_count;
  if (pid != 0) change_count = backend_status_reader->change_count(proc_number, pid);

  CopiedQuery& copied = copied_queries[proc_number];
  if (copied.is_valid && copied.pid == pid && copied.change_count == change_count) return;

  if (change_count.has_value()) change_count = copy_query(proc_number, pid);
  if (!change_count.has_value()) board.current_query(proc_number).store(CurrentQueryHeader{}, {});
  copied.is_valid = true;
  copied.pid = pid;
  copied.change_count = change_count;
}

void erase_long_query(uint32_t proc_number) {
  if (const std::optional<TextSeqlock<CurrentQueryHeader>> cell = board.long_query(proc_number))
    cell->erase_text();
}

void copy_queries(CollectorCycle& cycle) {
  if (!backend_status_reader) {
    backend_status_reader.emplace();
    copied_queries = allocate<CopiedQuery>(board.sizes().backend_entries);
    query_buffer = allocate<char>(board.sizes().query_bytes + 1);
  }
  for (uint32_t proc_number = 0; proc_number < board.sizes().backend_entries; ++proc_number) {
    const int32_t pid = settings.track_query_text ? cycle.waits[proc_number].pid : 0;
    copy_query_if_changed(proc_number, pid);
    if (!settings.track_query_text) erase_long_query(proc_number);
  }
  board.global_state().queries_copied_at.set(cycle.now);
}

// ---- Titles ----

void cache_titles(CollectorCycle& cycle) {
  cycle.non_client_processes_changed = false;
  auto& cache = board.global_state().cached_titles;
  size_t cached_count = 0;
  const auto wait_of = [&](uint32_t proc_number) { return cycle.waits[proc_number]; };
  const auto cache_title = [&](const Process& process) {
    if (process.publishes_titles || cached_count == cache.size()) return;
    CachedTitle cached{};
    cached.pid = process.pid;
    cached.proc_number = process.proc_number;
    cached.title.assign(process.line.view());
    cache[cached_count].store(cached);
    ++cached_count;
  };

  auto* children = allocate<int32_t>(max_children(board));
  const size_t child_count = platform::list_children(postmaster_pid(), children, max_children(board));
  for_each_process(board, children, child_count, wait_of, cache_title);
  pfree(children);

  // The previous list may have been longer, so its remaining entries are cleared.
  for (size_t i = cached_count; i < cache.size() && cache[i].get().pid != 0; ++i) cache[i].store({});
}

// When the activity history is sampled, the backend type of an auxiliary process comes from its cached title.
// So when such a process starts or exits, the cache must be updated at once.
bool must_cache_titles_now(const CollectorCycle& cycle) { return cycle.non_client_processes_changed; }

}  // namespace

using namespace std::chrono_literals;

extern const Task kCopyWaitsTask{"copy the waits to the board", /*period=*/100ms, /*budget=*/10ms,
                                 copy_waits};
extern const Task kCopyQueriesTask{"copy the queries to the board", /*period=*/100ms, /*budget=*/10ms,
                                   copy_queries};
extern const Task kCacheTitlesTask{"cache the process titles", /*period=*/1s, /*budget=*/50ms, cache_titles,
                                   must_cache_titles_now};

}  // namespace fastpaths
