// Opens the board (the extension's shared memory segment) of a running server, lists the server's processes,
// and sums its statistics.
//
// After a crash, the postmaster adds kCrashSuffix to the name of its board and creates a new board. It holds
// its lock on the old board until the new one is ready. That is how this file tells a restart from the death
// of the postmaster.
#include "cli/source/live_board.h"

#include <boost/algorithm/apply_permutation.hpp>
#include <numeric>
#include <set>

#include "board/statistics.h"
#include "cli/source/queue_rows.h"
#include "cli/text/clock.h"

namespace fastpaths {
namespace {

ProcessVisibility check_process_visibility(const BoardFile& file) {
  // The postmaster holds a lock on the board. The kernel reports the lock's holder by its pid in our
  // namespace, whereas the header has the pid in the server's namespace.
  const BoardHeader& header = file.board.header();
  if (platform::segment_holder(file.segment) != header.postmaster_pid)
    return ProcessVisibility::kOtherNamespace;

  const std::optional<platform::ProcessStats> stats = platform::process_stats(header.postmaster_pid);
  const bool is_postmaster_visible =
      stats && !stats->is_restricted && stats->start_id == header.postmaster_start_id;
  return is_postmaster_visible ? ProcessVisibility::kFull : ProcessVisibility::kHidden;
}

bool have_same_postmaster(const BoardFile& a, const BoardFile& b) {
  return a.board.header().postmaster_pid == b.board.header().postmaster_pid &&
         a.board.header().postmaster_start_id == b.board.header().postmaster_start_id;
}

// Throws ServerIsDown if the server has crashed, and its postmaster has not finished creating the next board.
void throw_if_restarting(const std::string& path, std::optional<platform::UserId> expected_owner) {
  const std::optional<BoardFile> crashed = try_open_board(path + kCrashSuffix, expected_owner);
  if (crashed && crashed->is_held_by_postmaster())
    throw ServerIsDown(
        "the server of {} has crashed, and has no new board yet; if this persists, see the server's log for "
        "the reason",
        crashed->board.header().data_directory.view());
}

// Like open_board(), but if the board is missing or unusable because of a restart, the error says so.
std::optional<BoardFile> open_current_board(const std::string& path,
                                            std::optional<platform::UserId> expected_owner) {
  if (std::optional<BoardFile> file = try_open_board(path, expected_owner); file && file->is_running())
    return file;
  throw_if_restarting(path, expected_owner);

  // A restart may have finished since the first attempt. If not, this call reports what is wrong.
  return open_board(path, expected_owner);
}

// Sums the exit statistics of all backend types.
ExitTable::Values sum_exit_stats(const Board& board) {
  const ExitTable table = board.global_state().exit_stats.in_epoch(board.epoch());
  ExitTable::Values sums = table.remainder();
  table.for_each([&](const ExitTable::Entry& entry, ExitTable::CellRef /*cell*/) {
    ExitTable::merge(sums, entry.values);
  });
  return sums;
}

template <class Summary>
std::optional<Summary> read_if_fresh(const Seqlock<Summary>& published) {
  const Summary summary = published.get();
  if (!is_fresh(summary.measured_at, current_time())) return std::nullopt;
  return summary;
}

// A ProcessRow is slow to move, so this sorts the indexes of the rows, and then puts the rows in that order.
void sort_by_pid(std::vector<ProcessRow>& rows) {
  std::vector<size_t> order(rows.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](size_t a, size_t b) { return rows[a].pid < rows[b].pid; });
  boost::algorithm::apply_permutation(rows, order);
}

// Whether the collector has just seen a short wait for which the rows name no blocker, because the process
// has moved on since, or because its blockers have not been looked up yet.
bool has_unexplained_short_wait(const Board& board, const std::vector<ProcessRow>& rows, Timestamp now) {
  std::set<int32_t> explained_pids;
  for (const ProcessRow& row : rows) {
    if (row.is_blocked() && row.blockers) explained_pids.insert(row.pid);
  }
  for (uint32_t proc_number = 0; proc_number < board.sizes().backend_entries; ++proc_number) {
    const Wait wait = board.backend_entry(proc_number).wait.get();
    const bool is_short = wait.since <= 0 || now - wait.since < kLongWaitTime;
    if (wait.kind == kLockWait && is_short && explained_pids.count(wait.pid) == 0) return true;
  }
  return false;
}

}  // namespace

std::unique_ptr<LiveBoard> LiveBoard::open(const std::string& path,
                                           std::optional<platform::UserId> expected_owner) {
  std::optional<BoardFile> file = open_current_board(path, expected_owner);
  if (!file) return nullptr;
  const BoardHeader& header = file->board.header();

  // We look up the postmaster's process first, and only then check that the server is running. In the other
  // order, the postmaster could exit in between, and would then appear to be hidden or in a container.
  const ProcessVisibility visibility = check_process_visibility(*file);
  std::optional<platform::UserId> postmaster_user;
  if (visibility == ProcessVisibility::kFull) postmaster_user = platform::process_user(header.postmaster_pid);

  if (!file->is_running()) {
    if (file->is_held_by_postmaster())
      throw ServerIsDown("the server of {} is stopping or restarting", header.data_directory.view());
    throw ServerIsDown("the server of {} is gone, and has left a stale board; see pg_fastps --crash",
                       header.data_directory.view());
  }
  if (postmaster_user && *postmaster_user != file->owner)
    throw Failure("the board {} cannot be trusted: it does not belong to the user who runs the postmaster",
                  path);
  return std::make_unique<LiveBoard>(std::move(*file), visibility);
}

void LiveBoard::reopen_if_restarted() {
  if (file_.is_held_by_postmaster()) return;

  // If the postmaster is alive, it holds a newer board. After a second crash, that board has the suffix too.
  for (const char* suffix : {"", kCrashSuffix}) {
    std::optional<BoardFile> newer = try_open_board(file_.path + suffix, file_.owner);
    if (newer && newer->is_held_by_postmaster() && have_same_postmaster(*newer, file_)) {
      newer->path = file_.path;  // without the suffix, so that the next call tries both names again
      file_ = std::move(*newer);
      return;
    }
  }
  throw Failure("the server of {} is gone: its postmaster (PID {}) has exited", server().data_directory,
                server().postmaster_pid);
}

BoardSource::ReferenceTime LiveBoard::reference_time() const {
  const Timestamp now = current_time();
  return {now, board().collector_is_fresh(now)};
}

bool LiveBoard::has_current_query(uint32_t /*proc_number*/, const BackendIdentity& /*identity*/) const {
  // The collector (our background worker) updates the statements of all backends together, so the answer is
  // the same for every backend.
  return is_fresh(board().global_state().queries_copied_at.get(), current_time());
}

// Combines the board with the operating system's list of the postmaster's children.
std::vector<ProcessRow> LiveBoard::list_visible_children(const ReferenceTime& reference) const {
  std::vector<int32_t> pids(max_children(board()));
  const size_t child_count = platform::list_children(server().postmaster_pid, pids.data(), pids.size());

  std::vector<ProcessRow> rows;
  rows.reserve(child_count + 1);  // the caller may add the postmaster
  const auto read_wait = [&](uint32_t proc_number) {
    return reference.collector_is_running ? board().backend_entry(proc_number).wait.get() : Wait{};
  };
  const auto add_row = [&](const Process& process) { rows.push_back(make_row(process, reference)); };
  for_each_process(board(), pids.data(), child_count, read_wait, add_row);
  correct_blocked_counts(rows);
  return rows;
}

ProcessRow LiveBoard::make_postmaster_row(const ReferenceTime& reference) const {
  Process process;
  process.pid = server().postmaster_pid;
  process.identity.backend_type.assign("postmaster");
  if (server().are_processes_visible()) {
    std::array<char, TitleLine::kCapacity> buffer{};
    process.line.append(platform::process_title(process.pid, buffer.data(), buffer.size()));
  }
  process.activity_offset = process.line.view().size();  // the postmaster's title has no activity
  return make_row(process, reference);
}

std::vector<ProcessRow> LiveBoard::processes(ProcessScope scope) const {
  const ReferenceTime now = reference_time();
  std::vector<ProcessRow> rows =
      server().are_processes_visible() ? list_visible_children(now) : list_children_from_board(now);
  if (scope == ProcessScope::kChildrenAndPostmaster) rows.push_back(make_postmaster_row(now));
  return rows;
}

std::optional<ProcessRow> LiveBoard::find_process(int32_t pid) const {
  const ReferenceTime now = reference_time();
  std::optional<ProcessRow> row;
  const auto read_wait = [&](uint32_t proc_number) {
    return now.collector_is_running ? board().backend_entry(proc_number).wait.get() : Wait{};
  };
  int32_t child = pid;  // for_each_process() overwrites its list
  for_each_process(board(), &child, /*child_count=*/1, read_wait, [&](const Process& process) {
    if (process.pid == pid) row = make_row(process, now);
  });
  return row;
}

ServerTotals LiveBoard::totals() const {
  const GlobalState& global = board().global_state();
  const Counts counts = total_counts_since_reset(board());
  const ExitTable::Values exit_sums = sum_exit_stats(board());

  ServerTotals totals{};
  // Locks and pins are counted by taps, our callbacks in each backend's private hash tables. If a tap does
  // not work, its counts are unknown.
  if (board().lock_tap_works()) totals.locks = counts;
  totals.unattributed_overflows = global.unattributed_overflows.get(board().epoch());

  totals.lock_table.capacity = board().header().lock_capacity;
  totals.lock_table.exhaustions = global.lock_table.exhaustions.get(board().epoch());
  if (reference_time().collector_is_running && global.lock_table.measured_at.get() != 0)
    totals.lock_table.used = global.lock_table.used.get();

  if (board().pin_tap_works()) totals.pin_spills = counts[kPinSpills];
  totals.connects = counts[kConnects];
  totals.connect_micros = counts[kConnectMicros];
  std::copy_n(&exit_sums[kFirstExitBucket], kExitBucketCount, totals.exit_time_histogram.begin());
  totals.exit_micros = exit_sums[kTotalExitMicros];
  totals.exits_since_start = global.exits_since_start.load();

  // The board's array has an element for each wait event type, and a last one for LWLock:LockManager.
  for (size_t i = 0; i < kWaitEventTypes.size(); ++i) totals.sampled_ms[i] = global.sampled_ms[i].get();
  totals.lock_manager_ms = global.sampled_ms.back().get();

  for (size_t kind = 0; kind < kErrorKindCount; ++kind) totals.errors[kind] = global.errors[kind].get();
  totals.counts_errors = global.counts_errors.get() != 0;
  totals.counts_refused_connections = board().header().counts_refused_connections != 0;
  const Timestamp standby_wait_since = global.standby_wait_since.get();
  if (standby_wait_since != 0)
    totals.standby_wait_micros = std::max<int64_t>(current_time() - standby_wait_since, 0);

  totals.horizon = read_if_fresh(global.limits.horizon);
  totals.multixacts = read_if_fresh(global.limits.multixacts);
  totals.memory = read_if_fresh(global.limits.memory);
  for (size_t kind = 0; kind < kLimitKindCount; ++kind)
    totals.calls_past_limits[kind] = global.limits.calls_since_start[kind].get();
  totals.slower_plans = global.limits.slower_plans.get();

  totals.collector_is_up = reference_time().collector_is_running;
  totals.is_in_recovery = global.in_recovery.get() != 0;
  return totals;
}

std::vector<ProcessRow> LiveBoard::with_consistent_queues(std::vector<ProcessRow> rows) const {
  const Timestamp now = current_time();
  if (!board().collector_is_fresh(now) || !has_unexplained_short_wait(board(), rows, now)) return rows;

  const TemporaryMemoryScope scope;
  std::vector<char> buffer(kMaxScanResultBytes);
  ScanResultHeader scan{};
  const std::string_view bytes = board().scan_result().load(scan, buffer.data());
  const size_t processes_offset = size_t{scan.blame_bytes} + scan.text_bytes;
  const bool is_usable = scan.blocked_count != 0 && scan.omitted_count == 0 &&
                         processes_offset <= bytes.size() && std::abs(now - scan.scanned_at) < kLongWaitTime;
  if (!is_usable) return rows;

  QueueSample queues{};
  queues.snapshot.taken_at = scan.scanned_at;
  for_each_record<QueuedProcess>(bytes.substr(processes_offset),
                                 [&](const QueuedProcess& process) { queues.processes.push_back(process); });
  if (!hides_query_text()) {
    queues.texts = series(kAllTime, block_type_mask({kTextBlock})).texts;
    for_each_record<StatementTextRecord>(
        bytes.substr(scan.blame_bytes, scan.text_bytes),
        [&](const StatementTextRecord& text) { queues.texts[text.key] = text; });
  }
  std::vector<ProcessRow> scanned_rows =
      queues_to_rows(server(), queues, scan.scanned_at, hides_query_text());

  // The scan does not have the clients' addresses, their counts and their whole titles.
  for (ProcessRow& scanned : scanned_rows) {
    const auto live =
        std::find_if(rows.begin(), rows.end(), [&](const ProcessRow& row) { return row.pid == scanned.pid; });
    if (live == rows.end()) continue;
    scanned.client = live->client;
    scanned.overflows = live->overflows;
    scanned.proc_number = live->proc_number;
    if (live->activity == scanned.activity) scanned.command = live->command;
  }
  return scanned_rows;
}

AdviceInput LiveBoard::read_advice_input(Window window, bool starts_at_reset) const {
  LiveAdviceRequest request{};
  request.window = window;
  request.now = current_time();
  request.hidden_texts = TextsToWipe::kNone;
  request.starts_at_reset = starts_at_reset && board().has_been_reset();
  request.reads_page_tables = server().are_processes_visible();
  return read_live_advice_input(board(), request);
}

std::optional<Timestamp> LiveBoard::running_since() const {
  if (!file_.is_running()) return std::nullopt;
  return board().header().created_at;
}

std::vector<std::string> LiveBoard::warnings() const {
  const Timestamp now = current_time();
  if (board().collector_is_fresh(now)) return {};

  // It is normal for the collector (the background worker that samples the processes) to be missing while the
  // server starts or stops.
  const bool has_just_started = is_fresh(board().header().created_at, now);
  if (has_just_started || !is_live() || board().global_state().is_stopping.get() != 0) return {};
  return {"the server's collector is not running, so nothing is being sampled"};
}

std::vector<ProcessRow> list_processes(const LiveBoards& boards, ProcessScope scope) {
  std::vector<ProcessRow> rows;
  for (const auto& board : boards) {
    std::vector<ProcessRow> server_rows = board->processes(scope);
    if (rows.empty())
      rows = std::move(server_rows);  // usually there is one server, and then no row has to be moved
    else
      std::move(server_rows.begin(), server_rows.end(), std::back_inserter(rows));
  }
  sort_by_pid(rows);
  return rows;
}

std::vector<TimedTitle> title_history(const LiveBoards& boards, const std::vector<ProcessRow>& rows) {
  std::vector<TimedTitle> titles;
  for (const ProcessRow& row : rows) {
    for (const auto& board : boards) {
      if (row.server != &board->server()) continue;
      const std::vector<TimedTitle> process_titles = board->title_history(row);
      titles.insert(titles.end(), process_titles.begin(), process_titles.end());
    }
  }
  return titles;
}

}  // namespace fastpaths
