// Reads processes, their ps titles, statements and the activity history from a board, which is the
// extension's shared memory segment. This is the part that LiveBoard and CrashedBoard have in common.
#pragma once

#include "cli/source/block_history.h"
#include "cli/source/board_file.h"
#include "cli/source/process_row.h"
#include "titles/processes.h"

namespace fastpaths {

// One of the latest process titles of a backend.
struct TimedTitle {
  int32_t pid;
  uint64_t seq;  // 1 for the first title that this process had
  Title title;
  int64_t duration;  // how long the process had this title, in microseconds, or kUnknown
};

class BoardSource : public QueryTextReader, public BlockHistorySource {
 public:
  const ServerInfo& server() const final { return server_; }

  // The latest titles of a process of this server, oldest first.
  std::vector<TimedTitle> title_history(const ProcessRow& row) const;

  std::optional<std::string> read_query(const ProcessRow& row) const final;
  std::vector<std::string> read_earlier_statements(const ProcessRow& row, bool includes_reads) const final;
  std::unique_ptr<HistoryCopy> copy_history(const HistoryRequest& request) const final;
  uint64_t generation() const final { return board().global_state().history_generation.get(); }

 protected:
  BoardSource(BoardFile file, ProcessVisibility visibility);

  // The time that the rows describe. It is the present for a live board, and the time of the crash for a
  // crashed board.
  struct ReferenceTime {
    Timestamp time;

    // The collector (the background worker that samples the processes) was running at that time. Otherwise
    // the waits, the counts of blocked processes and the titles of auxiliary processes on the board are out
    // of date, and are not used.
    bool collector_is_running;
  };
  virtual ReferenceTime reference_time() const = 0;

  // Whether the copy of this backend's statement on the board was up to date at the reference time.
  virtual bool has_current_query(uint32_t proc_number, const BackendIdentity& identity) const = 0;

  ProcessRow make_row(const Process& process, const ReferenceTime& reference) const;

  // Lists the children of the postmaster in pid order, without asking the operating system about them.
  std::vector<ProcessRow> list_children_from_board(const ReferenceTime& reference) const;

  const Board& board() const { return file_.board; }

  BoardFile file_;

 private:
  ServerInfo server_{};
};

// ProcessRow::blocked_count comes from a background worker's last scan of the lock queues, and may be out of
// date. Given all rows of one server, this function sets the count to zero for each process that is no longer
// listed as a blocker. If the worker has not reported the blockers of some waiter in time, all counts become
// unknown.
void correct_blocked_counts(std::vector<ProcessRow>& rows);

}  // namespace fastpaths
