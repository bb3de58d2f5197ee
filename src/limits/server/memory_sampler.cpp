// Has the collector (our sampling background worker) ask the operating system for each process's private
// memory. The sizes go to the board (our shared memory segment), where they survive a crash, and to the
// activity history.
//
// A reading costs several system calls. So a process is read only if it has done something since its last
// reading, and each cycle reads a limited number.
#include "extension/core/globals.h"
#include "history/server/history_feed.h"
#include "pg/containers.h"

namespace fastpaths {
namespace {

constexpr int64_t kMinChangeBytes = 1 << 20;

struct MemoryReading {
  SampledProcess process;  // what the process was doing at the reading
  int64_t read_at;         // by monotonic_now()
  int64_t private_bytes;
  bool is_growing;
  uint64_t title_seq_in_previous_cycle;

  // As of the process's last sample in the history.
  int64_t recorded_bytes;
  int64_t recorded_at;
  bool was_recorded_as_idle;
};

MemoryReading* memory_readings;  // one for each PGPROC

// Returns the statement that the process ran between two readings, if it was only one.
StatementRef statement_between(const SampledProcess& before, const SampledProcess& after) {
  // A statement of the extended protocol has the titles PARSE, BIND and its command tag.
  constexpr uint64_t kTitlesPerStatement = 3;
  const bool has_same_statement = before.statement.query_id_or_hash == after.statement.query_id_or_hash;
  if (has_same_statement) return after.statement;
  if (before.title_seq == 0 || after.title_seq == 0) return {};
  const uint64_t new_titles = after.title_seq - before.title_seq;
  if (is_working(before.state))
    return !is_working(after.state) && new_titles <= 1 ? before.statement : StatementRef{};
  return new_titles <= kTitlesPerStatement ? after.statement : StatementRef{};
}

void record_memory(uint32_t proc_number, StatementRef statement, MemoryReading& reading,
                   const HistoryWriter& writer) {
  MemoryGroup group{};
  group.pid = reading.process.pid;
  group.is_idle = is_working(reading.process.state) ? 0 : 1;
  const BackendIdentity identity = board.backend_entry(proc_number).identity.get();
  if (identity.pid == group.pid) {
    group.userid = identity.userid;
    group.datid = identity.datid;
    group.datname = temporary_copy(identity.datname.view());
    group.usename = temporary_copy(identity.usename.view());
    group.application_name = temporary_copy(identity.application_name.view());
    group.backend_type = temporary_copy(identity.backend_type.view());
  }
  SeriesValues values{};
  values[kGrownBytes] = std::max<int64_t>(reading.private_bytes - reading.recorded_bytes, 0);
  values[kPrivateBytes] = reading.private_bytes;
  values[kMemorySeenAt] = writer.now;
  if (values[kGrownBytes] != 0 && identity.pid == group.pid) group.statement = statement;
  writer.rows.memory.push_back({group, values});
  reading.recorded_bytes = reading.private_bytes;
  reading.recorded_at = monotonic_now();
  reading.was_recorded_as_idle = group.is_idle != 0;
}

void read_memory(uint32_t proc_number, MemoryReading& reading, const HistoryWriter& writer) {
  const SampledProcess& process = writer.processes[proc_number];
  const std::optional<int64_t> private_bytes = platform::process_private_bytes(process.pid);
  const bool is_first = reading.private_bytes == 0;
  const StatementRef statement = is_first ? StatementRef{} : statement_between(reading.process, process);
  reading.process = process;
  reading.read_at = monotonic_now();
  reading.is_growing = false;
  if (!private_bytes || *private_bytes == 0) return;

  if (is_first) reading.recorded_bytes = *private_bytes;
  reading.is_growing = !is_first && *private_bytes - reading.private_bytes >= kMinChangeBytes;
  reading.private_bytes = *private_bytes;
  board.backend_entry(proc_number).memory_copy.store({process.pid, *private_bytes});

  const bool is_large = std::max(reading.private_bytes, reading.recorded_bytes) >= kMinRecordedPrivateBytes;
  if (!is_large) {
    reading.recorded_bytes = reading.private_bytes;
  } else if (std::abs(reading.private_bytes - reading.recorded_bytes) >= kMinChangeBytes) {
    record_memory(proc_number, statement, reading, writer);
  }
}

// A process that is growing, or that is in a long statement, is read in every cycle.
bool is_urgent(const MemoryReading& reading, const SampledProcess& process) {
  const bool is_in_long_statement = process.state == ProcessState::kActive && process.title_seq != 0 &&
                                    process.title_seq == reading.title_seq_in_previous_cycle;
  const bool has_ended_statement =
      is_working(reading.process.state) && process.title_seq == reading.process.title_seq + 1;
  return reading.is_growing || is_in_long_statement || has_ended_statement;
}

bool is_due(const MemoryReading& reading, const SampledProcess& process, int64_t now) {
  const bool is_still_idle = !is_working(process.state) && !is_working(reading.process.state) &&
                             process.title_seq != 0 && process.title_seq == reading.process.title_seq;
  return !is_still_idle && now - reading.read_at >= kMicrosPerSecond;
}

// Reads up to `limit` of the processes for which is_wanted() is true. The next call begins where this one
// stops.
template <class Predicate>
void read_in_turn(uint32_t& next_proc_number, int limit, const HistoryWriter& writer, Predicate is_wanted) {
  for (uint32_t examined = 0; examined < proc_count() && limit > 0; ++examined) {
    const uint32_t proc_number = next_proc_number;
    next_proc_number = proc_number + 1 == proc_count() ? 0 : proc_number + 1;
    const SampledProcess& process = writer.processes[proc_number];
    if (process.pid == 0 || !is_wanted(memory_readings[proc_number], process)) continue;
    read_memory(proc_number, memory_readings[proc_number], writer);
    --limit;
  }
}

void read_changed_processes(const HistoryWriter& writer) {
  constexpr int kUrgentReadingsPerCycle = 6;
  constexpr int kOtherReadingsPerCycle = 12;
  static uint32_t next_urgent;
  static uint32_t next_other;
  if (memory_readings == nullptr) memory_readings = allocate_forever<MemoryReading>(proc_count());
  for (uint32_t proc_number = 0; proc_number < proc_count(); ++proc_number) {
    MemoryReading& reading = memory_readings[proc_number];
    if (reading.process.pid == writer.processes[proc_number].pid) continue;
    reading = {};
    reading.process.pid = writer.processes[proc_number].pid;
  }

  read_in_turn(next_urgent, kUrgentReadingsPerCycle, writer, is_urgent);
  const int64_t now = monotonic_now();
  read_in_turn(next_other, kOtherReadingsPerCycle, writer,
               [now](const MemoryReading& reading, const SampledProcess& process) {
                 return is_due(reading, process, now);
               });
  for (uint32_t proc_number = 0; proc_number < proc_count(); ++proc_number)
    memory_readings[proc_number].title_seq_in_previous_cycle = writer.processes[proc_number].title_seq;
}

void add_totals_and_unchanged_processes(const HistoryWriter& writer) {
  constexpr int64_t kSecondsBetweenTotals = 10;
  if (memory_readings == nullptr) return;
  const int64_t now = monotonic_now();
  MemorySummary summary{};
  for (uint32_t proc_number = 0; proc_number < proc_count(); ++proc_number) {
    MemoryReading& reading = memory_readings[proc_number];
    summary.total_bytes += reading.private_bytes;
    summary.largest_bytes = std::max<uint64_t>(summary.largest_bytes, reading.private_bytes);
    if (reading.private_bytes < kMinRecordedPrivateBytes) continue;

    const bool has_become_idle = !reading.was_recorded_as_idle && !is_working(reading.process.state);
    if (reading.recorded_at == 0 || has_become_idle || now - reading.recorded_at >= kMemoryRecordInterval)
      record_memory(proc_number, /*statement=*/{}, reading, writer);
  }
  if (summary.total_bytes == 0) return;
  summary.measured_at = writer.now;
  board.global_state().limits.memory.store(summary);
  if (!writer.rows.memory.empty() || writer.now / kMicrosPerSecond % kSecondsBetweenTotals == 0)
    writer.rows.add_counter(kTotalPrivateBytes, /*sum=*/0, summary.total_bytes);
}

}  // namespace

extern const HistoryFeed kMemoryFeed{read_changed_processes, add_totals_and_unchanged_processes};

}  // namespace fastpaths
