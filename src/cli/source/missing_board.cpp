// See missing_board.h.
#include "cli/source/missing_board.h"

#include <filesystem>
#include <fstream>

#include "cli/source/board_file.h"
#include "platform/platform.h"

namespace fastpaths {
namespace {

// The eighth line of postmaster.pid has the status that pg_ctl waits for.
bool has_finished_starting(const std::string& data_directory) {
  std::ifstream file(data_directory + "/postmaster.pid");
  std::string line;
  for (int number = 1; number <= 8; ++number)
    if (!std::getline(file, line)) return false;
  return starts_with(line, "ready") || starts_with(line, "standby");
}

}  // namespace

void explain_missing_board(const std::string& data_directory, const std::string& path) {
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

}  // namespace fastpaths
