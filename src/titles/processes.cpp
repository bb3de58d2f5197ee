// Works out the title of a process, as ps shows it. A client backend publishes its titles on the board (our
// shared memory segment), and the titles of other processes come from the operating system. The process keeps
// running, and can even exit, while it is being read.
#include "titles/processes.h"

#include "platform/platform.h"

namespace fastpaths {

bool describe_from_board(const Board& board, Process& process) {
  process.publishes_titles = false;
  process.newest_title = {};
  process.transaction_start = 0;
  if (!process.is_attached) return false;

  const BackendEntry& entry = board.backend_entry(process.proc_number);
  const Ring<Title> titles = board.titles(process.proc_number);
  process.transaction_start = entry.transaction_start.get();
  // The ring outlives its processes. Titles numbered below first_title_seq are those of earlier processes.
  process.publishes_titles = titles.head() >= process.identity.first_title_seq;
  if (!process.publishes_titles) {
    process.newest_title.query_id = entry.query_id.get();
    return false;
  }

  // If another process has taken the entry in the meantime, the title may belong to another role.
  const bool has_own_title = titles.read_newest(process.newest_title) &&
                             entry.identity.get().first_title_seq == process.identity.first_title_seq;
  if (!has_own_title) process.newest_title = {};

  // The wait was read earlier than the title, and may belong to a statement that has ended.
  const bool is_wait_over =
      process.wait.ends_with_title() && process.wait.title_seq != process.newest_title.seq;
  if (is_wait_over) process.wait = {};

  compose_title(board, process);
  return true;
}

void compose_title(const Board& board, Process& process) {
  std::string_view activity = process.newest_title.activity.view();
  if (activity.empty()) {
    // The title is not known, for example because pg_fastpaths.track_titles has been turned off.
    process.newest_title.since = 0;
  } else if (!board.lock_tap_works() && process.wait.kind == kLockWait && starts_with(activity, kIdle)) {
    // We normally notice a new statement through the lock tap, our callback that observes lock requests.
    // Without the tap, a statement that blocks on its first table still has the previous idle title.
    activity = kActive;
    process.newest_title.since = 0;
  }
  build_title_prefix(process.line, board.header().cluster_name.view(), process.identity);
  process.activity_offset = process.line.append_word(activity);
  if (!activity.empty()) process.line.append_word(process.wait.title_suffix.view());
}

void describe_from_os_title(const Board& board, std::string_view title, Process& process) {
  const std::string_view cluster_name = board.header().cluster_name.view();
  title = title.substr(0, TitleLine::kCapacity);
  const TitleParts parts = parse_title(title, cluster_name);
  size_t activity_start = parts.activity_offset;

  if (process.is_attached) {
    // The identity says exactly how the title begins, even for a background worker. A WAL sender on
    // PostgreSQL 15 is an exception, because its title lacks the database. The offset from parse_title() is
    // then used.
    build_title_prefix(process.line, cluster_name, process.identity);
    const std::string_view fixed_part = process.line.view();
    if (starts_with(title, fixed_part)) activity_start = fixed_part.size() + 1;  // after one space
  } else {
    process.identity.backend_type.assign(parts.backend_type);
  }

  // If the activity is empty, the server still puts a second space before a suffix such as "waiting".
  process.activity_offset = std::min(title.find_first_not_of(' ', activity_start), title.size());
  process.line.clear();
  process.line.append(title);
}

bool describe_live_process(const Board& board, Process& process) {
  if (describe_from_board(board, process)) return true;
  std::array<char, TitleLine::kCapacity> buffer;
  const std::string_view title = platform::process_title(process.pid, buffer.data(), buffer.size());
  describe_from_os_title(board, title, process);
  return !title.empty();
}

bool mark_child_as_visited(int32_t* children, size_t child_count, int32_t pid) {
  const auto has_lower_pid = [](int32_t listed, int32_t wanted) { return std::abs(listed) < wanted; };
  int32_t* const end = children + child_count;
  int32_t* const child = std::lower_bound(children, end, pid, has_lower_pid);
  if (child == end || *child != pid) return false;
  *child = -pid;
  return true;
}

bool load_blocker_report(const Board& board, uint32_t proc_number, const Wait& wait, BlockerReport& report) {
  if (wait.kind == kNoWait || !board.backend_entry(proc_number).blocker_report.load(report)) return false;
  return report.pid == wait.pid && report.wait_since == wait.since && report.target.kind == wait.kind;
}

bool has_started_no_statement_since(const Board& board, uint32_t proc_number, const BackendIdentity& identity,
                                    Timestamp time) {
  // This walks back from the newest title until it reaches a title from before `time`. Every title on the way
  // must be an idle title. Nothing can be proved if a title is missing, or is the empty title that is
  // published when pg_fastpaths.track_titles is turned off.
  const Ring<Title> titles = board.titles(proc_number);
  const uint64_t newest_seq = titles.head();
  for (uint32_t i = 0; i < board.sizes().titles_per_backend; ++i) {
    const uint64_t seq = newest_seq - i;
    Title title{};
    const bool is_of_this_process = seq >= identity.first_title_seq;
    if (!is_of_this_process || !titles.read(seq, title) || title.activity.empty()) return false;
    if (title.since < time) return true;
    if (!starts_with(title.activity.view(), kIdle)) return false;
  }
  return false;
}

}  // namespace fastpaths
