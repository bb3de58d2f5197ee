// See crash_board.h.
#include "server/preload/crash_board.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "board/board_lock.h"
#include "server/pg/compat.h"

namespace fastpaths {
namespace {

// Enough to tell a reader that still has it mapped that the board has ended.
constexpr size_t kStump = sizeof(Header) + offsetof(Shared, casualty);

// Anybody may put something under our names. Returns -1 unless it is a plain file of ours.
int open_own(const BoardPath& path) {
  const int fd = open(path.data(), O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
  if (fd < 0) return fd;
  struct stat file {};
  if (fstat(fd, &file) == 0 && S_ISREG(file.st_mode) && file.st_uid == geteuid() && file.st_nlink == 1)
    return fd;
  close(fd);
  return -1;
}

// Zero unless the file tells of this cluster's backends. A new cluster can get the inode of a removed one,
// and a start that failed must not displace the record of the crash before it.
size_t bytes_worth_keeping(int fd) {
  struct stat file {};
  void* memory =
      fstat(fd, &file) == 0 ? mmap(nullptr, file.st_size, PROT_READ, MAP_SHARED, fd, 0) : MAP_FAILED;
  if (memory == MAP_FAILED) return 0;
  Board old;
  const bool worth = Board::open(memory, file.st_size, old) == Board::Defect::kNone &&
                     old.header().system_identifier == GetSystemIdentifier() &&
                     old.shared().was_used.get() != 0;
  munmap(memory, file.st_size);
  return worth ? Board::trimmed_bytes_for(old.sizes()) : 0;
}

void cut(int fd, size_t bytes) {
  if (ftruncate(fd, static_cast<off_t>(std::max(bytes, kStump))) != 0)
    ereport(LOG, errmsg("pg_fastpaths could not shorten an old board: %m"));
}

void discard(const BoardPath& path) {
  if (const int fd = open_own(path); fd >= 0) {
    cut(fd, 0);
    close(fd);
  }
  unlink(path.data());
}

}  // namespace

void retire_board(int fd, const BoardPaths& paths) {
  if (bytes_worth_keeping(fd) != 0) {
    discard(paths.crash);
    rename(paths.live.data(), paths.crash.data());
  }
  unlink(paths.live.data());
}

void trim_board(int fd) { cut(fd, bytes_worth_keeping(fd)); }

bool clear_up_boards(const BoardPaths& paths) {
  if (const int fd = open_own(paths.live); fd >= 0) {
    // Containers that share /dev/shm can have data directories with the same device and inode.
    const bool is_in_use = board_holder(fd).has_value();
    if (!is_in_use) retire_board(fd, paths);
    close(fd);
    errno = EBUSY;
    if (is_in_use) return false;
  }
  unlink(paths.live.data());
  const int fd = open_own(paths.crash);
  if (fd < 0 || bytes_worth_keeping(fd) == 0) unlink(paths.crash.data());
  if (fd < 0) return true;
  trim_board(fd);
  close(fd);
  return true;
}

}  // namespace fastpaths
