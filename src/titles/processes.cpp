// See processes.h.
#include "titles/processes.h"

#include "platform/platform.h"

namespace fastpaths {

bool describe_from_ring(const Board& board, Process& process) {
  process.newest = {};
  process.from_ring = false;
  process.transaction_start = 0;
  if (!process.attached) return false;

  const BackendEntry& backend_entry = board.backend_entry(process.proc_number);
  const Ring<Title> ring = board.titles(process.proc_number);
  process.transaction_start = backend_entry.transaction_start.get();
  if (ring.head() < process.owner.first_title) {
    process.newest.query_id = backend_entry.query_id.get();
    return false;
  }
  process.from_ring = true;
  // If the slot changed hands meanwhile, the title is another role's.
  if (!ring.read_newest(process.newest) || backend_entry.owner.get().first_title != process.owner.first_title)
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

bool load_blocker_report(const Board& board, uint32_t proc_number, const Wait& wait,
                         BlockerReport& blocker_report) {
  return wait.kind != kNoWait && board.backend_entry(proc_number).blocker_report.load(blocker_report) &&
         blocker_report.pid == wait.pid && blocker_report.wait_since == wait.since &&
         blocker_report.awaited.kind == wait.kind;
}

bool has_begun_nothing_since(const Board& board, uint32_t proc_number, const BackendIdentity& owner,
                             Timestamp time) {
  const Ring<Title> ring = board.titles(proc_number);
  Title title{};
  uint64_t seq = ring.head();
  for (uint32_t left = board.sizes().titles_per_backend;
       left > 0 && seq >= owner.first_title && ring.read(seq--, title); --left) {
    if (title.activity.empty()) return false;
    if (title.since < time) return true;
    if (!starts_with(title.activity.view(), kIdle)) return false;
  }
  return false;
}

}  // namespace fastpaths
