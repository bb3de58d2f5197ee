// What is read alike from a live board and from a crashed one.
#pragma once

#include "cli/source/block_history.h"
#include "cli/source/board_file.h"
#include "cli/source/process_row.h"
#include "titles/processes.h"

namespace fastpaths {

struct TimedTitle {
  int32_t pid;
  uint64_t seq;
  Title title;
  int64_t duration;  // in microseconds, or kUnknown
};

class BoardSource : public QueryTextReader, public BlockHistorySource {
 public:
  const ServerInfo& server() const final { return server_; }

  // The latest titles of one of this board's processes, oldest first.
  std::vector<TimedTitle> title_history(const ProcessRow& row) const;
  std::optional<std::string> read_query(const ProcessRow& row) const final;

  std::unique_ptr<HistoryCopy> copy_history(const HistoryRequest& request) const final;
  uint64_t generation() const final { return board().shared().generation.get(); }
  std::optional<Timestamp> last_exhaustion() const final;

 protected:
  BoardSource(BoardFile file, ProcessVisibility visibility);

  // The moment that it tells of, and whether what the collector has mirrored held then.
  struct ReferenceTime {
    Timestamp at;
    bool collector_is_fresh;
  };
  virtual ReferenceTime reference_time() const = 0;

  // Whether the statement that is mirrored for this owner is the one of that moment.
  virtual bool has_current_query(uint32_t proc_number, const BackendIdentity& owner) const = 0;

  ProcessRow make_row(const Process& process, const ReferenceTime& reference) const;

  // The children of the postmaster by pid, without a look at the system's processes.
  std::vector<ProcessRow> list_children_from_board(const ReferenceTime& reference) const;

  const Board& board() const { return file_.board; }

  BoardFile file_;

 private:
  ServerInfo server_;
};

// The blocked counts on the board are from the blocker finder's last scan. Given all rows of one server, this
// function clears the counts that the current waits do not confirm.
void correct_blocked_counts(std::vector<ProcessRow>& rows);

}  // namespace fastpaths
