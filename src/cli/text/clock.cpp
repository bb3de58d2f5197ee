// See clock.h.
#include "cli/text/clock.h"

#include <date/date.h>
#include <fmt/chrono.h>

#include <chrono>
#include <ctime>
#include <sstream>

namespace fastpaths {

Timestamp current_time() {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::microseconds>(now).count() -
         kUnixSecondsAtTimestampZero * kMicrosPerSecond;
}

std::string format_time(time_t unix_seconds, const char* format) {
  return fmt::format(fmt::runtime(fmt::format("{{:{}}}", format)), fmt::localtime(unix_seconds));
}

bool can_format_as_local_time(int64_t unix_seconds) {
  return unix_seconds > 86400 && unix_seconds < 32'000'000'000;
}

// Not by %z, which is a name on Windows.
std::string format_zoned_time(Timestamp time) {
  const time_t seconds = time / kMicrosPerSecond + kUnixSecondsAtTimestampZero;
  const date::sys_seconds utc(std::chrono::seconds{seconds});
  if (!can_format_as_local_time(seconds)) return date::format("%F %T +0000", utc);
  const std::string local = format_time(seconds, "%F %T");
  date::sys_seconds on_clock;
  std::istringstream(local) >> date::parse("%F %T", on_clock);
  const int64_t minutes = (on_clock - utc).count() / 60;
  return fmt::format("{} {:+05}", local, minutes / 60 * 100 + minutes % 60);
}

std::string format_iso_time(Timestamp time) {
  const time_t seconds = time / kMicrosPerSecond + kUnixSecondsAtTimestampZero;
  return fmt::format("{:%FT%T}.{:06}Z", fmt::gmtime(seconds), time % kMicrosPerSecond);
}

std::string format_local_time(Timestamp time) {
  if (time <= 0) return "-";
  return fmt::format("{}.{:03}", format_time(time / kMicrosPerSecond + kUnixSecondsAtTimestampZero, "%F %T"),
                     time % kMicrosPerSecond / 1000);
}

std::string format_elapsed(int64_t seconds, bool always_hours) {
  const int64_t days = seconds / 86400;
  const int64_t hours = seconds / 3600 % 24;
  std::string text = days > 0 ? fmt::format("{}-", days) : "";
  if (days > 0 || hours > 0 || always_hours) text += fmt::format("{:02}:", hours);
  return text + fmt::format("{:02}:{:02}", seconds / 60 % 60, seconds % 60);
}

}  // namespace fastpaths
