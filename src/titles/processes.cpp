// See processes.h.
#include "titles/processes.h"

#include "platform/platform.h"

namespace fastpaths {

bool describe_from_ring(const Board& board, Process& process) {
  process.newest = {};
  process.from_ring = false;
  process.transaction_start = 0;
  if (!process.attached) return false;

  const Slot& slot = board.slot(process.slot);
  const Ring<Title> ring = board.titles(process.slot);
  process.transaction_start = slot.transaction_start.get();
  if (ring.head() < process.owner.first_title) {
    process.newest.query_id = slot.query_id.get();
    return false;
  }
  process.from_ring = true;
  // If the slot changed hands meanwhile, the title is another role's.
  if (!ring.read_newest(process.newest) || slot.owner.get().first_title != process.owner.first_title)
    process.newest = {};

  Wait& wait = process.wait;
  if (wait.ends_with_title() && wait.title_seq != process.newest.seq) wait = {};
  compose_title(board, process);
  return true;
}

void compose_title(const Board& board, Process& process) {
  const Wait& wait = process.wait;
  std::string_view activity = process.newest.activity.view();
  if (activity.empty()) {
    process.newest.since = 0;
  } else if (!board.lock_tap_works() && wait.kind == kLockWait && starts_with(activity, kIdle)) {
    // Without the tap, nothing announces a statement that blocks on its first table.
    activity = kActive;
    process.newest.since = 0;
  }
  start_title(process.line, board.header().cluster_name.view(), process.owner);
  process.activity_begin = process.line.append_word(activity);
  if (!activity.empty()) process.line.append_word(wait.suffix.view());
}

void describe_from_title(const Board& board, std::string_view title, Process& process) {
  const std::string_view cluster_name = board.header().cluster_name.view();
  title = title.substr(0, TitleLine::kCapacity);
  if (process.attached) {
    start_title(process.line, cluster_name, process.owner);
    const std::string_view fixed = process.line.view();
    // 15 leaves the database out of a WAL sender's title.
    process.activity_begin = starts_with(title, fixed) ? std::min(fixed.size() + 1, title.size())
                                                       : parse_title(title, cluster_name).activity_begin;
  } else {
    const TitleParts parts = parse_title(title, cluster_name);
    process.owner.backend_type.assign(parts.backend_type);
    process.activity_begin = parts.activity_begin;
  }
  // The server puts a blank before a suffix even where there is no activity.
  process.activity_begin = std::min(title.find_first_not_of(' ', process.activity_begin), title.size());
  process.line.clear();
  process.line.append(title);
}

bool describe_live(const Board& board, Process& process) {
  if (describe_from_ring(board, process)) return true;
  std::array<char, TitleLine::kCapacity> buffer;
  const std::string_view title = platform::process_title(process.pid, buffer.data(), buffer.size());
  describe_from_title(board, title, process);
  return !title.empty();
}

bool mirrored_holdup(const Board& board, uint32_t slot, const Wait& wait, Holdup& holdup) {
  return wait.kind != kNoWait && board.slot(slot).holdup.load(holdup) && holdup.pid == wait.pid &&
         holdup.wait_since == wait.since && holdup.awaited.kind == wait.kind;
}

bool has_begun_nothing_since(const Board& board, uint32_t slot, const Owner& owner, Timestamp time) {
  const Ring<Title> ring = board.titles(slot);
  Title title{};
  uint64_t seq = ring.head();
  for (uint32_t left = board.sizes().history_size;
       left > 0 && seq >= owner.first_title && ring.read(seq--, title); --left) {
    if (title.activity.empty()) return false;
    if (title.since < time) return true;
    if (!starts_with(title.activity.view(), kIdle)) return false;
  }
  return false;
}

}  // namespace fastpaths
