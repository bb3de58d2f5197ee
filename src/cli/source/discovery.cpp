// Implements discovery.h by the names of the boards, and by the saved history in a data directory.
#include "cli/source/discovery.h"

#include <filesystem>
#include <fstream>
#include <set>

#include "cli/source/recording.h"
#include "cli/source/saved_history_source.h"
#include "cli/text/output.h"

namespace fastpaths {
namespace {

// `Source` is LiveBoard or CrashedBoard.
template <class Source>
using BoardOpener = std::unique_ptr<Source> (*)(const std::string& path,
                                                std::optional<platform::UserId> owner);

platform::FileInfo find_data_directory(const std::string& path) {
  const auto directory = platform::stat_file(path.c_str());
  if (!directory) throw Failure("cannot find the data directory {}: {}", path, strerror(errno));
  if (!directory->is_directory) throw Failure("{} is not a directory", path);
  return *directory;
}

// The path of each board, live or kept, without any kCrashSuffix.
std::set<std::string> all_board_paths() {
  std::set<std::string> paths;
  const auto add = [](const char* name, void* to) {
    std::filesystem::path path = name;
    if (path.extension() == kCrashSuffix) path.replace_extension();
    static_cast<decltype(paths)*>(to)->insert(path.string());
  };
  if (!platform::list_segments(kBoardNamePrefix, add, &paths))
    throw Failure("cannot look for boards in {}: {}", platform::kSystemTerms.shared_memory, strerror(errno));
  return paths;
}

// Collects what `open` finds for every board. If it finds nothing, the reasons go with the error.
template <class Source>
std::vector<std::unique_ptr<Source>> search(BoardOpener<Source> open, const char* nothing_found) {
  std::vector<std::unique_ptr<Source>> sources;
  std::vector<std::string> faults;
  std::vector<std::string> passed_by;
  for (const std::string& path : all_board_paths()) {
    try {
      if (auto source = open(path, std::nullopt)) sources.push_back(std::move(source));
    } catch (const SkippableFailure& reason) {
      passed_by.emplace_back(reason.what());
    } catch (const Failure& failure) {
      faults.emplace_back(failure.what());
    }
  }
  if (!sources.empty()) {
    for (const std::string& fault : faults) print_warning(fault);
    return sources;
  }
  if (faults.empty()) throw with_reasons(ServerIsDown("{}", nothing_found), passed_by);
  faults.insert(faults.end(), passed_by.begin(), passed_by.end());
  throw with_reasons(Failure("{}", nothing_found), faults);
}

// One, or none.
template <class Source>
std::vector<std::unique_ptr<Source>> open_in(BoardOpener<Source> open, const platform::FileInfo& directory) {
  std::vector<std::unique_ptr<Source>> sources;
  if (auto source = open(board_name(directory).data(), directory.owner)) sources.push_back(std::move(source));
  return sources;
}

template <class Source>
std::unique_ptr<Source> only_one(std::vector<std::unique_ptr<Source>> sources) {
  if (sources.size() > 1) throw Failure("there are {} servers: choose one with -D", sources.size());
  return sources.empty() ? nullptr : std::move(sources.front());
}

// The newest past that a server which is not running has left in shared memory. Null if there is none.
std::unique_ptr<BlockHistorySource> find_past_on_old_boards(const std::string& data_directory) {
  try {
    return only_one(data_directory.empty()
                        ? search(CrashedBoard::open_for_history, "found no board")
                        : open_in(CrashedBoard::open_for_history, find_data_directory(data_directory)));
  } catch (const Failure&) {
    return nullptr;  // the lack of a running server is the news
  }
}

// Likewise, in shared memory or in its data directory. `caveat` goes with a saved history.
std::unique_ptr<BlockHistorySource> find_past_left_behind(const std::string& data_directory,
                                                          const std::string& warning) {
  std::unique_ptr<BlockHistorySource> on_board = find_past_on_old_boards(data_directory);
  if (data_directory.empty()) return on_board;
  std::unique_ptr<SavedHistorySource> saved;
  try {
    saved = SavedHistorySource::open_in_data_directory(data_directory);
  } catch (const Failure&) {
    if (!on_board) throw;
  }
  if (!saved || (on_board && on_board->generation() >= saved->generation())) return on_board;
  if (!warning.empty()) saved->add_warning(warning);
  return saved;
}

// The eighth line of postmaster.pid has the status that pg_ctl waits for.
bool has_finished_starting(const std::string& data_directory) {
  std::ifstream file(data_directory + "/postmaster.pid");
  std::string line;
  for (int number = 1; number <= 8; ++number)
    if (!std::getline(file, line)) return false;
  return starts_with(line, "ready") || starts_with(line, "standby");
}

// Throws a Failure that says why a data directory has no board. `path` is where the board would be.
[[noreturn]] void explain_missing_board(const std::string& data_directory, const std::string& path) {
  using platform::kSystemTerms;
  using platform::SegmentUse;
  std::error_code unreadable;
  if (!std::filesystem::exists(std::filesystem::u8path(data_directory) / "postmaster.pid", unreadable) &&
      !unreadable)
    throw ServerIsDown("no server is running in {}", data_directory);
  if (unreadable)
    throw Failure("found no board for {}, and cannot look into it: {}; run as the server's user",
                  data_directory, unreadable.message());

  const SegmentUse use = platform::find_segment_use(data_directory.c_str(), path.c_str());
  if (use == SegmentUse::kNoServerVisible)
    throw ServerIsDown(
        "{} has a postmaster.pid, but no board and no process that can be inspected from here: no server is "
        "running, or it has another {}{}, or pg_fastpaths is not in its "
        "shared_preload_libraries",
        data_directory, kSystemTerms.shared_memory,
        platform::kIsUnix ? " (run pg_fastps in its container)" : "");
  if (!has_finished_starting(data_directory))
    throw ServerIsDown("the server in {} is starting or stopping", data_directory);
  if (use == SegmentUse::kMappedButRemoved)
    throw NoUsableBoard(
        "the board {} was removed under the running server, perhaps by {}; a restart makes a new one", path,
        kSystemTerms.usual_remover);
  if (use == SegmentUse::kMapped)
    throw NoUsableBoard(
        "the server in {} has another {}: run pg_fastps in its container, or share that directory",
        data_directory, kSystemTerms.shared_memory);
  throw NoUsableBoard(
      "the server in {} has no board: pg_fastpaths is not in its shared_preload_libraries, "
      "or its log says why it could not make one",
      data_directory);
}

}  // namespace

LiveBoards find_running_servers(const std::string& data_directory) {
  if (data_directory.empty())
    return search(LiveBoard::open,
                  "found no running server with pg_fastpaths in its shared_preload_libraries");
  const platform::FileInfo directory = find_data_directory(data_directory);
  LiveBoards sources = open_in(LiveBoard::open, directory);
  if (sources.empty()) explain_missing_board(data_directory, board_name(directory).data());
  return sources;
}

std::unique_ptr<LiveBoard> find_running_server(const std::string& data_directory) {
  return only_one(find_running_servers(data_directory));
}

CrashedBoards find_crashed_servers(const std::string& data_directory) {
  if (data_directory.empty()) return search(CrashedBoard::open, "found no board that a crash has left");
  CrashedBoards sources = open_in(CrashedBoard::open, find_data_directory(data_directory));
  if (sources.empty())
    throw Failure("no crash is on record for {}; {} removes the record", data_directory,
                  platform::kSystemTerms.end_of_record);
  return sources;
}

std::unique_ptr<BlockHistorySource> find_history(const std::string& data_directory) {
  try {
    return find_running_server(data_directory);
  } catch (const NoUsableBoard& failure) {
    const std::string warning =
        fmt::format("this is only the history that was saved at the last stop: {}", failure.what());
    if (auto history = find_past_left_behind(data_directory, warning)) return history;
    throw;
  } catch (const ServerIsDown& failure) {
    if (auto history = find_past_left_behind(data_directory, "")) return history;
    if (!data_directory.empty()) throw;
    throw with_reasons(
        ServerIsDown("{}; for the history of one that is down, name its data directory with -D",
                     failure.what()),
        failure.reasons);
  }
}

std::unique_ptr<HistorySource> open_history_file(const std::string& path) {
  if (std::unique_ptr<SavedHistorySource> saved = SavedHistorySource::open(path)) return saved;
  return std::make_unique<Recording>(path);
}

}  // namespace fastpaths
