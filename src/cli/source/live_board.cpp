// See live_board.h.
#include "cli/source/live_board.h"

#include "cli/source/blockers.h"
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

std::unique_ptr<Source> LiveBoard::open(const std::string& path, std::optional<platform::UserId> owner) {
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

BoardSource::Moment LiveBoard::moment() const {
  const Timestamp now = current_time();
  return {now, board().collector_is_fresh(now)};
}

bool LiveBoard::has_current_query(uint32_t /*slot*/, const BackendIdentity& /*owner*/) const {
  return is_fresh(board().shared().queries_copied_at.get(), current_time());
}

std::vector<Row> LiveBoard::processes(Wanted wanted) const {
  const Moment now = moment();
  std::vector<Row> rows;
  if (server().are_processes_visible()) {
    std::vector<int32_t> children(max_children(board()));
    const size_t count = platform::list_children(server().postmaster, children.data(), children.size());
    rows.reserve(count + 1);
    for_each_process(
        board(), children.data(), count,
        [&](uint32_t proc_number) {
          return now.collector_is_fresh ? board().backend_entry(proc_number).wait.get() : Wait{};
        },
        [&](const Process& process) { rows.push_back(row_of(process, now)); });
    correct_blocked_counts(rows);
  } else {
    rows = rows_on_board(now);
  }
  if (wanted.postmaster) rows.push_back(postmaster_row(now));
  return rows;
}

std::vector<std::string> LiveBoard::caveats() const {
  const Timestamp now = current_time();
  const bool is_sampling = board().collector_is_fresh(now) || is_fresh(started_at(), now);
  if (is_sampling || !is_current() || board().shared().is_stopping.get() != 0) return {};
  return {"the server's collector is not running, so nothing is being sampled"};
}

// The postmaster lets go of a board only once it holds the next, which may have crashed in its turn.
void LiveBoard::follow() {
  if (platform::segment_holder(file_.segment)) return;
  for (const char* suffix : {"", kCrashSuffix}) {
    if (std::optional<BoardFile> next = open_successor(file_, file_.path + suffix)) {
      file_ = std::move(*next);
      return;
    }
  }
  throw Failure("the server of {} is gone: its postmaster (PID {}) has exited", server().data_directory,
                server().postmaster);
}

}  // namespace fastpaths
