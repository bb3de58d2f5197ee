// See board_file.h.
#include "server/preload/board_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "board/board_lock.h"
#include "platform/platform.h"
#include "server/pg/compat.h"
#include "server/preload/crash_board.h"
#include "server/preload/settings.h"

namespace fastpaths {

Board board;

namespace {

shmem_startup_hook_type next_startup_hook;
BoardPaths paths;
ino_t file_inode;  // zero while the board is anonymous memory

// The latest file. It stays open and held through a crash, until there is a new one, so that a reader can
// tell a restart from the postmaster's death.
int held_fd = -1;

Header describe_server() {
  Header header{};
  header.postmaster_pid = MyProcPid;
  if (const auto stat = read_stat(MyProcPid))
    header.postmaster_start_ticks = stat->fields[ProcessStat::kStartTicks];
  header.system_identifier = GetSystemIdentifier();
  header.sizes = {ProcGlobal->allProcCount, static_cast<uint32_t>(settings.history_size),
                  static_cast<uint32_t>(settings.max_relations), static_cast<uint32_t>(settings.max_queries)};
  header.level = __builtin_ctz(fast_path_groups());
  header.port = PostPortNumber;
  header.max_connections = MaxConnections;
  header.reserved_connections = reserved_connections();
  header.cluster_name.assign(cluster_name);
  header.data_directory.assign(DataDir);
  return header;
}

// Claiming every page now makes a full /dev/shm an error here, and not a SIGBUS in some backend later.
bool claim_pages(int fd, size_t bytes) {
  do {
    errno = posix_fallocate(fd, 0, static_cast<off_t>(bytes));
  } while (errno == EINTR);
  return errno == 0;
}

// Returns the file's descriptor, having set `memory`, or -1 with errno set.
int map_file(size_t bytes, void*& memory) {
  struct stat file {};
  if (stat(DataDir, &file) != 0) return -1;
  paths = {board_path(file.st_dev, file.st_ino), board_path(file.st_dev, file.st_ino, kCrashSuffix)};
  if (held_fd >= 0)
    trim_board(held_fd);
  else if (!clear_up_boards(paths))
    return -1;

  const int fd = open(paths.live.data(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, PG_FILE_MODE_OWNER);
  if (fd < 0) return -1;
  const bool is_held = hold_board(fd);  // before the group may open it, and so take a lock of its own
  if (pg_file_create_mode == PG_FILE_MODE_GROUP && fchown(fd, -1, file.st_gid) == 0)
    fchmod(fd, PG_FILE_MODE_GROUP);
  if (is_held && claim_pages(fd, bytes) && fstat(fd, &file) == 0)
    memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  if (memory != MAP_FAILED) {
    file_inode = file.st_ino;
    return fd;
  }
  const int cause = errno;
  close(fd);
  unlink(paths.live.data());
  errno = cause;
  return -1;
}

void warn_if_crowding(size_t bytes) {
  struct stat crashed {};
  if (stat(paths.crash.data(), &crashed) == 0) bytes += crashed.st_size;
  struct statvfs system {};
  const size_t room = statvfs(kBoardDirectory, &system) == 0 ? system.f_blocks * system.f_frsize : 0;
  if (room == 0 || bytes <= room / 4) return;
  ereport(WARNING,
          errmsg("pg_fastpaths takes over a quarter of %s: %zu of %zu kB", kBoardDirectory, bytes / 1024,
                 room / 1024),
          errdetail("Parallel queries need room there too, and fail without it."),
          errhint("Enlarge it (in Docker, with --shm-size), or lower pg_fastpaths.max_relations, "
                  "pg_fastpaths.max_queries or pg_fastpaths.history_size."));
}

// The postmaster runs this with 0 after a clean stop, and with 1 after a crash, whether or not it will
// restart.
void leave_board(int code, Datum /*unused*/) {
  if (!IsPostmasterEnvironment) return;  // a single-user backend has yet to record its own exit
  board.shared().ended_at.set(GetCurrentTimestamp());
  munmap(const_cast<Header*>(&board.header()), Board::bytes_for(board.sizes()));
  board = {};
  if (board_file() != nullptr && code != 0) retire_board(held_fd, paths);
  if (board_file() != nullptr) unlink(paths.live.data());
  if (std::exchange(file_inode, 0) != 0 && code == 0) unlink(paths.crash.data());
}

void make_board() {
  if (next_startup_hook != nullptr) next_startup_hook();

  const Header header = describe_server();
  const size_t bytes = Board::bytes_for(header.sizes);
  const bool wants_file = IsPostmasterEnvironment && !IsBinaryUpgrade;
  void* memory = MAP_FAILED;
  const int fd = wants_file ? map_file(bytes, memory) : -1;
  if (wants_file && fd < 0)
    ereport(
        WARNING,
        errmsg("pg_fastpaths could not create its board \"%s\" of %zu bytes: %m", paths.live.data(), bytes),
        errdetail("The SQL functions work, but pg_fastps will not find this server."),
        errhint("Make room in %s, and restart the server.", kBoardDirectory));
  if (memory == MAP_FAILED)
    memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED)
    ereport(
        FATAL, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("pg_fastpaths could not map %zu bytes: %m", bytes),
        errhint("Lower pg_fastpaths.history_size, pg_fastpaths.max_relations or pg_fastpaths.max_queries."));
  board = Board::format(memory, header, GetCurrentTimestamp());
  on_shmem_exit(leave_board, 0);
  if (fd < 0) return;
  if (const int old = std::exchange(held_fd, fd); old >= 0) close(old);
  warn_if_crowding(bytes);
}

}  // namespace

void install_board_hooks() {
  next_startup_hook = shmem_startup_hook;
  shmem_startup_hook = make_board;
}

const char* board_file() {
  struct stat file {};
  return file_inode != 0 && stat(paths.live.data(), &file) == 0 && file.st_ino == file_inode
             ? paths.live.data()
             : nullptr;
}

void check_board_file() {
  if (file_inode == 0 || board_file() != nullptr) return;
  file_inode = 0;
  ereport(WARNING, errmsg("pg_fastpaths board \"%s\" has been removed", paths.live.data()),
          errdetail("The SQL functions work, but pg_fastps will not find this server until it is restarted."),
          errhint("Set RemoveIPC=no in systemd's logind.conf."));
}

}  // namespace fastpaths
