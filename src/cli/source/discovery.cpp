// Finds servers without connecting to them. A server's board (the extension's shared memory segment) is named
// after the device and inode of the data directory. So a board can be found from that directory, or by
// listing all shared memory segments with our prefix. If a server has no board, this file works out why.
#include "cli/source/discovery.h"

#include <filesystem>
#include <fstream>
#include <set>

#include "cli/source/recording.h"
#include "cli/source/saved_history_source.h"
#include "cli/text/output.h"

namespace fastpaths {
namespace {

// ---- Opening boards ----
//
// `Source` is LiveBoard or CrashedBoard.

// A function such as LiveBoard::open(). It returns null if there is no suitable board at `path`.
template <class Source>
using BoardOpener = std::unique_ptr<Source> (*)(const std::string& path,
                                                std::optional<platform::UserId> expected_owner);

platform::FileInfo stat_data_directory(const std::string& path) {
  const std::optional<platform::FileInfo> directory = platform::stat_file(path.c_str());
  if (!directory) throw Failure("cannot find the data directory {}: {}", path, strerror(errno));
  if (!directory->is_directory) throw Failure("{} is not a directory", path);
  return *directory;
}

// Returns one path for each server that has a live or a crashed board. The path never has kCrashSuffix.
std::set<std::string> list_board_paths() {
  const auto add_path = [](const char* segment_name, void* path_set) {
    std::filesystem::path path = segment_name;
    if (path.extension() == kCrashSuffix) path.replace_extension();
    static_cast<std::set<std::string>*>(path_set)->insert(path.string());
  };
  std::set<std::string> paths;
  if (platform::list_segments(kBoardNamePrefix, add_path, &paths)) return paths;
  if (errno == EACCES) throw Failure("cannot look for boards: permission denied; run as the server's user");
  throw Failure("cannot look for boards in {}: {}", platform::kSystemTerms.shared_memory, strerror(errno));
}

// Opens the boards of all servers. If none can be opened, this throws a failure with `not_found_message`,
// which also lists why each board was rejected. The failure is a ServerIsDown unless some board had an error
// that is not a SkippableFailure.
template <class Source>
std::vector<std::unique_ptr<Source>> open_all_boards(BoardOpener<Source> open,
                                                     const char* not_found_message) {
  std::vector<std::unique_ptr<Source>> boards;
  std::vector<std::string> errors;
  std::vector<std::string> skip_reasons;
  for (const std::string& path : list_board_paths()) {
    try {
      std::unique_ptr<Source> board = open(path, /*expected_owner=*/std::nullopt);
      if (board) boards.push_back(std::move(board));
    } catch (const SkippableFailure& failure) {
      skip_reasons.emplace_back(failure.what());
    } catch (const Failure& failure) {
      errors.emplace_back(failure.what());
    }
  }
  if (!boards.empty()) {
    for (const std::string& error : errors) print_warning(error);
    return boards;
  }
  if (errors.empty()) throw with_reasons(ServerIsDown("{}", not_found_message), skip_reasons);
  errors.insert(errors.end(), skip_reasons.begin(), skip_reasons.end());
  throw with_reasons(Failure("{}", not_found_message), errors);
}

// Returns null if the data directory has no suitable board.
template <class Source>
std::unique_ptr<Source> open_board_of_directory(BoardOpener<Source> open,
                                                const platform::FileInfo& directory) {
  return open(board_name(directory).data(), directory.owner);
}

// `boards` must not be empty.
template <class Source>
std::unique_ptr<Source> require_single_server(std::vector<std::unique_ptr<Source>> boards) {
  if (boards.size() > 1) throw Failure("there are {} servers: choose one with -D", boards.size());
  return std::move(boards.front());
}

// ---- The history of a server that has no live board ----
//
// The activity history (the samples of earlier activity) can then be in two places. An old board is left in
// shared memory by a crash, or by a stop that could not save the history. The saved history is a file that
// the server writes to its data directory at shutdown.

// Returns null if no old board has a history. Errors are ignored, because it is more useful for the caller to
// report that the server is not running.
std::unique_ptr<BlockHistorySource> find_history_on_old_board(const std::string& data_directory) {
  try {
    if (data_directory.empty())
      return require_single_server(open_all_boards(CrashedBoard::open_for_history, "found no board"));
    return open_board_of_directory(CrashedBoard::open_for_history, stat_data_directory(data_directory));
  } catch (const Failure&) {
    return nullptr;
  }
}

// Returns the history on an old board or the saved history, whichever is newer, or null if there is neither.
// A non-empty `warning_if_saved` is shown to the user if the saved history is chosen.
std::unique_ptr<BlockHistorySource> find_old_history(const std::string& data_directory,
                                                     const std::string& warning_if_saved) {
  std::unique_ptr<BlockHistorySource> old_board = find_history_on_old_board(data_directory);
  if (data_directory.empty()) return old_board;

  std::unique_ptr<SavedHistorySource> saved;
  try {
    saved = SavedHistorySource::open_in_data_directory(data_directory);
  } catch (const Failure&) {
    // An unusable file is an error only if there is nothing else to read.
    if (!old_board) throw;
  }
  if (!saved) return old_board;
  if (old_board && old_board->generation() >= saved->generation()) return old_board;
  if (!warning_if_saved.empty()) saved->add_warning(warning_if_saved);
  return saved;
}

// ---- Explaining why there is no board ----

// Reads the postmaster's status from postmaster.pid, as pg_ctl does.
bool is_postmaster_ready(const std::string& data_directory) {
  constexpr int kStatusLine = 8;  // the server's LOCK_FILE_LINE_PM_STATUS
  std::ifstream file(data_directory + "/postmaster.pid");
  std::string line;
  for (int line_number = 1; line_number <= kStatusLine; ++line_number) {
    if (!std::getline(file, line)) return false;
  }
  return starts_with(line, "ready") || starts_with(line, "standby");
}

// Throws a Failure that says why the data directory has no board at `board_path`.
[[noreturn]] void explain_missing_board(const std::string& data_directory, const std::string& board_path) {
  using platform::kSystemTerms;
  using platform::SegmentUse;

  std::error_code error;
  const bool has_pid_file =
      std::filesystem::exists(std::filesystem::u8path(data_directory) / "postmaster.pid", error);
  if (error)
    throw Failure("found no board for {}, and cannot read that directory: {}; run as the server's user",
                  data_directory, error.message());
  if (!has_pid_file) throw ServerIsDown("no server is running in {}", data_directory);

  const SegmentUse use = platform::find_segment_use(data_directory.c_str(), board_path.c_str());
  if (use == SegmentUse::kNoServerVisible)
    throw ServerIsDown(
        "{} has a postmaster.pid, but no board and no visible server process: either no server is running, "
        "or it uses another {}{}, or pg_fastpaths is not in its shared_preload_libraries",
        data_directory, kSystemTerms.shared_memory,
        platform::kIsUnix ? " (run pg_fastps in its container)" : "");
  if (!is_postmaster_ready(data_directory))
    throw ServerIsDown("the server in {} is starting or stopping", data_directory);
  if (use == SegmentUse::kMappedButRemoved)
    throw NoUsableBoard(
        "the board {} was removed while the server was running, perhaps by {}; "
        "restart the server to create a new one",
        board_path, kSystemTerms.likely_cause_of_removal);
  // The server has a board that we cannot open by its name, so the board is in other shared memory than ours.
  if (use == SegmentUse::kMapped)
    throw NoUsableBoard(
        "the server in {} uses another {}: run pg_fastps in its container, or share that directory",
        data_directory, kSystemTerms.shared_memory);
  throw NoUsableBoard(
      "the server in {} has no board: either pg_fastpaths is not in its shared_preload_libraries, "
      "or the board could not be created and the server's log says why",
      data_directory);
}

}  // namespace

LiveBoards find_running_servers(const std::string& data_directory) {
  if (data_directory.empty())
    return open_all_boards(LiveBoard::open,
                           "found no running server with pg_fastpaths in its shared_preload_libraries");

  const platform::FileInfo directory = stat_data_directory(data_directory);
  std::unique_ptr<LiveBoard> board = open_board_of_directory(LiveBoard::open, directory);
  if (!board) explain_missing_board(data_directory, board_name(directory).data());
  LiveBoards boards;
  boards.push_back(std::move(board));
  return boards;
}

std::unique_ptr<LiveBoard> find_running_server(const std::string& data_directory) {
  return require_single_server(find_running_servers(data_directory));
}

CrashedBoards find_crashed_servers(const std::string& data_directory) {
  if (data_directory.empty())
    return open_all_boards(CrashedBoard::open, "found no board of a crashed server");

  std::unique_ptr<CrashedBoard> board =
      open_board_of_directory(CrashedBoard::open, stat_data_directory(data_directory));
  if (!board)
    throw Failure("no crash is on record for {}; {} removes the record", data_directory,
                  platform::kSystemTerms.what_removes_crashed_board);
  CrashedBoards boards;
  boards.push_back(std::move(board));
  return boards;
}

std::unique_ptr<BlockHistorySource> find_history(const std::string& data_directory) {
  try {
    return find_running_server(data_directory);
  } catch (const NoUsableBoard& failure) {
    const std::string warning =
        fmt::format("this is only the history that was saved at the last stop: {}", failure.what());
    if (auto history = find_old_history(data_directory, warning)) return history;
    throw;
  } catch (const ServerIsDown& failure) {
    if (auto history = find_old_history(data_directory, /*warning_if_saved=*/"")) return history;
    if (!data_directory.empty()) throw;
    const ServerIsDown failure_with_hint(
        "{}; to read the history of a stopped server, name its data directory with -D", failure.what());
    throw with_reasons(failure_with_hint, failure.reasons);
  }
}

std::unique_ptr<HistorySource> open_history_file(const std::string& path) {
  if (std::unique_ptr<SavedHistorySource> saved = SavedHistorySource::open(path)) return saved;
  return std::make_unique<Recording>(path);
}

}  // namespace fastpaths
