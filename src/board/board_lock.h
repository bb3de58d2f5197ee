// How a reader tells that a board's postmaster is alive: it holds a lock on the file, which the kernel
// releases when it dies. Unlike a pid, that means the same in every container.
//
// Children do not inherit the lock. The holder loses it by closing any descriptor of the file.
#pragma once

#include <fcntl.h>

#include <optional>

namespace fastpaths {

inline bool hold_board(int fd) {
  struct flock whole_file {};
  whole_file.l_type = F_WRLCK;
  return fcntl(fd, F_SETLK, &whole_file) == 0;
}

// The holder's pid as the caller's namespace numbers it, which is zero if it is outside. Empty if there is
// none.
inline std::optional<pid_t> board_holder(int fd) {
  struct flock whole_file {};
  whole_file.l_type = F_RDLCK;
  if (fcntl(fd, F_GETLK, &whole_file) != 0 || whole_file.l_type == F_UNLCK) return std::nullopt;
  return whole_file.l_pid;
}

}  // namespace fastpaths
