// The functions that the pg_fastps program needs on Linux, FreeBSD and macOS: private files, file locks, the
// handling of SIGBUS, the terminal and character encodings. wait_for_user() differs, and is in linux.cpp and
// bsd.cpp.

// FreeBSD has iconv_open() in its C library. If GNU libiconv is installed too, its header can be found first,
// and without this macro it renames the functions to those of a library that we do not link.
#if defined(__FreeBSD__) && !defined(LIBICONV_PLUG)
#define LIBICONV_PLUG
#endif

#include <fcntl.h>
#include <iconv.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csetjmp>
#include <csignal>
#include <cwchar>

#include "platform/tool.h"

namespace fastpaths::platform {
namespace {

// The arguments of install_truncated_segment_handler().
std::string_view bus_error_message;
int bus_error_exit_status;

// This is set while try_reading_segment() is running, and null otherwise.
thread_local sigjmp_buf* volatile bus_error_jump_target;

void on_bus_error(int /*signal*/) {
  if (bus_error_jump_target != nullptr) siglongjmp(*bus_error_jump_target, 1);
  // A failed write cannot be reported. The result is stored only to avoid the compiler's warning.
  [[maybe_unused]] const ssize_t written =
      write(STDERR_FILENO, bus_error_message.data(), bus_error_message.size());
  _exit(bus_error_exit_status);
}

}  // namespace

// ---- Files ----

bool create_private_file(const char* path) {
  const int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (fd < 0) return false;
  return close(fd) == 0;
}

bool lock_file(const char* path) {
  while (true) {
    const int fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd < 0) return false;
    struct stat locked_file {};
    if (flock(fd, LOCK_EX | LOCK_NB) != 0 || fstat(fd, &locked_file) != 0) {
      const int saved_errno = errno;
      close(fd);
      errno = saved_errno;
      return false;
    }

    // The previous holder of the lock may have removed the file between open() and flock(). A lock on a
    // removed file excludes nobody, so in that case the loop starts again.
    const std::optional<FileInfo> file_at_path = stat_file(path);
    if (file_at_path && file_at_path->inode == locked_file.st_ino) return true;  // `fd` stays open
    close(fd);
  }
}

void ignore_file_size_signal() { signal(SIGXFSZ, SIG_IGN); }

// ---- Truncated segments ----
//
// If the server truncates a shared memory segment, an access beyond the new end raises SIGBUS.

void install_truncated_segment_handler(std::string_view message, int status) {
  bus_error_message = message;
  bus_error_exit_status = status;
  signal(SIGBUS, on_bus_error);
}

bool try_reading_segment(const std::function<void()>& read) {
  // The destructor clears the pointer even if the callback throws an exception.
  struct JumpTarget {
    JumpTarget() { bus_error_jump_target = &buffer; }
    ~JumpTarget() { bus_error_jump_target = nullptr; }
    sigjmp_buf buffer{};
  };
  JumpTarget target;
  if (sigsetjmp(target.buffer, /*savemask=*/1) != 0) return false;
  read();
  return true;
}

// ---- The standard streams ----

bool input_is_terminal() { return isatty(STDIN_FILENO) != 0; }
bool output_is_terminal() { return isatty(STDOUT_FILENO) != 0; }

std::optional<size_t> terminal_width() {
  winsize size{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_col == 0) return std::nullopt;
  return size.ws_col;
}

// A closed output pipe should end the program silently, even if the parent process has ignored SIGPIPE.
void prepare_process() { signal(SIGPIPE, SIG_DFL); }

// ---- Text ----

Character first_character(std::string_view text) {
  wchar_t code = 0;
  mbstate_t state{};
  const auto length = static_cast<ssize_t>(mbrtowc(&code, text.data(), text.size(), &state));
  if (length <= 0) return kInvalidCharacter;
  return {static_cast<char32_t>(code), static_cast<size_t>(length), wcwidth(code)};
}

std::string convert_to_utf8(std::string text, std::string_view charset) {
  constexpr size_t kMaxUtf8CharacterBytes = 4;
  constexpr auto kIconvFailed = static_cast<size_t>(-1);

  iconv_t converter = iconv_open("UTF-8", std::string(charset).c_str());
  if (converter == reinterpret_cast<iconv_t>(-1)) return text;

  std::string converted(text.size() * kMaxUtf8CharacterBytes, '\0');
  char* input = text.data();
  size_t input_left = text.size();
  char* output = converted.data();
  size_t output_left = converted.size();
  while (iconv(converter, &input, &input_left, &output, &output_left) == kIconvFailed) {
    if (input_left == 0 || output_left == 0) break;
    // iconv() has stopped at an invalid byte. Replace that byte with a question mark, and continue.
    *output = '?';
    ++output;
    --output_left;
    ++input;
    --input_left;
  }
  // Some converters buffer the last letter, in case a combining accent comes next. This call flushes it.
  iconv(converter, nullptr, nullptr, &output, &output_left);
  iconv_close(converter);
  converted.resize(output - converted.data());
  return converted;
}

}  // namespace fastpaths::platform
