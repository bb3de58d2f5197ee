// Copies each process's statement to the board, if it has changed.
#include "extension/core/task.h"
#include "pg/activity.h"
#include "pg/containers.h"
#include "extension/core/settings.h"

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
std::optional<int> copy_query(uint32_t slot, int32_t pid) {
  const size_t room = board.sizes().query_bytes;
  const auto statement = records->read(slot, pid, buffer, room);
  if (!statement) return std::nullopt;
  std::string_view text = statement->text;
  if (text.size() == room) {
    const Owner owner = board.slot(slot).owner.get();
    if (owner.pid != pid || !PG_VALID_BE_ENCODING(static_cast<int>(owner.encoding))) return std::nullopt;
    const auto length = static_cast<int>(room);
    text = text.substr(0, pg_encoding_mbcliplen(static_cast<int>(owner.encoding), buffer, length, length));
  }
  board.current_query(slot).store({pid}, text);
  return statement->change_count;
}

void mirror_queries(Round& round) {
  if (!records) {
    records.emplace();
    mirrored = allocate<Mirrored>(board.sizes().slots);
    buffer = allocate<char>(board.sizes().query_bytes + 1);
  }
  for (uint32_t slot = 0; slot < board.sizes().slots; ++slot) {
    const int32_t pid = settings.track_query_text ? round.waits[slot].pid : 0;
    std::optional<int> count = pid != 0 ? records->change_count(slot, pid) : std::nullopt;
    if (mirrored[slot].is_known && mirrored[slot].pid == pid && mirrored[slot].change_count == count)
      continue;
    if (count) count = copy_query(slot, pid);
    if (!count) board.current_query(slot).store({}, {});
    mirrored[slot] = {true, pid, count};
  }
  board.shared().queries_mirrored_at.set(round.now);
}

}  // namespace

using namespace std::chrono_literals;
const Duty kMirrorQueries{"mirror queries", 100ms, 10ms, mirror_queries};

}  // namespace fastpaths
