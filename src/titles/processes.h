// Lists the processes of a server with their titles, for both pg_fast_titles() and the pg_fastps program.
//
// A title is a process title, as ps shows it. A client backend publishes its titles in a ring on the board
// (our shared memory segment), whether or not update_process_title is on. For every other process, we read
// the title from the operating system.
//
// The board has a "backend entry" for each PGPROC. A process has "attached" once it has published its
// identity in that entry. Auxiliary processes never attach.
#pragma once

#include "board/board.h"
#include "titles/title_text.h"

namespace fastpaths {

// The proc number of a process that has no PGPROC, such as the logger.
constexpr uint32_t kNoProcNumber = UINT32_MAX;

// What is known about one process. Zero or an empty text means "not known".
struct Process {
  // The caller fills in these members before it calls a describe_...() function.
  int32_t pid = 0;
  uint32_t proc_number = kNoProcNumber;
  bool is_attached = false;    // the process has attached to its backend entry
  BackendIdentity identity{};  // if not attached, only the backend type is set, from the title
  Wait wait{};

  // The describe_...() functions fill in these members.
  bool publishes_titles = false;  // the title comes from the board rather than from the operating system
  Title newest_title{};           // if not publishes_titles, at most the query id is set
  Timestamp transaction_start = 0;
  TitleLine line;              // the text of the whole title
  size_t activity_offset = 0;  // the offset of the title's changing part within that text

  std::string_view activity() const { return line.view().substr(activity_offset); }

  // The whole title. It is empty if the process's current title is not known, for example because
  // pg_fastpaths.track_titles has been turned off.
  std::string_view title() const {
    return publishes_titles && activity().empty() ? std::string_view{} : line.view();
  }
};

// ---- Describing one process ----

// Fills in what the process has published on the board. Returns false if it has never published a title.
bool describe_from_board(const Board& board, Process& process);

// Fills in the title of a process that publishes none. `title` comes from the operating system.
void describe_from_os_title(const Board& board, std::string_view title, Process& process);

// Calls describe_from_board(), and then describe_from_os_title() if the process publishes no titles. Returns
// false if the process has exited.
bool describe_live_process(const Board& board, Process& process);

// Builds the text of the title from the process's identity, its newest published title and its wait.
void compose_title(const Board& board, Process& process);

// ---- Listing all processes ----

// How much room to allocate for the pids of the postmaster's children. Besides the processes with a PGPROC,
// there are the logger and any number of clients whose connections are about to be refused. There is no exact
// limit, so this is only a generous margin.
inline size_t max_children(const Board& board) { return size_t{4} * board.sizes().backend_entries + 4096; }

// Marks `pid` as visited in a sorted list of pids, by negating it. The list stays sorted by absolute value.
// Returns false if the pid is not in the list, or has been visited already.
bool mark_child_as_visited(int32_t* children, size_t child_count, int32_t pid);

// Calls visit(Process&) once for each child of the postmaster. `children` is the result of
// platform::list_children(), and this function overwrites it. read_wait(proc_number) must return the Wait of
// that PGPROC.
template <class ReadWait, class Visit>
void for_each_process(const Board& board, int32_t* children, size_t child_count, ReadWait read_wait,
                      Visit visit) {
  Process process;
  const auto describe_and_visit = [&](int32_t pid, uint32_t proc_number, const Wait& wait) {
    process.pid = pid;
    process.proc_number = proc_number;
    process.is_attached = process.identity.pid == pid;
    process.wait = wait.pid == pid ? wait : Wait{};
    if (describe_live_process(board, process)) visit(process);
  };

  // First come the attached processes. They are visited even if they are not in `children`, because the
  // kernel's list can miss a child while other children start or exit.
  for (uint32_t proc_number = 0; proc_number < board.sizes().backend_entries; ++proc_number) {
    board.backend_entry(proc_number).identity.load(process.identity);
    if (process.identity.pid <= 0) continue;
    mark_child_as_visited(children, child_count, process.identity.pid);
    describe_and_visit(process.identity.pid, proc_number, read_wait(proc_number));
  }

  // Next come the processes that have a PGPROC but have not attached, such as the checkpointer.
  for (uint32_t proc_number = 0; proc_number < board.sizes().backend_entries; ++proc_number) {
    const Wait wait = read_wait(proc_number);
    if (wait.pid <= 0 || !mark_child_as_visited(children, child_count, wait.pid)) continue;
    process.identity = {};
    describe_and_visit(wait.pid, proc_number, wait);
  }

  // The remaining children have no PGPROC that we know of.
  for (size_t i = 0; i < child_count; ++i) {
    // A negative pid has been visited already.
    if (children[i] <= 0) continue;
    process.identity = {};
    describe_and_visit(children[i], kNoProcNumber, Wait{});
  }
}

// ---- Reading other parts of a backend entry ----

// Loads the report on which processes block this wait, however old the report is. Returns false if our
// blocker finder worker has made no such report.
bool load_blocker_report(const Board& board, uint32_t proc_number, const Wait& wait, BlockerReport& report);

// Whether the titles on the board prove that the process has not started a statement at or after `time`.
bool has_started_no_statement_since(const Board& board, uint32_t proc_number, const BackendIdentity& identity,
                                    Timestamp time);

// Calls visit(number, title, duration) for each title that the board still has for this process, oldest
// first. The process's first title has the number 1. The duration is in microseconds, and is kUnknown if the
// title is still current or its end is not known. `buffer` must have room for BoardSizes::titles_per_backend
// titles.
template <class Visit>
void for_each_title(const Board& board, uint32_t proc_number, const BackendIdentity& identity, Title* buffer,
                    Visit visit) {
  size_t count = 0;
  const auto copy_title = [&](const Title& title) { buffer[count++] = title; };
  board.titles(proc_number).for_each(identity.first_title_seq, copy_title);

  // If another process has taken the entry in the meantime, some of the titles may belong to another role.
  const BackendIdentity identity_now = board.backend_entry(proc_number).identity.get();
  if (identity_now.pid != identity.pid || identity_now.first_title_seq != identity.first_title_seq) return;

  for (size_t i = 0; i < count; ++i) {
    const Title& title = buffer[i];
    // An empty title only marks the moment at which pg_fastpaths.track_titles was turned off.
    if (title.activity.empty()) continue;
    // A title ends when the next one starts, but the next one may have been overwritten during the copy.
    const bool has_next = i + 1 < count && buffer[i + 1].seq == title.seq + 1;
    const bool has_duration = has_next && title.since > 0 && buffer[i + 1].since >= title.since;
    const int64_t duration = has_duration ? buffer[i + 1].since - title.since : kUnknown;
    visit(title.seq - identity.first_title_seq + 1, title, duration);
  }
}

}  // namespace fastpaths
