// Converts between the server's timestamps, which count from 2000, and the system's Unix time, and formats
// the results.
#include "cli/text/clock.h"

#include <date/date.h>
#include <fmt/chrono.h>

#include <chrono>
#include <ctime>
#include <sstream>

#include "cli/text/output.h"

namespace fastpaths {
namespace {

time_t to_unix_seconds(Timestamp time) { return time / kMicrosPerSecond + kUnixSecondsAtTimestampZero; }

}  // namespace

Timestamp current_time() {
  const auto since_1970 = std::chrono::system_clock::now().time_since_epoch();
  const int64_t unix_micros = std::chrono::duration_cast<std::chrono::microseconds>(since_1970).count();
  return unix_micros - kUnixSecondsAtTimestampZero * kMicrosPerSecond;
}

std::string format_in_local_zone(time_t unix_seconds, const char* format) {
  const std::tm* local_time = std::localtime(&unix_seconds);
  if (local_time == nullptr) throw Failure("the Unix time {} is out of this system's range", unix_seconds);
  // Unlike strftime() on Windows, fmt knows all the conversions of C99.
  const std::string fmt_pattern = std::string("{:") + format + "}";
  return fmt::format(fmt::runtime(fmt_pattern), *local_time);
}

bool can_format_as_local_time(int64_t unix_seconds) {
  // Windows cannot convert a time before 1970 or after 3000. The lower limit leaves a day for the zone's
  // offset, and the upper limit is a round number of seconds.
  constexpr int64_t kJanuary2nd1970 = 86400;
  constexpr int64_t kYear2984 = 32'000'000'000;
  return unix_seconds > kJanuary2nd1970 && unix_seconds < kYear2984;
}

std::string format_zoned_time(Timestamp time) {
  const time_t unix_seconds = to_unix_seconds(time);
  const date::sys_seconds utc(std::chrono::seconds{unix_seconds});
  if (!can_format_as_local_time(unix_seconds)) return date::format("%F %T +0000", utc);

  // On Windows, %z prints the name of the zone. So the offset is computed, by reading the local time back as
  // if it were in UTC.
  const std::string local_text = format_in_local_zone(unix_seconds, "%F %T");
  date::sys_seconds local_as_utc;
  std::istringstream(local_text) >> date::parse("%F %T", local_as_utc);
  const int64_t offset_minutes = (local_as_utc - utc).count() / 60;
  // For example, 330 minutes become 530, which is printed as "+0530".
  const int64_t offset_hhmm = offset_minutes / 60 * 100 + offset_minutes % 60;
  return fmt::format("{} {:+05}", local_text, offset_hhmm);
}

std::string format_iso_time(Timestamp time) {
  const date::sys_seconds utc(std::chrono::seconds{to_unix_seconds(time)});
  return fmt::format("{}.{:06}Z", date::format("%FT%T", utc), time % kMicrosPerSecond);
}

std::string format_local_time(Timestamp time) {
  if (time <= 0) return "-";
  const int64_t milliseconds = time % kMicrosPerSecond / 1000;
  return fmt::format("{}.{:03}", format_in_local_zone(to_unix_seconds(time), "%F %T"), milliseconds);
}

std::string format_elapsed(int64_t seconds, bool always_hours) {
  const int64_t days = seconds / 86400;
  const int64_t hours = seconds / 3600 % 24;
  const int64_t minutes = seconds / 60 % 60;
  std::string text;
  if (days > 0) text += fmt::format("{}-", days);
  if (days > 0 || hours > 0 || always_hours) text += fmt::format("{:02}:", hours);
  return text + fmt::format("{:02}:{:02}", minutes, seconds % 60);
}

}  // namespace fastpaths
