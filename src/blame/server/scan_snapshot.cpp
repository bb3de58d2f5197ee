// Encodes the processes of a scan, the most important first, for as long as the snapshot has room.
#include "blame/server/scan_snapshot.h"

#include "blame/root_shares.h"
#include "blame/server/scan_blame.h"
#include "blocking/wait_description.h"
#include "extension/core/globals.h"

namespace fastpaths {
namespace {

constexpr size_t kMaxListedPids = 32;

void add_to_hash(uint64_t& hash, uint64_t value) {
  hash = AtomicWords<std::array<uint64_t, 2>>::hash({hash, value});
}

// Returns a JSON array of the first pids.
std::string_view list_pids(const int32_t* pids, size_t count) {
  constexpr size_t kMaxBytesPerPid = 12;
  count = std::min(count, kMaxListedPids);
  const size_t capacity = count * kMaxBytesPerPid + sizeof "[]";
  auto* text = static_cast<char*>(allocate_temporary(capacity));
  size_t length = snprintf(text, capacity, "[");
  for (size_t i = 0; i < count; ++i)
    length += snprintf(text + length, capacity - length, i == 0 ? "%d" : ",%d", pids[i]);
  length += snprintf(text + length, capacity - length, "]");
  return {text, length};
}

// The server appends a word such as "waiting" to the title of a process during some waits.
std::string_view activity_with_suffix(const ScannedProcess& process) {
  const std::string_view activity = process.title.activity.view();
  const std::string_view suffix = process.wait.title_suffix.view();
  if (activity.empty() || suffix.empty()) return activity;
  return format("%s %s", temporary_string(activity), temporary_string(suffix));
}

class SnapshotWriter {
 public:
  SnapshotWriter(const BlockerScan& scan, ScannedProcesses& processes, SnapshotEncoder& output,
                 ScanResultHeader& header)
      : scan_(scan), processes_(processes), output_(output), header_(header), is_listed_(proc_count()) {}

  void write() {
    header_.blocked_count = scan_.waiters().size();
    for (const BlockerScan::Waiter& waiter : scan_.waiters()) add_to_structure_hash(waiter);

    if (scan_.blocked_by_prepared() != 0) write_prepared_transactions();
    for (uint32_t proc_number = 0; proc_number < proc_count(); ++proc_number) {
      const bool is_root =
          scan_.blocked_count_of(proc_number) != 0 && scan_.wait_of(proc_number).kind == kNoWait;
      if (is_root) write_process(proc_number, /*waiter=*/nullptr);
    }
    for (const BlockerScan::Waiter& waiter : scan_.waiters()) {
      const bool is_in_middle =
          scan_.blocked_count_of(waiter.proc_number) != 0 || waiter.report.candidate_count != 0;
      if (is_in_middle) write_process(waiter.proc_number, &waiter);
    }
    for (const BlockerScan::Waiter& waiter : scan_.waiters()) write_candidates_of(waiter.report);
    for (const BlockerScan::Waiter& waiter : scan_.waiters()) write_process(waiter.proc_number, &waiter);
  }

 private:
  void add_to_structure_hash(const BlockerScan::Waiter& waiter) {
    const BlockerReport& report = waiter.report;
    for (const int64_t value : {int64_t{report.pid}, report.wait_since, int64_t{report.holder_count},
                                int64_t{report.candidate_count}})
      add_to_hash(header_.structure_hash, value);
    for (size_t i = 0; i < std::min(report.listed_count(), kMaxListedPids); ++i)
      add_to_hash(header_.structure_hash, report.pids[i]);
  }

  void append(const QueuedProcess& queued) {
    is_full_ = !output_.try_append([&] { encode(output_, queued); });
    if (is_full_) ++header_.omitted_count;
  }

  void write_prepared_transactions() {
    QueuedProcess queued{};
    queued.blocked_count = scan_.blocked_by_prepared();
    append(queued);
  }

  void write_candidates_of(const BlockerReport& report) {
    const size_t first = report.listed_holder_count();
    for (size_t i = first; i < std::min(report.listed_count(), first + kMaxListedPids); ++i) {
      const std::optional<uint32_t> proc_number = scan_.find_proc_number(report.pids[i]);
      if (proc_number && scan_.wait_of(*proc_number).kind == kNoWait)
        write_process(*proc_number, /*waiter=*/nullptr);
    }
  }

  void write_process(uint32_t proc_number, const BlockerScan::Waiter* waiter) {
    if (is_listed_[proc_number]) return;
    is_listed_[proc_number] = true;
    if (is_full_) {
      ++header_.omitted_count;
      return;
    }

    const ScannedProcess& process = processes_.read(proc_number);
    QueuedProcess queued{};
    queued.pid = process.pid;
    queued.userid = process.identity.userid;
    queued.datid = process.identity.datid;
    queued.statement = process.statement;
    queued.datname = process.identity.datname.view();
    queued.usename = process.identity.usename.view();
    queued.application_name = process.identity.application_name.view();
    queued.backend_type = process.identity.backend_type.view();
    queued.activity = activity_with_suffix(process);
    queued.activity_ms = age_in_ms(process.title.since, scan_);
    queued.transaction_ms = age_in_ms(process.transaction_start, scan_);
    queued.wait_event_type = scan_.wait_of(proc_number).event_type.view();
    queued.wait_event = scan_.wait_of(proc_number).event.view();
    queued.blocked_count = scan_.blocked_count_of(proc_number);
    if (waiter != nullptr) describe_wait(*waiter, queued);
    if (process.locking_statements.count != 0) {
      queued.locking_statements = processes_.add_locking_texts(
          process,
          earlier_locking_statements(process.locking_statements, process.statement.query_id(),
                                     /*includes_reads=*/blocks_access_exclusive_request(proc_number)));
    }
    add_to_hash(header_.activity_hash, process.title.seq);
    add_to_hash(header_.activity_hash, hash_of_text(queued.waits_for));
    append(queued);
  }

  bool blocks_access_exclusive_request(uint32_t proc_number) const {
    for (size_t i = 0; i < scan_.waiters().size(); ++i) {
      const bool wants_exclusive = scan_.waiters().begin()[i].report.target.mode_number == kAccessExclusive;
      if (wants_exclusive && scan_.graph().is_directly_blocked_by(i, proc_number)) return true;
    }
    return false;
  }

  void describe_wait(const BlockerScan::Waiter& waiter, QueuedProcess& queued) const {
    const BlockerReport& report = waiter.report;
    queued.wait_kind = report.target.kind;
    queued.wait_ms = age_in_ms(report.target_since, scan_);
    if (!waiter.has_report) return;
    if (report.target.kind == kLockWait && waiter.waits_itself) {
      queued.wait_event_type = "Lock";
      queued.wait_event = kLockTypeNames[std::min<size_t>(report.target.lock_type, kLockTypeCount - 1)];
    }
    const RelationName relation = find_awaited_relation_name(board.global_state().relation_names, report);
    queued.charset = temporary_copy(relation.charset.view());
    queued.waits_for = temporary_copy(describe_blocked_wait(report, relation, relation.name.view()).view());
    const size_t holder_count = report.listed_holder_count();
    queued.held_up_by = list_pids(report.pids.data(), holder_count);
    queued.candidates = list_pids(report.pids.data() + holder_count, report.listed_count() - holder_count);
  }

  const BlockerScan& scan_;
  ScannedProcesses& processes_;
  SnapshotEncoder& output_;
  ScanResultHeader& header_;
  TempVector<bool> is_listed_;  // by PGPROC number
  bool is_full_ = false;
};

}  // namespace

void write_queue_snapshot(const BlockerScan& scan, ScannedProcesses& processes, SnapshotEncoder& output,
                          ScanResultHeader& header) {
  output.clear();
  SnapshotWriter(scan, processes, output, header).write();
}

}  // namespace fastpaths
