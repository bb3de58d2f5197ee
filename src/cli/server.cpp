// See server.h.
#include "cli/server.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <optional>
#include <set>

#include "cli/failure.h"
#include "cli/terminal.h"
#include "core/procfs.h"

namespace fastpaths {
namespace {

// A board of somebody else's, or of a server that is gone. A search passes it by without a word.
class NotForUs : public Failure {
  using Failure::Failure;
};

void check_layout(Server& server, size_t bytes) {
  switch (Board::open(server.mapping.get(), bytes, server.board)) {
    case Board::Defect::kNone: return;
    case Board::Defect::kTruncated: throw Failure("the board {} is truncated", server.path);
    case Board::Defect::kForeign: throw Failure("{} is not a pg_fastpaths board", server.path);
    case Board::Defect::kCorrupt: throw Failure("the board {} is corrupt", server.path);
    case Board::Defect::kOtherLayout:
      throw Failure(
          "the board {} has layout version {}, but this pg_fastps reads version {}: restart the server after "
          "an "
          "upgrade, or use the pg_fastps that came with its library",
          server.path, static_cast<const Header*>(server.mapping.get())->layout_version, kLayoutVersion);
  }
}

// Empty if there is no such file.
std::optional<Server> open_board(const std::string& path, std::optional<uid_t> expected_owner) {
  const int fd = open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
  if (fd < 0 && errno == ENOENT) return std::nullopt;
  if (fd < 0 && errno == EACCES)
    throw NotForUs("cannot read the board {}: permission denied; run as the server's user", path);
  if (fd < 0) throw Failure("cannot open the board {}: {}", path, strerror(errno));
  struct stat file {};
  fstat(fd, &file);
  const auto bytes = static_cast<size_t>(file.st_size);
  void* memory = mmap(nullptr, bytes, PROT_READ, MAP_SHARED, fd, 0);
  const int cause = errno;
  close(fd);

  Server server{{}, path, file.st_uid, nullptr};
  if (memory != MAP_FAILED) server.mapping.reset(memory, [bytes](void* mapped) { munmap(mapped, bytes); });
  if (!S_ISREG(file.st_mode)) throw Failure("{} is not a pg_fastpaths board", path);
  if (memory == MAP_FAILED && bytes > 0) throw Failure("cannot map the board {}: {}", path, strerror(cause));
  if (expected_owner.value_or(file.st_uid) != file.st_uid)
    throw Failure("the board {} cannot be trusted: its owner is not the data directory's", path);
  if ((file.st_mode & (S_IWGRP | S_IWOTH)) != 0)
    throw Failure("the board {} cannot be trusted: others than its owner may write it", path);
  check_layout(server, bytes);
  return server;
}

Server require_running(Server server) {
  const int32_t pid = server.postmaster();
  struct stat process {};
  if (stat(fmt::format("/proc/{}", pid).c_str(), &process) != 0 && kill(pid, 0) != 0 && errno == EPERM)
    throw NotForUs("/proc hides the processes of the server of {}; run as the server's user",
                   server.data_directory());
  if (!server.is_running())
    throw NotForUs("the server of {} is gone, and has left a stale board; see pg_fastps --crash",
                   server.data_directory());
  std::array<char, 1024> status{};
  if (labelled_number(read_proc(pid, "status", status.data(), status.size()), "Uid") != server.owner)
    throw Failure("the board {} cannot be trusted: its owner is not the postmaster's", server.path);
  return server;
}

[[noreturn]] void explain_missing_board(const std::string& data_directory, const std::string& path) {
  int32_t pid = 0;
  std::ifstream(data_directory + "/postmaster.pid") >> pid;
  if (pid <= 0 || !read_stat(pid)) throw Failure("no server is running in {}", data_directory);
  std::ifstream maps(fmt::format("/proc/{}/maps", pid));
  for (std::string line; std::getline(maps, line);)
    if (line.find(path + " (deleted)") != std::string::npos)
      throw Failure(
          "the board {} was removed under the running server, perhaps by systemd's RemoveIPC; "
          "a restart makes a new one",
          path);
  throw Failure(
      "the server in {} has no board: pg_fastpaths is not in its shared_preload_libraries, "
      "or its log says why it could not make one",
      data_directory);
}

struct stat stat_data_directory(const std::string& path) {
  struct stat directory {};
  if (stat(path.c_str(), &directory) != 0)
    throw Failure("cannot find the data directory {}: {}", path, strerror(errno));
  if (!S_ISDIR(directory.st_mode)) throw Failure("{} is not a directory", path);
  return directory;
}

// The path of each board, live or kept, without any kCrashSuffix.
std::set<std::string> all_board_paths() {
  std::set<std::string> paths;
  for (const auto& entry : std::filesystem::directory_iterator(kBoardDirectory)) {
    std::filesystem::path path = entry.path();
    if (path.extension() == kCrashSuffix) path.replace_extension();
    if (starts_with(path.filename().native(), kBoardPrefix)) paths.insert(path);
  }
  return paths;
}

// Collects what open(path, expected_owner) finds for every board. If it finds nothing, the reasons are the
// error.
template <class Open>
std::vector<Server> search(Open open, const char* nothing_found) {
  std::vector<Server> servers;
  std::vector<std::string> passed_by;
  for (const std::string& path : all_board_paths()) {
    try {
      if (std::optional<Server> server = open(path, std::nullopt)) servers.push_back(std::move(*server));
    } catch (const NotForUs& reason) {
      passed_by.emplace_back(reason.what());
    } catch (const Failure& failure) {
      complain(failure.what());
    }
  }
  if (!servers.empty()) return servers;
  for (const std::string& reason : passed_by) complain(reason);
  throw Failure("{}", nothing_found);
}

std::optional<Server> open_running(const std::string& path, std::optional<uid_t> owner) {
  std::optional<Server> server = open_board(path, owner);
  return server ? std::optional(require_running(std::move(*server))) : std::nullopt;
}

// A postmaster that was killed could not rename its board, which is then the later of the two.
std::optional<Server> open_crashed(const std::string& path, std::optional<uid_t> owner) {
  std::optional<Server> server = open_board(path, owner);
  return server && !server->is_running() ? server : open_board(path + kCrashSuffix, owner);
}

}  // namespace

bool Server::is_running() const {
  const std::optional<ProcessStat> stat = read_stat(postmaster());
  return stat && stat->state != 'Z' && board.shared().ended_at.get() == 0 &&
         static_cast<uint64_t>(stat->fields[ProcessStat::kStartTicks]) ==
             board.header().postmaster_start_ticks;
}

std::vector<Server> find_servers(const std::string& data_directory) {
  if (data_directory.empty())
    return search(open_running, "found no running server with pg_fastpaths in its shared_preload_libraries");
  const struct stat directory = stat_data_directory(data_directory);
  const std::string path = board_path(directory.st_dev, directory.st_ino).data();
  if (std::optional<Server> server = open_running(path, directory.st_uid)) return {*server};
  explain_missing_board(data_directory, path);
}

std::vector<Server> find_crashed_servers(const std::string& data_directory) {
  if (data_directory.empty()) return search(open_crashed, "found no board that a crash has left");
  const struct stat directory = stat_data_directory(data_directory);
  if (std::optional<Server> server =
          open_crashed(board_path(directory.st_dev, directory.st_ino).data(), directory.st_uid))
    return {*server};
  throw Failure("no crash is on record for {}; a clean stop or a reboot removes the record", data_directory);
}

bool follow_restart(Server& server) {
  if (server.board.shared().ended_at.get() == 0) return true;
  try {
    if (std::optional<Server> next = open_running(server.path, server.owner)) server = std::move(*next);
  } catch (const Failure&) {
    return false;  // the postmaster is still writing it
  }
  return server.board.shared().ended_at.get() == 0;
}

}  // namespace fastpaths
