// What is read alike from a live board and from a crashed one.
#pragma once

#include "cli/source/board_file.h"
#include "cli/source/source.h"
#include "titles/processes.h"

namespace fastpaths {

class BoardSource : public Source {
 public:
  const Server& server() const final { return server_; }
  std::vector<TimedTitle> titles_of(const Row& row) const final;
  std::optional<std::string> query_of(const Row& row) const final;
  Totals totals() const final;

  std::unique_ptr<HistoryCopy> copy_history(const HistoryRequest& request) const final;
  Timestamp started_at() const final { return board().header().made_at; }
  uint64_t generation() const final { return board().shared().generation.get(); }
  std::optional<Timestamp> last_exhaustion() const final;

 protected:
  BoardSource(BoardFile file, ProcessVisibility visibility);

  // The moment that it tells of, and whether what the collector has mirrored held then.
  struct Moment {
    Timestamp at;
    bool collector_is_fresh;
  };
  virtual Moment moment() const = 0;

  // Whether the statement that is mirrored for this owner is the one of that moment.
  virtual bool has_current_query(uint32_t proc_number, const BackendIdentity& owner) const = 0;

  Row row_of(const Process& process, const Moment& moment) const;
  Row postmaster_row(const Moment& moment) const;

  // The children of the postmaster by pid, without a look at the system's processes.
  std::vector<Row> rows_on_board(const Moment& moment) const;

  const Board& board() const { return file_.board; }

  BoardFile file_;

 private:
  Server server_;
};

}  // namespace fastpaths
