// Where the reports get all that they know of a server.
#pragma once

#include "board/histogram.h"
#include "board/lock_table.h"
#include "cli/source/block_history.h"
#include "cli/source/process_row.h"

namespace fastpaths {

struct TimedTitle {
  int32_t pid;
  uint64_t seq;
  Title title;
  int64_t duration;  // in microseconds, or kUnknown
};

struct LockTableTotals {
  uint64_t capacity;
  std::optional<uint64_t> used;
  uint64_t exhaustions;
};

// Since the last reset. What is empty is not known.
struct Totals {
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

struct Crash {
  Timestamp at;
  int32_t first_to_die;  // zero if unknown
  std::string cause;
};

struct Wanted {
  bool postmaster = false;
};

class Source : public QueryTexts, public BlockHistory {
 public:
  // Now, or when the source's knowledge ends.
  virtual std::vector<Row> processes(Wanted wanted) const = 0;

  // Oldest first.
  virtual std::vector<TimedTitle> titles_of(const Row& row) const = 0;

  virtual Totals totals() const = 0;

  // The crash with which the source's knowledge ends, if it does.
  virtual std::optional<Crash> crash() const = 0;

  // Keeps up with a server that restarts after a crash. Throws if there will never be more to tell.
  virtual void follow() = 0;
};

using Sources = std::vector<std::unique_ptr<Source>>;

// By pid.
std::vector<Row> list_rows(const Sources& sources, Wanted wanted = {});

struct MappedMemory {
  int64_t mapped_bytes;
  int64_t page_table_bytes;
};

// The sums for the postmasters' children. Empty if any is out of sight, or the system does not tell.
std::optional<MappedMemory> mapped_memory(const std::vector<Row>& rows);

std::vector<TimedTitle> titles_of(const Sources& sources, const std::vector<Row>& rows);

}  // namespace fastpaths
