// Builds a ProcessRow from the records on a board, which is the extension's shared memory segment. Each
// PGPROC has a backend entry there. The backend itself writes its identity and its process titles. Two
// background workers add the rest: the collector copies each process's wait, and the blocker finder reports
// who blocks whom.
//
// The server can change these records at any time, and reuses a backend entry after its process exits. So
// each record is used only if it has the right pid.
#include "cli/source/board_source.h"

#include <map>
#include <unordered_set>

#include "blame/root_shares.h"
#include "blocking/wait_description.h"
#include "board/long_query.h"
#include "board/statistics.h"
#include "cli/text/statement_text.h"
#include "platform/tool.h"

namespace fastpaths {
namespace {

// Describes the lock or buffer that a blocked process is waiting for, in UTF-8.
std::string describe_wait_target(const Board& board, const BlockerReport& report) {
  const RelationName relation = find_awaited_relation_name(board.global_state().relation_names, report);
  const std::string utf8_name = to_utf8(std::string(relation.name.view()), relation.charset.view());
  return std::string(describe_blocked_wait(report, relation, utf8_name).view());
}

// The number of processes that this process blocked at the blocker finder's last scan.
int64_t read_blocked_count(const Board& board, const Process& process) {
  if (process.proc_number == kNoProcNumber) return 0;
  const BlockedCount blocked = board.backend_entry(process.proc_number).blocked_count.get();
  return blocked.pid == process.pid ? blocked.count : 0;
}

// Sets the members of `row` that say how many processes this process blocks, and which processes block it.
void add_blocking_info(ProcessRow& row, const Board& board, const Process& process) {
  row.blocked_count = read_blocked_count(board, process);

  // The board may be corrupt. kRecoveryWait is the last WaitKind.
  const bool is_valid_wait_kind = process.wait.kind <= kRecoveryWait;
  row.wait_kind = is_valid_wait_kind ? static_cast<WaitKind>(process.wait.kind) : kNoWait;
  if (!row.is_blocked()) {
    row.blockers = std::vector<int32_t>{};
    return;
  }
  row.blocked_since = std::max<Timestamp>(process.wait.since, 0);

  BlockerReport report;
  if (!load_blocker_report(board, process.proc_number, process.wait, report)) {
    row.is_finder_missing = board.global_state().blocker_finder_pid.get() == 0;
    return;
  }
  row.waits_for = describe_wait_target(board, report);

  // The report lists the confirmed blockers first, and then the candidates, which are only suspected of
  // blocking.
  const int32_t* const pids = report.pids.data();
  row.blockers = std::vector<int32_t>(pids, pids + report.listed_holder_count());
  row.candidates.assign(pids + report.listed_holder_count(), pids + report.listed_count());
  row.unlisted_blockers = report.holder_count - report.listed_holder_count();
  row.unlisted_candidates = report.candidate_count - row.candidates.size();

  row.count_blocked_by_prepared_xacts = board.global_state().blocked_by_prepared.get();
  const bool is_report_stale = report.found_at > 0 && report.found_at < row.as_of - kStaleAfter;
  if (is_report_stale) row.stale_blockers_age_micros = row.as_of - report.found_at;
}

// Sets the members of `row` that the collector has measured.
void add_limits(ProcessRow& row, const Board& board, uint32_t proc_number) {
  const BackendEntry& entry = board.backend_entry(proc_number);
  const MemoryCopy memory = entry.memory_copy.get();
  if (memory.pid == row.pid) row.sampled_private_bytes = memory.private_bytes;

  const TransactionCopy transaction = entry.transaction_copy.get();
  if (transaction.pid != row.pid) return;
  if (transaction.oldest_xid != 0)
    row.xmin_age = age_of_xid(transaction.oldest_xid, board.global_state().limits.next_xid.get());
  row.subtransactions = transaction.subtransactions;
  row.has_overflowed_subtransactions = transaction.has_overflowed != 0;
}

// Finds all processes that the board has a record of, by pid. A process that is known only from its backend
// entry gets a CachedTitle with just its proc_number.
std::map<int32_t, CachedTitle> find_processes_on_board(const Board& board, bool collector_is_running) {
  std::map<int32_t, CachedTitle> processes;
  if (collector_is_running) {
    for (const Seqlock<CachedTitle>& cell : board.global_state().cached_titles) {
      const CachedTitle cached = cell.get();
      if (cached.pid > 0) processes[cached.pid] = cached;
    }
  }
  for (uint32_t proc_number = 0; proc_number < board.sizes().backend_entries; ++proc_number) {
    const int32_t pid = board.backend_entry(proc_number).identity.get().pid;
    if (pid > 0) processes[pid].proc_number = proc_number;
  }
  return processes;
}

// Sets the identity and the wait of `process` from its backend entry, unless the entry has been reused by
// another process.
void read_backend_entry(const Board& board, bool collector_is_running, Process& process) {
  const BackendEntry& entry = board.backend_entry(process.proc_number);
  const BackendIdentity identity = entry.identity.get();
  process.is_attached = identity.pid == process.pid;
  if (process.is_attached) process.identity = identity;

  const Wait wait = entry.wait.get();
  if (collector_is_running && wait.pid == process.pid) process.wait = wait;
}

// A truncated text may end in the middle of a multibyte character. In every encoding of a server, all bytes
// of such a character are outside ASCII.
std::string_view without_final_non_ascii(std::string_view text) {
  while (!text.empty() && (text.back() & 0x80) != 0) text.remove_suffix(1);
  return text;
}

// Whether a process is blocked, and the blocker finder has failed to report its blockers. A wait that has
// just begun does not count, because the blocker finder may not have examined it yet.
bool is_blocker_report_overdue(const ProcessRow& row) {
  if (!row.is_blocked() || row.blockers.has_value() || row.blocked_since == 0) return false;
  return row.is_finder_missing || row.blocked_since < row.as_of - kStaleAfter;
}

}  // namespace

BoardSource::BoardSource(BoardFile file, ProcessVisibility visibility) : file_(std::move(file)) {
  const BoardHeader& header = board().header();
  server_.data_directory = header.data_directory.view();
  server_.cluster_name = header.cluster_name.view();
  server_.postmaster_pid = header.postmaster_pid;
  server_.os_user = file_.owner;
  server_.port = header.port;
  server_.max_connections = header.max_connections;
  server_.reserved_connections = header.reserved_connections;
  server_.size_index = board().size_index();
  server_.visibility = visibility;
  server_.system_identifier = header.system_identifier;
}

ProcessRow BoardSource::make_row(const Process& process, const ReferenceTime& reference) const {
  const BackendIdentity& identity = process.identity;
  ProcessRow row(server_, reference.time);
  row.pid = process.pid;
  row.backend_type = identity.backend_type.view();
  row.datname = identity.datname.view();
  row.usename = identity.usename.view();
  row.client = identity.client.view();
  row.command = process.line.view();
  row.activity = process.activity();
  row.has_title = !process.title().empty();
  row.activity_since = std::max<Timestamp>(process.newest_title.since, 0);
  row.transaction_start = std::max<Timestamp>(process.transaction_start, 0);
  row.query_id = process.newest_title.query_id;
  row.wait_event_type = process.wait.event_type.view();
  row.wait_event = process.wait.event.view();
  if (reference.collector_is_running) add_blocking_info(row, board(), process);
  if (reference.collector_is_running && process.proc_number != kNoProcNumber)
    add_limits(row, board(), process.proc_number);

  // The remaining members are known only for a process that writes its own backend entry.
  if (!process.is_attached) return row;
  row.proc_number = process.proc_number;
  row.query_start = board().backend_entry(process.proc_number).statement_position.get().message_start_time;
  row.query_reader = this;
  row.is_query_hidden = hides_query_text();
  row.application_name = identity.application_name.view();
  // Fast-path overflows are counted by the lock tap, our callback in the backend's local lock table. They are
  // shown only for a process that is connected to a database.
  if (identity.datid != 0 && board().lock_tap_works())
    row.overflows = count_of_backend(board().backend_entry(process.proc_number), identity, kOverflows);
  return row;
}

std::vector<ProcessRow> BoardSource::list_children_from_board(const ReferenceTime& reference) const {
  std::vector<ProcessRow> rows;
  for (const auto& [pid, cached] : find_processes_on_board(board(), reference.collector_is_running)) {
    Process process;
    process.pid = pid;
    if (cached.proc_number < board().sizes().backend_entries) {
      process.proc_number = cached.proc_number;
      read_backend_entry(board(), reference.collector_is_running, process);
    }

    // Prefer the title that the process has published to the one that the collector has cached. If there is
    // neither, show just the fixed part of the title, which comes before the activity.
    if (!describe_from_board(board(), process)) describe_from_os_title(board(), cached.title.view(), process);
    if (process.line.view().empty()) {
      build_title_prefix(process.line, server_.cluster_name, process.identity);
      process.activity_offset = process.line.view().size();
    }
    rows.push_back(make_row(process, reference));
  }
  correct_blocked_counts(rows);
  return rows;
}

std::vector<TimedTitle> BoardSource::title_history(const ProcessRow& row) const {
  if (!row.proc_number) return {};
  const BackendIdentity identity = board().backend_entry(*row.proc_number).identity.get();
  if (identity.pid != row.pid) return {};

  std::vector<TimedTitle> titles;
  const auto add_title = [&](uint64_t seq, const Title& title, int64_t duration) {
    titles.push_back({row.pid, seq, title, duration});
  };
  std::vector<Title> buffer(board().sizes().titles_per_backend);
  for_each_title(board(), *row.proc_number, identity, buffer.data(), add_title);
  return titles;
}

std::optional<std::string> BoardSource::read_query(const ProcessRow& row) const {
  if (!row.proc_number) return std::nullopt;
  const BackendIdentity identity = board().backend_entry(*row.proc_number).identity.get();
  if (identity.pid != row.pid || !has_current_query(*row.proc_number, identity)) return std::nullopt;

  const std::unique_ptr<char[]> buffer(new char[board().sizes().query_bytes]);
  CurrentQueryHeader header{};
  std::string_view text = board().current_query(*row.proc_number).load(header, buffer.get());
  if (header.pid != row.pid) return std::nullopt;

  const std::unique_ptr<char[]> long_buffer(new char[board().sizes().long_query_bytes]);
  if (server_.visibility != ProcessVisibility::kGone) {
    std::string_view long_text = read_long_query(board(), *row.proc_number, header, text, long_buffer.get());
    if (long_text.size() == board().sizes().long_query_bytes) long_text = without_final_non_ascii(long_text);
    if (long_text.size() > text.size()) text = long_text;
  }
  if (hides_query_text()) return statement_label(row.query_id, hash_statement(text));
  return to_utf8(std::string(text), identity.charset.view());
}

std::vector<std::string> BoardSource::read_earlier_statements(const ProcessRow& row,
                                                              bool includes_reads) const {
  if (!row.proc_number) return {};
  const BackendEntry& entry = board().backend_entry(*row.proc_number);
  const LockingStatementList all = board().locking_statements(*row.proc_number).read();
  const BackendIdentity identity = entry.identity.get();
  const bool is_same_transaction =
      identity.pid == row.pid && entry.transaction_start.get() == row.transaction_start;
  if (!is_same_transaction) return {};

  std::vector<std::string> texts;
  for (const LockingStatement& statement :
       earlier_locking_statements(all, entry.query_id.get(), includes_reads)) {
    const std::string_view text = statement.text.view();
    texts.push_back(hides_query_text() ? statement_label(statement.query_id, hash_statement(text))
                                       : to_utf8(std::string(text), identity.charset.view()));
  }
  return texts;
}

std::unique_ptr<HistoryCopy> BoardSource::copy_history(const HistoryRequest& request) const {
  auto copy = std::make_unique<HistoryCopy>();
  const bool was_read_without_fault = platform::try_reading_segment([&] {
    copy->copy_from(board(), request);
    copy->keeps_constants = board().global_state().keeps_constants.get() != 0;
  });

  // Reading beyond the end of a truncated segment does not always fault, because the rest of its last page
  // reads as zeroes. So the size is checked too.
  const std::optional<platform::SegmentInfo> info = platform::examine_segment(file_.segment);
  const bool is_too_short = info && info->bytes < Board::bytes_through_history(board().sizes());
  if (!was_read_without_fault || is_too_short)
    throw BoardTruncated(
        "the board {} was truncated while it was being read, which happens when the server restarts",
        file_.path);
  return copy;
}

void correct_blocked_counts(std::vector<ProcessRow>& rows) {
  // If the blockers of any process are missing, any count could be too low.
  if (std::any_of(rows.begin(), rows.end(), is_blocker_report_overdue)) {
    for (ProcessRow& row : rows) row.blocked_count.reset();
    return;
  }

  // If no row lists a process as a blocker, that process no longer blocks anybody. This holds only if no
  // list of blockers is truncated.
  std::unordered_set<int32_t> blocker_pids;
  for (const ProcessRow& row : rows) {
    if (row.unlisted_blockers != 0) return;
    if (row.blockers) blocker_pids.insert(row.blockers->begin(), row.blockers->end());
  }
  for (ProcessRow& row : rows) {
    if (row.blocked_count.has_value() && blocker_pids.count(row.pid) == 0) row.blocked_count = 0;
  }
}

}  // namespace fastpaths
