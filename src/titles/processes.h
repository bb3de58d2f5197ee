// The list of a server's processes, as both pg_fast_titles() and pg_fastps show it.
#pragma once

#include "board/board.h"
#include "titles/title_text.h"

namespace fastpaths {

constexpr uint32_t kNoProcNumber = UINT32_MAX;

// What is known of one process. Empty text and zero mean unknown.
struct Process {
  int32_t pid = 0;
  uint32_t proc_number = kNoProcNumber;
  bool attached = false;   // `owner` is its own record; otherwise only its backend_type is filled in
  bool from_ring = false;  // the title is one that it published; otherwise the kernel's
  BackendIdentity owner{};
  Wait wait{};
  Title newest{};
  Timestamp transaction_start = 0;
  TitleLine line;
  size_t activity_begin = 0;

  std::string_view activity() const { return line.view().substr(activity_begin); }

  // Empty while the process does not track its titles, when `line` has only the fixed part.
  std::string_view title() const {
    return from_ring && activity().empty() ? std::string_view{} : line.view();
  }
};

// Fills in a process that has a slot, from what it published. False if it has published no title.
bool describe_from_ring(const Board& board, Process& process);

// The last step of that: makes `line` from `newest` and `wait`.
void compose_title(const Board& board, Process& process);

// Fills in the rest from the kernel's title.
void describe_from_title(const Board& board, std::string_view title, Process& process);

// From the ring or from the kernel, as needed. False if the process is gone.
bool describe_live(const Board& board, Process& process);

// Besides the processes with a PGPROC there are the logger, and clients that are about to be turned away.
inline size_t max_children(const Board& board) { return size_t{4} * board.sizes().backend_entries + 4096; }

// Visits every child of the postmaster once. `children` is the sorted result of list_children, and is
// spoiled. read_wait(slot) returns the Wait of that PGPROC.
template <class ReadWait, class Visit>
void for_each_process(const Board& board, int32_t* children, size_t child_count, ReadWait read_wait,
                      Visit visit) {
  // A child that has been visited is negated, which keeps the list sorted by magnitude.
  const auto claim = [&](int32_t pid) {
    int32_t* end = children + child_count;
    int32_t* child =
        std::lower_bound(children, end, pid, [](int32_t a, int32_t b) { return std::abs(a) < b; });
    const bool found = child != end && *child == pid;
    if (found) *child = -pid;
    return found;
  };
  Process process;
  const auto emit = [&](int32_t pid, uint32_t proc_number, const Wait& wait) {
    process.pid = pid;
    process.proc_number = proc_number;
    process.attached = process.owner.pid == pid;
    process.wait = wait.pid == pid ? wait : Wait{};
    if (describe_live(board, process)) visit(process);
  };

  // The kernel's list can miss a child while others come and go, so owners of slots do not depend on it.
  for (uint32_t proc_number = 0; proc_number < board.sizes().backend_entries; ++proc_number) {
    board.backend_entry(proc_number).owner.load(process.owner);
    if (process.owner.pid <= 0) continue;
    claim(process.owner.pid);
    emit(process.owner.pid, proc_number, read_wait(proc_number));
  }
  for (uint32_t proc_number = 0; proc_number < board.sizes().backend_entries; ++proc_number) {
    const Wait wait = read_wait(proc_number);
    if (wait.pid <= 0 || !claim(wait.pid)) continue;
    process.owner = {};
    emit(wait.pid, proc_number, wait);
  }
  for (size_t i = 0; i < child_count; ++i) {
    if (children[i] <= 0) continue;
    process.owner = {};
    emit(children[i], kNoProcNumber, Wait{});
  }
}

// What the blocker finder has found, of any age, if it is about this wait.
bool load_blocker_report(const Board& board, uint32_t proc_number, const Wait& wait,
                         BlockerReport& blocker_report);

// Whether the slot's titles prove that its owner has begun no statement since then.
bool has_begun_nothing_since(const Board& board, uint32_t proc_number, const BackendIdentity& owner,
                             Timestamp time);

// Calls visit(number, title, duration) for the titles of a slot's owner, oldest first. The number counts from
// the owner's first title. The duration, in microseconds, is kUnknown for a title whose end was not seen.
template <class Visit>
void for_each_title(const Board& board, uint32_t proc_number, const BackendIdentity& owner, Title* scratch,
                    Visit visit) {
  size_t count = 0;
  board.titles(proc_number).for_each(owner.first_title, [&](const Title& title) {
    scratch[count++] = title;
  });
  // If the slot changed hands meanwhile, some of these are another role's.
  const BackendIdentity still = board.backend_entry(proc_number).owner.get();
  if (still.pid != owner.pid || still.first_title != owner.first_title) return;
  for (size_t i = 0; i < count; ++i) {
    const Title& title = scratch[i];
    if (title.activity.empty()) continue;
    const Title* next = i + 1 < count && scratch[i + 1].seq == title.seq + 1 ? &scratch[i + 1] : nullptr;
    const bool timed = next != nullptr && title.since > 0 && next->since >= title.since;
    visit(title.seq - owner.first_title + 1, title, timed ? next->since - title.since : kUnknown);
  }
}

}  // namespace fastpaths
