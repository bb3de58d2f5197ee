// See missing_board.h.
#include "cli/source/missing_board.h"

#include <filesystem>
#include <fstream>
#include <optional>
#include <sstream>

#include "cli/text/failure.h"

namespace fastpaths {
namespace {

namespace fs = std::filesystem;

// What a process of the server has mapped, if we may look into one. It is known by its working directory and
// its System V segment, since the pid in postmaster.pid may be a container's.
std::optional<std::string> mappings_of_server(const std::string& data_directory) {
  std::error_code ignored;
  for (const auto& process : fs::directory_iterator("/proc", ignored)) {
    if (!fs::equivalent(process.path() / "cwd", data_directory, ignored)) continue;
    std::ostringstream maps;
    maps << std::ifstream(process.path() / "maps").rdbuf();
    if (maps.str().find(" /SYSV") != std::string::npos) return maps.str();
  }
  return std::nullopt;
}

}  // namespace

void explain_missing_board(const std::string& data_directory, const std::string& path) {
  std::error_code unreadable;
  if (!fs::exists(data_directory + "/postmaster.pid", unreadable) && !unreadable)
    throw Failure("no server is running in {}", data_directory);
  if (unreadable)
    throw Failure("found no board for {}, and cannot look into it: {}; run as the server's user",
                  data_directory, unreadable.message());

  const std::optional<std::string> maps = mappings_of_server(data_directory);
  if (!maps)
    throw Failure(
        "{} has a postmaster.pid, but no board and no process that can be inspected from here: no server is "
        "running, "
        "or it has another /dev/shm (run pg_fastps in its container), or pg_fastpaths is not in its "
        "shared_preload_libraries",
        data_directory);
  if (maps->find(path + " (deleted)\n") != std::string::npos)
    throw Failure(
        "the board {} was removed under the running server, perhaps by systemd's RemoveIPC; "
        "a restart makes a new one",
        path);
  if (maps->find(path + "\n") != std::string::npos)
    throw Failure(
        "the server in {} has another /dev/shm: run pg_fastps in its container, or share that directory",
        data_directory);
  throw Failure(
      "the server in {} has no board: pg_fastpaths is not in its shared_preload_libraries, "
      "or its log says why it could not make one",
      data_directory);
}

}  // namespace fastpaths
