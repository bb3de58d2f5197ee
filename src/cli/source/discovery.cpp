// See discovery.h.
#include "cli/source/discovery.h"

#include <filesystem>
#include <set>

#include "cli/source/crashed_board.h"
#include "cli/source/live_board.h"
#include "cli/source/missing_board.h"
#include "cli/text/terminal.h"

namespace fastpaths {
namespace {

using Open = decltype(&LiveBoard::open);

platform::Directory find_data_directory(const std::string& path) {
  const auto directory = platform::find_directory(path.c_str());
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
  if (!platform::list_segments(kBoardPrefix, add, &paths))
    throw Failure("cannot look for boards in {}: {}", platform::kWords.shared_memory, strerror(errno));
  return paths;
}

// Collects what `open` finds for every board. If it finds nothing, the reasons are the error.
Sources search(Open open, const char* nothing_found) {
  Sources sources;
  std::vector<std::string> passed_by;
  for (const std::string& path : all_board_paths()) {
    try {
      if (auto source = open(path, std::nullopt)) sources.push_back(std::move(source));
    } catch (const NotForUs& reason) {
      passed_by.emplace_back(reason.what());
    } catch (const Failure& failure) {
      complain(failure.what());
    }
  }
  if (!sources.empty()) return sources;
  for (const std::string& reason : passed_by) complain(reason);
  throw Failure("{}", nothing_found);
}

// One, or none.
Sources open_in(Open open, const platform::Directory& directory) {
  Sources sources;
  if (auto source = open(board_name(directory).data(), directory.owner)) sources.push_back(std::move(source));
  return sources;
}

}  // namespace

Sources find_running_servers(const std::string& data_directory) {
  if (data_directory.empty())
    return search(LiveBoard::open,
                  "found no running server with pg_fastpaths in its shared_preload_libraries");
  const platform::Directory directory = find_data_directory(data_directory);
  Sources sources = open_in(LiveBoard::open, directory);
  if (sources.empty()) explain_missing_board(data_directory, board_name(directory).data());
  return sources;
}

Sources find_crashed_servers(const std::string& data_directory) {
  if (data_directory.empty()) return search(CrashedBoard::open, "found no board that a crash has left");
  Sources sources = open_in(CrashedBoard::open, find_data_directory(data_directory));
  if (sources.empty())
    throw Failure("no crash is on record for {}; {} removes the record", data_directory,
                  platform::kWords.end_of_record);
  return sources;
}

std::unique_ptr<Source> find_past(const std::string& data_directory) {
  const auto crashed_with_past = [](const std::string& directory) {
    Sources sources;
    try {
      sources = find_crashed_servers(directory);
    } catch (const Failure&) {
      return sources;  // the lack of a running server is the news
    }
    sources.erase(std::remove_if(sources.begin(), sources.end(),
                                 [](const auto& source) { return source->extent().until == 0; }),
                  sources.end());
    return sources;
  };
  Sources sources;
  try {
    sources = find_running_servers(data_directory);
  } catch (const Failure&) {
    if ((sources = crashed_with_past(data_directory)).empty()) throw;
  }
  if (sources.size() > 1) throw Failure("there are {} servers: choose one with -D", sources.size());
  if (sources.front()->extent().until == 0)
    if (Sources crashed = crashed_with_past(data_directory.empty() ? sources.front()->server().data_directory
                                                                   : data_directory);
        !crashed.empty())
      return std::move(crashed.front());
  return std::move(sources.front());
}

}  // namespace fastpaths
