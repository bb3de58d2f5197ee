// See procfs.h.
#include "platform/platform.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdio>

namespace fastpaths {
namespace {

int open_proc(int32_t pid, const char* name) {
  std::array<char, 80> path{};
  snprintf(path.data(), path.size(), "/proc/%d/%s", pid, name);
  return open(path.data(), O_RDONLY | O_CLOEXEC);
}

// Takes the next number off the front of `text`.
std::optional<int64_t> take_number(std::string_view& text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  int64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  text.remove_prefix(end - text.data());
  return error == std::errc{} ? std::optional(number) : std::nullopt;
}

}  // namespace

std::string_view read_proc(int32_t pid, const char* name, char* buffer, size_t size) {
  const int fd = open_proc(pid, name);
  if (fd < 0) return {};
  const ssize_t length = read(fd, buffer, size);
  close(fd);
  return {buffer, static_cast<size_t>(std::max<ssize_t>(length, 0))};
}

std::string_view kernel_title(int32_t pid, char* buffer, size_t size) {
  const std::string_view title = read_proc(pid, "cmdline", buffer, size);
  std::replace(buffer, buffer + title.size(), '\0', ' ');
  return title.substr(0, title.find_last_not_of(' ') + 1);
}

size_t list_children(int32_t parent, int32_t* pids, size_t capacity) {
  std::array<char, 32> name{};
  snprintf(name.data(), name.size(), "task/%d/children", parent);
  const int fd = open_proc(parent, name.data());
  if (fd < 0) return 0;
  std::array<char, 4096> buffer{};
  size_t count = 0;
  int32_t pid = 0;  // may straddle two reads
  for (ssize_t length = 0; (length = read(fd, buffer.data(), buffer.size())) > 0;) {
    for (const char c : std::string_view(buffer.data(), length)) {
      if (c == ' ' && count < capacity) pids[count++] = pid;
      pid = c == ' ' ? 0 : pid * 10 + (c - '0');
    }
  }
  close(fd);
  std::sort(pids, pids + count);
  return std::unique(pids, pids + count) - pids;
}

std::optional<int64_t> labelled_number(std::string_view text, std::string_view label) {
  for (size_t at = text.find(label); at != std::string_view::npos; at = text.find(label, at + 1)) {
    std::string_view rest = text.substr(at + label.size());
    if ((at != 0 && text[at - 1] != '\n') || rest.substr(0, 1) != ":") continue;
    rest.remove_prefix(1);
    return take_number(rest);
  }
  return std::nullopt;
}

std::optional<ProcessStat> read_stat(int32_t pid) {
  std::array<char, 1024> buffer{};
  std::string_view text = read_proc(pid, "stat", buffer.data(), buffer.size());
  // The command is in parentheses and may hold any character.
  const size_t open = text.find('(');
  const size_t close = text.rfind(')');
  if (close == std::string_view::npos || open > close || close + 3 > text.size()) return std::nullopt;
  ProcessStat stat{};
  text.substr(open + 1, close - open - 1).copy(stat.command.data(), stat.command.size() - 1);
  stat.state = text[close + 2];
  text.remove_prefix(close + 3);
  for (size_t field = ProcessStat::kParent; field < ProcessStat::kFields; ++field)
    stat.fields[field] = take_number(text).value_or(0);
  return stat;
}

}  // namespace fastpaths
