// Reads a process's part of the board (our shared memory segment) and its statement, and checks that they
// still belong to the transaction or the wait that a scan of the lock queues has found.
#include "blame/server/scanned_processes.h"

#include "extension/core/globals.h"
#include "pg/waits.h"

namespace fastpaths {
namespace {

std::string_view state_of(const ProcessSample& sample) {
  if (is_working(sample.state())) return kActive;
  if (sample.state() != ProcessState::kIdleInTransaction) return kIdle;
  const bool is_aborted = sample.title.activity.view() == kIdleInAbortedTransaction;
  return is_aborted ? kIdleInAbortedTransaction : kIdleInTransaction;
}

// An auxiliary process has no identity on the board. The only one that takes heavyweight locks is the startup
// process, which replays WAL.
bool is_startup_process(uint32_t proc_number) {
  return proc_number >= static_cast<uint32_t>(MaxBackends) && RecoveryInProgress();
}

}  // namespace

ScannedProcesses::ScannedProcesses() : known_statements_(allocate<KnownStatement>(proc_count())) {}

void ScannedProcesses::begin_scan(const BlockerScan& scan) {
  // The waiters beyond these are read later, and only if they are needed.
  constexpr size_t kWaitersToReadAtOnce = 64;
  scan_ = &scan;
  processes_ = allocate<ScannedProcess*>(proc_count());
  texts_.clear();
  for (uint32_t proc_number = 0; proc_number < proc_count(); ++proc_number) {
    if (scan.lock_blocker(proc_number) != nullptr && scan.wait_of(proc_number).kind == kNoWait)
      read(proc_number);
  }
  for (size_t i = 0; i < std::min(scan.waiters().size(), kWaitersToReadAtOnce); ++i)
    read(scan.waiters().begin()[i].proc_number);
}

const ScannedProcess& ScannedProcesses::read(uint32_t proc_number) {
  if (processes_[proc_number] != nullptr) return *processes_[proc_number];
  ScannedProcess& process = *allocate<ScannedProcess>(1);
  processes_[proc_number] = &process;
  const LockQueues::Blocker* blocker = scan_->lock_blocker(proc_number);
  process.pid = blocker != nullptr ? blocker->pid : scan_->wait_of(proc_number).pid;

  const BackendIdentity identity = board.backend_entry(proc_number).identity.get();
  if (identity.pid == process.pid) {
    process.identity = identity;
    read_activity(proc_number, process);
  } else if (is_startup_process(proc_number)) {
    process.identity.backend_type.assign(kStartupProcess);
    process.state = kActive;
  }
  return process;
}

// Whether the process has left the wait or the transaction in which the scan found it.
bool ScannedProcesses::has_moved_on(uint32_t proc_number, const ScannedProcess& process) const {
  const Wait& scanned_wait = scan_->wait_of(proc_number);
  if (scanned_wait.kind != kNoWait) return process.title.since > scan_->scanned_at();
  const LockQueues::Blocker* blocker = scan_->lock_blocker(proc_number);
  if (blocker == nullptr) return false;
  if (local_transaction_id(proc_at(proc_number)) != blocker->local_transaction_id) return true;
  // A transaction gives up its id just before it releases its locks.
  return blocker->local_transaction_id == 0 && process.title.since > scan_->scanned_at();
}

void ScannedProcesses::read_activity(uint32_t proc_number, ScannedProcess& process) {
  const BackendEntry& entry = board.backend_entry(proc_number);
  ScannedProcess current = process;
  current.wait = scan_->wait_of(proc_number);
  if (!read_title_and_wait(board, proc_number, current.identity, current.title, current.wait)) return;
  if (current.title.activity.empty()) current.title = {};

  ProcessSample sample{current.identity, current.wait, current.title};
  sample.transaction_start = entry.transaction_start.get();
  sample.query_id = storable_query_id(entry, current.title);
  if (sample.is_busy_despite_idle_title()) {
    sample.query_id = 0;
    sample.got_query_since_title =
        statement_reader_.has_message_after(proc_number, current.pid, current.title.since);
  }

  current.state = state_of(sample);
  current.transaction_start = sample.transaction_start;
  current.statement = identify_statement(proc_number, sample);
  if (scan_->lock_blocker(proc_number) != nullptr)
    current.locking_statements = board.locking_statements(proc_number).read();
  current.prevents_wraparound = (proc_at(proc_number).statusFlags & PROC_VACUUM_FOR_WRAPAROUND) != 0;
  if (proc_at(proc_number).pid == current.pid && !has_moved_on(proc_number, current)) process = current;
}

// The text is passed to the collector once a second, in case the collector has missed it or has dropped it.
StatementRef ScannedProcesses::identify_statement(uint32_t proc_number, const ProcessSample& sample) {
  KnownStatement& known = known_statements_[proc_number];
  const bool has_same_title = sample.title.seq != 0 && known.pid == sample.identity.pid &&
                              known.title_seq == sample.title.seq && !sample.is_busy_despite_idle_title();
  const bool is_known = has_same_title && known.statement.query_id() == sample.query_id;
  if (is_known && std::abs(scan_->scanned_at() - known.text_sent_at) < kMicrosPerSecond)
    return known.statement;

  const StoredText text = statement_reader_.read(proc_number, sample);
  known = {sample.identity.pid, sample.title.seq, {text.hash, /*has_query_id=*/0}, /*text_sent_at=*/0};
  if (sample.query_id != 0) known.statement = {sample.query_id, /*has_query_id=*/1};
  if (add_text(sample.identity, known.statement.query_id_or_hash, text))
    known.text_sent_at = scan_->scanned_at();
  return known.statement;
}

// Returns false if there is no text, or no room for it in this scan.
bool ScannedProcesses::add_text(const BackendIdentity& identity, uint64_t query_id_or_hash,
                                const StoredText& text) {
  if (text.text.empty()) return false;
  const StatementTextRecord record = text_record_for(identity, query_id_or_hash, text);
  return texts_.try_append([&] { encode(texts_, record); });
}

LockingTextHashes ScannedProcesses::add_locking_texts(const ScannedProcess& process,
                                                      const LockingStatementList& statements) {
  LockingTextHashes hashes{};
  for (size_t i = 0; i < statements.count; ++i) {
    const std::string_view text = statements.statements[i].text.view();
    hashes[i] = hash_of_text(text);
    add_text(process.identity, hashes[i], {text, hashes[i], /*has_constants=*/false});
  }
  return hashes;
}

}  // namespace fastpaths
