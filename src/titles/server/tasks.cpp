// Copies each process's statement to the board, if it has changed.
#include "extension/core/settings.h"
#include "extension/core/task.h"
#include "pg/activity.h"
#include "pg/containers.h"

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
const Task kCopyQueriesTask{"mirror queries", 100ms, 10ms, copy_queries};

}  // namespace fastpaths
