// See live_board.h.
#include "cli/source/live_board.h"

#include <boost/algorithm/apply_permutation.hpp>
#include <numeric>

#include "board/statistics.h"
#include "cli/text/clock.h"

namespace fastpaths {
namespace {

ProcessVisibility sight_of(const BoardFile& file) {
  const Header& header = file.board.header();
  if (platform::segment_holder(file.segment) != header.postmaster_pid)
    return ProcessVisibility::kOtherNamespace;
  const auto figures = platform::process_stats(header.postmaster_pid);
  return figures && figures->start_id == header.postmaster_start_id ? ProcessVisibility::kFull
                                                                    : ProcessVisibility::kHidden;
}

// The board under this name, if the postmaster of `old` holds it.
std::optional<BoardFile> open_successor(const BoardFile& old, const std::string& path) {
  std::optional<BoardFile> next;
  try {
    next = open_board(path, old.owner);
  } catch (const Failure&) {
    return std::nullopt;  // a new postmaster is still writing it
  }
  const auto postmaster = [](const BoardFile& file) {
    return std::pair(file.board.header().postmaster_pid, file.board.header().postmaster_start_id);
  };
  if (!next || !platform::segment_holder(next->segment) || postmaster(*next) != postmaster(old))
    return std::nullopt;
  next->path = old.path;
  return next;
}

// A postmaster holds the board of its crash until the next can be read.
void refuse_if_between_boards(const std::string& path, std::optional<platform::UserId> owner) {
  std::optional<BoardFile> crashed;
  try {
    crashed = open_board(path + kCrashSuffix, owner);
  } catch (const Failure&) {
    return;  // it tells nothing of the live one
  }
  if (crashed && platform::segment_holder(crashed->segment))
    throw ServerIsDown(
        "the server of {} has crashed, and has no new board yet; if this lasts, its log says why it could "
        "not make one",
        crashed->board.header().data_directory.view());
}

// The second look is for a restart that ended during the first.
std::optional<BoardFile> open_current(const std::string& path, std::optional<platform::UserId> owner) {
  try {
    if (std::optional<BoardFile> file = open_board(path, owner); file && file->is_running()) return file;
  } catch (const Failure&) {
    refuse_if_between_boards(path, owner);  // it may be half made
    return open_board(path, owner);
  }
  refuse_if_between_boards(path, owner);
  return open_board(path, owner);
}

}  // namespace

std::unique_ptr<LiveBoard> LiveBoard::open(const std::string& path, std::optional<platform::UserId> owner) {
  std::optional<BoardFile> file = open_current(path, owner);
  if (!file) return nullptr;
  const Header& header = file->board.header();
  const ProcessVisibility visibility = sight_of(*file);
  const auto user =
      visibility == ProcessVisibility::kFull ? platform::process_user(header.postmaster_pid) : std::nullopt;
  if (!file->is_running()) {
    if (platform::segment_holder(file->segment))
      throw ServerIsDown("the server of {} is stopping or restarting", header.data_directory.view());
    throw ServerIsDown("the server of {} is gone, and has left a stale board; see pg_fastps --crash",
                       header.data_directory.view());
  }
  if (user.value_or(file->owner) != file->owner)
    throw Failure("the board {} cannot be trusted: its owner is not the postmaster's", path);
  return std::make_unique<LiveBoard>(std::move(*file), visibility);
}

BoardSource::ReferenceTime LiveBoard::reference_time() const {
  const Timestamp now = current_time();
  return {now, board().collector_is_fresh(now)};
}

bool LiveBoard::has_current_query(uint32_t /*slot*/, const BackendIdentity& /*owner*/) const {
  return is_fresh(board().shared().queries_copied_at.get(), current_time());
}

ProcessRow LiveBoard::make_postmaster_row(const ReferenceTime& reference) const {
  Process process;
  process.pid = server().postmaster_pid;
  process.owner.backend_type.assign("postmaster");
  std::array<char, TitleLine::kCapacity> buffer{};
  if (server().are_processes_visible())
    process.line.append(platform::process_title(process.pid, buffer.data(), buffer.size()));
  process.activity_begin = process.line.view().size();
  return make_row(process, reference);
}

std::vector<ProcessRow> LiveBoard::processes(ProcessScope scope) const {
  const ReferenceTime now = reference_time();
  std::vector<ProcessRow> rows;
  if (server().are_processes_visible()) {
    std::vector<int32_t> children(max_children(board()));
    const size_t count = platform::list_children(server().postmaster_pid, children.data(), children.size());
    rows.reserve(count + 1);
    for_each_process(
        board(), children.data(), count,
        [&](uint32_t proc_number) {
          return now.collector_is_fresh ? board().backend_entry(proc_number).wait.get() : Wait{};
        },
        [&](const Process& process) { rows.push_back(make_row(process, now)); });
    correct_blocked_counts(rows);
  } else {
    rows = list_children_from_board(now);
  }
  if (scope == ProcessScope::kChildrenAndPostmaster) rows.push_back(make_postmaster_row(now));
  return rows;
}

ServerTotals LiveBoard::totals() const {
  GlobalState& shared = board().shared();
  const Counts counts = total_counts(board());
  const ExitTable table = shared.exit_stats.at(board().epoch());
  ExitTable::Values exits = table.remainder();
  table.for_each([&](const ExitTable::Entry& entry, ExitTable::CellRef /*place*/) {
    ExitTable::merge(exits, entry.values);
  });

  ServerTotals totals{};
  if (board().lock_tap_works()) totals.locks = counts;
  totals.unattributed_overflows = shared.unattributed.get(board().epoch());
  const LockTableState& facts = shared.lock_table;
  totals.lock_table = {board().header().lock_capacity, std::nullopt, facts.exhaustions.get(board().epoch())};
  if (reference_time().collector_is_fresh && facts.used_at.get() != 0)
    totals.lock_table.used = facts.used.get();
  if (board().pin_tap_works()) totals.pin_spills = counts[kPinSpills];
  totals.connects = counts[kConnects];
  totals.connect_micros = counts[kConnectMicros];
  std::copy_n(&exits[kFirstBucket], kBuckets, totals.exits_by_time.begin());
  totals.exit_micros = exits[kTotalTime];
  totals.exits_since_start = shared.exits_since_start.get();
  for (size_t i = 0; i < kWaitTypes.size(); ++i) totals.sampled_ms[i] = shared.sampled_ms[i].get();
  totals.lock_manager_ms = shared.sampled_ms.back().get();
  totals.collector_is_up = reference_time().collector_is_fresh;
  totals.is_in_recovery = shared.in_recovery.get() != 0;
  return totals;
}

std::optional<Timestamp> LiveBoard::running_since() const {
  if (!file_.is_running()) return std::nullopt;
  return board().header().made_at;
}

std::vector<std::string> LiveBoard::warnings() const {
  const Timestamp now = current_time();
  const bool is_sampling = board().collector_is_fresh(now) || is_fresh(board().header().made_at, now);
  if (is_sampling || !is_live() || board().shared().is_stopping.get() != 0) return {};
  return {"the server's collector is not running, so nothing is being sampled"};
}

// The postmaster lets go of a board only once it holds the next, which may have crashed in its turn.
void LiveBoard::reopen_if_restarted() {
  if (platform::segment_holder(file_.segment)) return;
  for (const char* suffix : {"", kCrashSuffix}) {
    if (std::optional<BoardFile> next = open_successor(file_, file_.path + suffix)) {
      file_ = std::move(*next);
      return;
    }
  }
  throw Failure("the server of {} is gone: its postmaster (PID {}) has exited", server().data_directory,
                server().postmaster_pid);
}

std::vector<ProcessRow> list_processes(const LiveBoards& boards, ProcessScope scope) {
  std::vector<ProcessRow> rows;
  for (const auto& source : boards) {
    std::vector<ProcessRow> more = source->processes(scope);
    if (rows.empty())
      rows = std::move(more);
    else
      std::move(more.begin(), more.end(), std::back_inserter(rows));
  }
  // Rows are slow to move.
  std::vector<size_t> order(rows.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](size_t a, size_t b) { return rows[a].pid < rows[b].pid; });
  boost::algorithm::apply_permutation(rows, order);
  return rows;
}

std::vector<TimedTitle> title_history(const LiveBoards& boards, const std::vector<ProcessRow>& rows) {
  std::vector<TimedTitle> titles;
  for (const ProcessRow& row : rows)
    for (const auto& source : boards)
      if (&source->server() == row.server)
        for (const TimedTitle& title : source->title_history(row)) titles.push_back(title);
  return titles;
}

}  // namespace fastpaths
