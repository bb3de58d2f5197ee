// Reads the processes and the statistics of a running server from its board, which is the extension's shared
// memory segment.
#pragma once

#include "board/histogram.h"
#include "board/lock_table.h"
#include "cli/source/board_source.h"

namespace fastpaths {

// The use of the server's shared lock table.
struct LockTableTotals {
  uint64_t capacity;             // the nominal number of entries
  std::optional<uint64_t> used;  // nullopt if there is no recent measurement
  uint64_t exhaustions;          // requests that found the table full, since the statistics were reset
};

// The statistics of a whole server, for --metrics and --watch.
struct ServerTotals {
  // These members start from zero when the statistics are reset, except for the capacity and use of the lock
  // table.
  std::optional<Counts> locks;      // nullopt if the server cannot count lock requests
  uint64_t unattributed_overflows;  // fast-path overflows that could not be counted by relation
  LockTableTotals lock_table;
  std::optional<uint64_t> pin_spills;  // buffer pins that did not fit in PrivateRefCountArray, if known
  uint64_t connects;
  uint64_t connect_micros;  // the total time that those connections took to become ready
  std::array<uint64_t, kExitBucketCount> exit_time_histogram;
  uint64_t exit_micros;  // the total time that processes took to exit

  // These counters are not affected by a reset.
  uint64_t exits_since_start;
  std::array<uint64_t, kWaitEventTypes.size()> sampled_ms;  // process time, by wait event type
  uint64_t lock_manager_ms;                                 // process time in LWLock:LockManager
  std::array<uint64_t, kErrorKindCount> errors;
  bool counts_errors;               // false if log_min_messages hides errors from our hook
  bool counts_refused_connections;  // false on platforms where a refused process cannot reach the board

  int64_t standby_wait_micros;  // how long the oldest commit has been waiting for a synchronous standby

  // These are nullopt if there is no recent measurement.
  std::optional<HorizonSummary> horizon;
  std::optional<MultiXactSummary> multixacts;
  std::optional<MemorySummary> memory;

  // These are not affected by a reset either.
  std::array<uint64_t, kLimitKindCount> calls_past_limits;  // indexed by LimitKind
  uint64_t slower_plans;

  // The collector is the background worker that samples the processes. Without it, the current waits are
  // unknown and `is_in_recovery` may be out of date.
  bool collector_is_up;
  bool is_in_recovery;
};

enum class ProcessScope { kChildren, kChildrenAndPostmaster };

class LiveBoard final : public BoardSource {
 public:
  LiveBoard(BoardFile file, ProcessVisibility visibility) : BoardSource(std::move(file), visibility) {}

  // Returns null if there is no board at `path`. Throws ServerIsDown if the board's server has exited, is
  // stopping, or is restarting after a crash.
  static std::unique_ptr<LiveBoard> open(const std::string& path,
                                         std::optional<platform::UserId> expected_owner);

  std::vector<ProcessRow> processes(ProcessScope scope) const;
  std::optional<ProcessRow> find_process(int32_t pid) const;
  ServerTotals totals() const;

  // Returns the rows for the tree of --blockers. In a queue of short waits, the processes move on faster than
  // they can be read one by one. The rows then come from the latest scan of the lock queues.
  std::vector<ProcessRow> with_consistent_queues(std::vector<ProcessRow> rows) const;

  // Switches to the new board if the server has restarted after a crash. Throws if the postmaster has exited.
  void reopen_if_restarted();

  std::optional<Timestamp> running_since() const override;
  std::vector<std::string> warnings() const override;

 private:
  AdviceInput read_advice_input(Window window, bool starts_at_reset) const override;
  ReferenceTime reference_time() const override;
  bool has_current_query(uint32_t proc_number, const BackendIdentity& identity) const override;

  std::vector<ProcessRow> list_visible_children(const ReferenceTime& reference) const;
  ProcessRow make_postmaster_row(const ReferenceTime& reference) const;
};

using LiveBoards = std::vector<std::unique_ptr<LiveBoard>>;

// The processes of all these servers, ordered by pid.
std::vector<ProcessRow> list_processes(const LiveBoards& boards,
                                       ProcessScope scope = ProcessScope::kChildren);

// The latest process titles of each of `rows`, which must come from list_processes() with the same boards.
std::vector<TimedTitle> title_history(const LiveBoards& boards, const std::vector<ProcessRow>& rows);

}  // namespace fastpaths
