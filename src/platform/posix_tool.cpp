// What only pg_fastps asks of a system that follows POSIX.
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

std::string_view last_words;
int last_status;
thread_local sigjmp_buf* volatile after_cut_segment;

void on_bus_error(int /*signal*/) {
  if (after_cut_segment != nullptr) siglongjmp(*after_cut_segment, 1);
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, last_words.data(), last_words.size());
  _exit(last_status);
}

}  // namespace

bool create_private_file(const char* path) {
  const int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
  return fd >= 0 && close(fd) == 0;
}

// The last holder may remove the file between our opening it and our locking it. We then try the new one.
bool lock_file(const char* path) {
  while (true) {
    const int fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd < 0) return false;
    struct stat locked {};
    const bool is_locked = flock(fd, LOCK_EX | LOCK_NB) == 0 && fstat(fd, &locked) == 0;
    const int cause = errno;
    const std::optional<FileInfo> named = stat_file(path);
    if (is_locked && named && named->inode == locked.st_ino) return true;
    close(fd);
    errno = cause;
    if (!is_locked) return false;
  }
}

void survive_file_size_limit() { signal(SIGXFSZ, SIG_IGN); }

void exit_if_segment_is_cut(std::string_view message, int status) {
  last_words = message;
  last_status = status;
  signal(SIGBUS, on_bus_error);
}

bool try_reading_segment(const std::function<void()>& read) {
  struct JumpTarget {
    JumpTarget() { after_cut_segment = &buffer; }
    ~JumpTarget() { after_cut_segment = nullptr; }
    sigjmp_buf buffer{};
  } target;
  if (sigsetjmp(target.buffer, 1) != 0) return false;
  read();
  return true;
}

bool input_is_terminal() { return isatty(STDIN_FILENO) != 0; }
bool output_is_terminal() { return isatty(STDOUT_FILENO) != 0; }

std::optional<size_t> terminal_width() {
  winsize size{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_col == 0) return std::nullopt;
  return size.ws_col;
}

void prepare_streams() { signal(SIGPIPE, SIG_DFL); }

Character first_character(std::string_view bytes) {
  wchar_t character = 0;
  mbstate_t state{};
  const auto length = static_cast<ssize_t>(mbrtowc(&character, bytes.data(), bytes.size(), &state));
  if (length <= 0) return {0, 1, -1};
  return {static_cast<char32_t>(character), static_cast<size_t>(length), wcwidth(character)};
}

std::string convert_to_utf8(std::string text, std::string_view charset) {
  iconv_t converter = iconv_open("UTF-8", std::string(charset).c_str());
  if (converter == reinterpret_cast<iconv_t>(-1)) return text;
  std::string converted(text.size() * 4, '\0');
  char* in = text.data();
  char* out = converted.data();
  size_t left = text.size();
  size_t room = converted.size();
  // It stops at a byte that has no character.
  for (; iconv(converter, &in, &left, &out, &room) == static_cast<size_t>(-1) && left > 0 && room > 0;
       ++in, --left, --room)
    *out++ = '?';
  iconv(converter, nullptr, nullptr, &out, &room);  // some hold a letter back, in case an accent follows
  iconv_close(converter);
  converted.resize(out - converted.data());
  return converted;
}

}  // namespace fastpaths::platform
