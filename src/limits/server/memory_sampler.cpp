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
  Timestamp read_at;
  int64_t private_bytes;
  bool is_growing;
  uint64_t title_seq_in_previous_cycle;

  // As of the process's last sample in the history.
  int64_t recorded_bytes;
  int64_t recorded_at;
  bool was_recorded_as_idle;
  uint32_t recorded_userid;
  uint32_t recorded_datid;
};

MemoryReading* memory_readings;  // one for each PGPROC

// Returns the query id with which the process spent nearly all of its working time since the previous
// reading, as far as its ring of titles reaches back. Returns zero if there is no such id.
uint64_t find_main_query_id(uint32_t proc_number, const MemoryReading& previous, Timestamp now) {
  TempMap<uint64_t, int64_t> micros_by_query_id;
  int64_t total_micros = 0;
  Title title{};
  const auto end_title = [&](Timestamp end) {
    if (title.seq == 0 || starts_with(title.activity.view(), kIdle)) return;
    const int64_t micros = std::max<int64_t>(end - std::max(title.since, previous.read_at), 0);
    micros_by_query_id[title.query_id] += micros;
    total_micros += micros;
  };
  board.titles(proc_number).for_each(previous.process.title_seq, [&](const Title& next) {
    end_title(next.since);
    title = next;
  });
  end_title(now);
  for (const auto& [query_id, micros] : micros_by_query_id) {
    if (micros != 0 && micros * 10 >= total_micros * 8) return query_id;
  }
  return 0;
}

// Returns the statement that the process has mainly run since the previous reading, if there is one.
StatementRef find_growing_statement(uint32_t proc_number, const MemoryReading& previous,
                                    const HistoryWriter& writer) {
  const SampledProcess& process = writer.processes[proc_number];
  const uint64_t query_id =
      previous.process.title_seq != 0 ? find_main_query_id(proc_number, previous, writer.now) : 0;
  if (query_id == 0) {
    const bool has_same_statement =
        previous.process.statement.query_id_or_hash == process.statement.query_id_or_hash;
    return has_same_statement ? process.statement : StatementRef{};
  }
  // A short statement may not have been sampled, and then the history does not have its text yet.
  if (board.backend_entry(proc_number).query_id.get() == query_id)
    writer.store_statement_of(proc_number, process.pid);
  return {query_id, /*has_query_id=*/1};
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
  reading.recorded_userid = group.userid;
  reading.recorded_datid = group.datid;
}

// A sample with the size zero says that the process has exited.
void record_exit(const MemoryReading& reading, const HistoryWriter& writer) {
  MemoryGroup group{};
  group.userid = reading.recorded_userid;
  group.datid = reading.recorded_datid;
  group.pid = reading.process.pid;
  SeriesValues values{};
  values[kMemorySeenAt] = writer.now;
  writer.rows.memory.push_back({group, values});
}

void read_memory(uint32_t proc_number, MemoryReading& reading, const HistoryWriter& writer) {
  const SampledProcess& process = writer.processes[proc_number];
  const std::optional<int64_t> private_bytes = platform::process_private_bytes(process.pid);
  const bool is_first = reading.private_bytes == 0;
  const bool has_grown =
      !is_first && private_bytes && *private_bytes - reading.recorded_bytes >= kMinChangeBytes;
  const StatementRef statement =
      has_grown ? find_growing_statement(proc_number, reading, writer) : StatementRef{};
  reading.process = process;
  reading.read_at = writer.now;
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
  return reading.is_growing || is_in_long_statement;
}

bool is_due(const MemoryReading& reading, const SampledProcess& process, Timestamp now) {
  const bool is_in_same_lock_wait =
      process.lock_wait_start != 0 && process.lock_wait_start == reading.process.lock_wait_start;
  if (is_in_same_lock_wait) return false;
  const bool has_new_title = process.title_seq != reading.process.title_seq;
  // Without titles, it is not known whether a process has done anything.
  const bool may_be_working = process.title_seq == 0 || is_working(process.state);
  return has_new_title || (may_be_working && std::abs(now - reading.read_at) >= kMicrosPerSecond);
}

// Reads up to `limit` of the processes for which is_wanted() is true. The next call begins where this one
// stops.
template <class Predicate>
void read_in_turn(uint32_t& next_proc_number, int limit, const HistoryWriter& writer, Predicate is_wanted) {
  for (uint32_t examined = 0; examined < proc_count() && limit > 0; ++examined) {
    const uint32_t proc_number = next_proc_number;
    next_proc_number = proc_number + 1 == proc_count() ? 0 : proc_number + 1;
    const SampledProcess& process = writer.processes[proc_number];
    const MemoryReading& reading = memory_readings[proc_number];
    if (process.pid == 0 || reading.read_at == writer.now || !is_wanted(reading, process)) continue;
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
    if (reading.recorded_at != 0) record_exit(reading, writer);
    reading = {};
    reading.process.pid = writer.processes[proc_number].pid;
  }

  read_in_turn(next_urgent, kUrgentReadingsPerCycle, writer, is_urgent);
  const Timestamp now = writer.now;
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
