// See board_file.h.
#include "server/board_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/procfs.h"
#include "server/compat.h"
#include "server/settings.h"

namespace fastpaths {

Board board;

namespace {

shmem_startup_hook_type next_startup_hook;
BoardPath live_path;
BoardPath crash_path;
ino_t file_inode;  // zero while the board is anonymous memory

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
  header.cluster_name.assign(cluster_name);
  header.data_directory.assign(DataDir);
  return header;
}

// Whether a file left by an earlier postmaster tells of this cluster's backends. A new cluster can get the
// inode of a removed one, and a start that failed must not displace the record of the crash before it.
bool is_worth_keeping(const BoardPath& path) {
  const int fd = open(path.data(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
  if (fd < 0) return false;
  struct stat file {};
  void* memory = fstat(fd, &file) == 0 && file.st_uid == geteuid()
                     ? mmap(nullptr, file.st_size, PROT_READ, MAP_SHARED, fd, 0)
                     : MAP_FAILED;
  close(fd);
  if (memory == MAP_FAILED) return false;
  Board old;
  const bool worth = Board::open(memory, file.st_size, old) == Board::Defect::kNone &&
                     old.header().system_identifier == GetSystemIdentifier() &&
                     old.shared().was_used.get() != 0;
  munmap(memory, file.st_size);
  return worth;
}

void keep_as_crash_board() {
  if (is_worth_keeping(live_path)) rename(live_path.data(), crash_path.data());
  unlink(live_path.data());
  if (!is_worth_keeping(crash_path)) unlink(crash_path.data());
}

// Returns MAP_FAILED, with errno set, on failure.
void* map_file(size_t bytes) {
  struct stat file {};
  if (stat(DataDir, &file) != 0) return MAP_FAILED;
  live_path = board_path(file.st_dev, file.st_ino);
  crash_path = board_path(file.st_dev, file.st_ino, kCrashSuffix);
  keep_as_crash_board();

  const gid_t group = file.st_gid;
  const int fd = open(live_path.data(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, PG_FILE_MODE_OWNER);
  if (fd < 0) return MAP_FAILED;
  if (pg_file_create_mode == PG_FILE_MODE_GROUP && fchown(fd, -1, group) == 0) fchmod(fd, PG_FILE_MODE_GROUP);
  // Claiming every page now makes a full /dev/shm an error here, and not a SIGBUS in some backend later.
  do {
    errno = posix_fallocate(fd, 0, static_cast<off_t>(bytes));
  } while (errno == EINTR);
  void* memory = errno == 0 && fstat(fd, &file) == 0
                     ? mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)
                     : MAP_FAILED;
  const int cause = errno;
  close(fd);
  if (memory == MAP_FAILED)
    unlink(live_path.data());
  else
    file_inode = file.st_ino;
  errno = cause;
  return memory;
}

// The postmaster runs this with 0 after a clean stop, and with 1 after a crash, whether or not it will
// restart.
void leave_board(int code, Datum /*unused*/) {
  if (!IsPostmasterEnvironment) return;  // a single-user backend has yet to record its own exit
  board.shared().ended_at.set(GetCurrentTimestamp());
  munmap(const_cast<Header*>(&board.header()), Board::bytes_for(board.sizes()));
  board = {};
  if (file_inode == 0) return;
  file_inode = 0;
  if (code != 0) return keep_as_crash_board();
  unlink(live_path.data());
  unlink(crash_path.data());
}

void make_board() {
  if (next_startup_hook != nullptr) next_startup_hook();

  const Header header = describe_server();
  const size_t bytes = Board::bytes_for(header.sizes);
  const bool wants_file = IsPostmasterEnvironment && !IsBinaryUpgrade;
  void* memory = wants_file ? map_file(bytes) : MAP_FAILED;
  if (wants_file && memory == MAP_FAILED)
    ereport(
        WARNING,
        errmsg("pg_fastpaths could not create its board \"%s\" of %zu bytes: %m", live_path.data(), bytes),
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
}

}  // namespace

void install_board_hooks() {
  next_startup_hook = shmem_startup_hook;
  shmem_startup_hook = make_board;
}

const char* board_file() {
  struct stat file {};
  return file_inode != 0 && stat(live_path.data(), &file) == 0 && file.st_ino == file_inode ? live_path.data()
                                                                                            : nullptr;
}

void check_board_file() {
  if (file_inode == 0 || board_file() != nullptr) return;
  file_inode = 0;
  ereport(WARNING, errmsg("pg_fastpaths board \"%s\" has been removed", live_path.data()),
          errdetail("The SQL functions work, but pg_fastps will not find this server until it is restarted."),
          errhint("Set RemoveIPC=no in systemd's logind.conf."));
}

}  // namespace fastpaths
