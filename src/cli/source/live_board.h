// The board of a running server.
#pragma once

#include "board/histogram.h"
#include "board/lock_table.h"
#include "cli/source/board_source.h"

namespace fastpaths {

struct LockTableTotals {
  uint64_t capacity;
  std::optional<uint64_t> used;
  uint64_t exhaustions;
};

// Since the last reset. What is empty is not known.
struct ServerTotals {
  std::optional<Counts> locks;
  uint64_t unattributed_overflows;
  LockTableTotals lock_table;
  std::optional<uint64_t> pin_spills;
  uint64_t connects;
  uint64_t connect_micros;
  std::array<uint64_t, kBuckets> exits_by_time;
  uint64_t exit_micros;
  uint64_t exits_since_start;                          // which no reset lowers
  std::array<uint64_t, kWaitTypes.size()> sampled_ms;  // likewise
  uint64_t lock_manager_ms;
  bool collector_is_up;  // otherwise waits are not known, nor the following
  bool is_in_recovery;
};

enum class ProcessScope { kChildren, kChildrenAndPostmaster };

class LiveBoard final : public BoardSource {
 public:
  LiveBoard(BoardFile file, ProcessVisibility visibility) : BoardSource(std::move(file), visibility) {}

  // Null if there is no such file. Throws if its server is gone, or between two boards.
  static std::unique_ptr<LiveBoard> open(const std::string& path, std::optional<platform::UserId> owner);

  std::vector<ProcessRow> processes(ProcessScope scope) const;
  ServerTotals totals() const;

  // Switches to the new board if the server has restarted after a crash. Throws if the postmaster has exited.
  void reopen_if_restarted();

  std::optional<Timestamp> running_since() const override;
  std::vector<std::string> warnings() const override;

 private:
  ReferenceTime reference_time() const override;
  bool has_current_query(uint32_t proc_number, const BackendIdentity& owner) const override;
  ProcessRow make_postmaster_row(const ReferenceTime& reference) const;
};

using LiveBoards = std::vector<std::unique_ptr<LiveBoard>>;

// The processes of all these servers, ordered by pid.
std::vector<ProcessRow> list_processes(const LiveBoards& boards,
                                       ProcessScope scope = ProcessScope::kChildren);

// The latest titles of each of `rows`, which come from list_processes().
std::vector<TimedTitle> title_history(const LiveBoards& boards, const std::vector<ProcessRow>& rows);

}  // namespace fastpaths
