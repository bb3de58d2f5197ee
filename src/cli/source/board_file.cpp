// See server.h.
#include "cli/source/board_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <optional>
#include <set>

#include "board/board_lock.h"
#include "cli/source/missing_board.h"
#include "cli/text/failure.h"
#include "cli/text/terminal.h"
#include "platform/platform.h"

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
          "the board {} has layout version {}, but this pg_fastps reads version {}: restart the server "
          "after an upgrade, or use the pg_fastps that came with its library",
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

  const auto release = [=](void* mapped) {
    if (mapped != MAP_FAILED) munmap(mapped, bytes);
    close(fd);
  };
  Server server{{}, path, file.st_uid, {memory, release}, fd};
  if (!S_ISREG(file.st_mode)) throw Failure("{} is not a pg_fastpaths board", path);
  if (memory == MAP_FAILED && bytes > 0) throw Failure("cannot map the board {}: {}", path, strerror(cause));
  if (expected_owner.value_or(file.st_uid) != file.st_uid)
    throw Failure("the board {} cannot be trusted: its owner is not the data directory's", path);
  if ((file.st_mode & (S_IWGRP | S_IWOTH)) != 0)
    throw Failure("the board {} cannot be trusted: others than its owner may write it", path);
  check_layout(server, bytes);
  return server;
}

Sight sight_of(const Server& server) {
  if (board_holder(server.fd) != server.postmaster()) return Sight::kOtherNamespace;
  const std::optional<ProcessStat> stat = read_stat(server.postmaster());
  const auto start = static_cast<int64_t>(server.board.header().postmaster_start_ticks);
  return stat && stat->fields[ProcessStat::kStartTicks] == start ? Sight::kFull : Sight::kHidden;
}

Server require_running(Server server) {
  server.sight = sight_of(server);
  std::array<char, 1024> status{};
  const std::optional<int64_t> user =
      server.is_in_sight()
          ? labelled_number(read_proc(server.postmaster(), "status", status.data(), status.size()), "Uid")
          : std::nullopt;
  if (!server.is_running())
    throw NotForUs("the server of {} is gone, and has left a stale board; see pg_fastps --crash",
                   server.data_directory());
  if (user.value_or(server.owner) != server.owner)
    throw Failure("the board {} cannot be trusted: its owner is not the postmaster's", server.path);
  return server;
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

// The board under this name, if the postmaster of `old` holds it.
std::optional<Server> open_successor(const Server& old, const std::string& path) {
  std::optional<Server> next;
  try {
    next = open_board(path, old.owner);
  } catch (const Failure&) {
    return std::nullopt;  // a new postmaster is still writing it
  }
  if (!next || !board_holder(next->fd) || next->postmaster() != old.postmaster() ||
      next->board.header().postmaster_start_ticks != old.board.header().postmaster_start_ticks)
    return std::nullopt;
  next->path = old.path;
  next->sight = old.sight;
  return next;
}

}  // namespace

bool Server::is_running() const { return board_holder(fd) && board.shared().ended_at.get() == 0; }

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

// The postmaster lets go of a board only once it holds the next, which may have crashed in its turn.
void follow_postmaster(Server& server) {
  if (board_holder(server.fd)) return;
  for (const char* suffix : {"", kCrashSuffix}) {
    if (std::optional<Server> next = open_successor(server, server.path + suffix)) {
      server = std::move(*next);
      return;
    }
  }
  throw Failure("the server of {} is gone: its postmaster (PID {}) has exited", server.data_directory(),
                server.postmaster());
}

}  // namespace fastpaths
