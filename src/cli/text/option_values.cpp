// Parses lists and durations, and resolves a time to timestamps. written_time.cpp splits the text of a time
// into its fields, and this file then supplies the date, the year or the time zone that the text leaves out.
#include "cli/text/option_values.h"

#include <fmt/format.h>

#include <boost/algorithm/string.hpp>
#include <sstream>

#include "cli/text/clock.h"
#include "cli/text/output.h"
#include "cli/text/written_time.h"
#include "platform/platform.h"

namespace fastpaths {
namespace {

// ---- Durations ----

constexpr Microseconds kSecondUnit = std::chrono::seconds(1);
constexpr Microseconds kMinuteUnit = std::chrono::minutes(1);
constexpr Microseconds kHourUnit = std::chrono::hours(1);
constexpr Microseconds kDayUnit = date::days(1);
constexpr Microseconds kWeekUnit = date::weeks(1);

// About 3,000 years. Longer durations are refused, so that subtracting a duration from a timestamp cannot
// overflow.
constexpr double kMaxDurationMicros = 1e17;

std::optional<Microseconds> parse_duration_unit(const std::string& text) {
  const std::string unit = boost::to_upper_copy(text);
  if (is_one_of(unit, {"S", "SEC", "SECS", "SECOND", "SECONDS"})) return kSecondUnit;
  if (is_one_of(unit, {"M", "MIN", "MINS", "MINUTE", "MINUTES"})) return kMinuteUnit;
  if (is_one_of(unit, {"H", "HR", "HRS", "HOUR", "HOURS"})) return kHourUnit;
  if (is_one_of(unit, {"D", "DAY", "DAYS"})) return kDayUnit;
  if (is_one_of(unit, {"W", "WEEK", "WEEKS"})) return kWeekUnit;
  return std::nullopt;
}

// If the text is a relative time such as "-15m", "now-15m" or "15 min ago", returns the text of the duration.
std::optional<std::string> duration_of_relative_time(std::string text) {
  if (boost::iends_with(text, "ago")) return text.substr(0, text.size() - strlen("ago"));
  if (boost::istarts_with(text, "now")) text = boost::trim_left_copy(text.substr(strlen("now")));
  if (starts_with(text, "-")) return text.substr(1);
  return std::nullopt;
}

// ---- Times ----

// A date and a time of day as a clock shows them, in a zone that is not specified.
using WallClockTime = date::local_time<Microseconds>;

constexpr Microseconds kUnixTimeOfTimestampZero = std::chrono::seconds(kUnixSecondsAtTimestampZero);

Timestamp from_unix_time(Microseconds unix_time) { return (unix_time - kUnixTimeOfTimestampZero).count(); }

// Calls mktime(), which interprets the time in the local zone. The fraction of a second is dropped.
time_t local_to_unix_seconds(WallClockTime time, bool is_daylight_saving) {
  const auto midnight = date::floor<date::days>(time);
  const date::year_month_day day(midnight);
  tm fields{};
  fields.tm_year = static_cast<int>(day.year()) - 1900;
  fields.tm_mon = static_cast<int>(static_cast<unsigned>(day.month())) - 1;
  fields.tm_mday = static_cast<int>(static_cast<unsigned>(day.day()));
  // mktime() carries the excess seconds over into the minutes and hours.
  fields.tm_sec = static_cast<int>(date::floor<std::chrono::seconds>(time - midnight).count());
  fields.tm_isdst = is_daylight_saving ? 1 : 0;
  return mktime(&fields);
}

// The instants at which the local clock shows `time`. There is none in the hour that daylight saving time
// skips, and there are two in the hour that it repeats. Unless `zone_name` is empty, an instant counts only
// if the local zone has that abbreviation then.
std::vector<Timestamp> instants_in_local_zone(WallClockTime time, const std::string& zone_name) {
  const auto whole_seconds = date::floor<std::chrono::seconds>(time);
  const Microseconds fraction = time - whole_seconds;
  std::vector<Timestamp> instants;
  for (const bool is_daylight_saving : {true, false}) {
    // If daylight saving time was guessed wrongly, the result converts back to a different local time.
    const time_t unix_seconds = local_to_unix_seconds(time, is_daylight_saving);
    if (format_in_local_zone(unix_seconds, "%F %T") != date::format("%F %T", whole_seconds)) continue;
    if (!zone_name.empty() && !boost::iequals(format_in_local_zone(unix_seconds, "%Z"), zone_name)) continue;

    const Timestamp instant = from_unix_time(std::chrono::seconds(unix_seconds) + fraction);
    const bool is_duplicate = !instants.empty() && instants.front() == instant;
    if (!is_duplicate) instants.push_back(instant);
  }
  return instants;
}

// The instants that the written time of day and zone mean on the given day.
std::vector<Timestamp> instants_on_day(const WrittenTime& written, date::local_days day) {
  const WallClockTime time = day + written.time_of_day;
  const Microseconds since_1970 = time.time_since_epoch();
  if (written.utc_offset) return {from_unix_time(since_1970 - *written.utc_offset)};
  // Outside the years 1970 to 3000 the system may not know the local zone, so UTC is assumed.
  if (!can_format_as_local_time(since_1970.count() / kMicrosPerSecond)) return {from_unix_time(since_1970)};
  return instants_in_local_zone(time, written.zone_name);
}

// Returns the days that the written time could be on. If its date is incomplete, these are the last few
// matching days up to `latest`. Earlier days are not needed, because two matches already show that the time
// is ambiguous. The search starts one day or year after `latest`, because the date in the written time's zone
// can be ahead of the date in UTC.
std::vector<date::local_days> candidate_days(const WrittenTime& written, Timestamp latest) {
  constexpr int kMaxDaysBack = 2;
  constexpr int kMaxYearsBack = 4;  // far enough to reach a February 29
  const Microseconds latest_unix_time = Microseconds(latest) + kUnixTimeOfTimestampZero;
  const date::local_days latest_day(std::chrono::duration_cast<date::days>(latest_unix_time));

  std::vector<date::local_days> days;
  const auto add_day_in_year = [&](date::year year) {
    const date::year_month_day day = year / *written.month_and_day;
    if (!day.ok()) return;
    if (!written.weekday || *written.weekday == date::weekday(day)) days.emplace_back(day);
  };
  if (written.year) {
    add_day_in_year(*written.year);
  } else if (written.month_and_day) {
    const date::year latest_year = date::year_month_day(latest_day).year();
    for (int years_back = -1; years_back <= kMaxYearsBack; ++years_back)
      add_day_in_year(latest_year - date::years(years_back));
  } else {
    for (int days_back = -1; days_back <= kMaxDaysBack; ++days_back)
      days.push_back(latest_day - date::days(days_back));
  }
  return days;
}

ParsedTime refuse_time(std::string error_detail) { return {/*instants=*/{}, std::move(error_detail)}; }

ParsedTime single_instant(Timestamp instant) { return {std::vector<Timestamp>{instant}}; }

ParsedTime resolve_written_time(const WrittenTime& written, Timestamp earliest, Timestamp latest) {
  const std::vector<date::local_days> days = candidate_days(written, latest);
  if (days.empty() && written.weekday) return refuse_time("the day of the week does not match the date");
  if (days.empty()) return refuse_time("there is no such day");

  // The range from `earliest` to `latest` applies only if the date is incomplete.
  const bool has_full_date = written.year.has_value();
  std::vector<Timestamp> instants;
  for (const date::local_days day : days) {
    for (const Timestamp instant : instants_on_day(written, day))
      if (has_full_date || instant <= latest) instants.push_back(instant);
  }
  std::sort(instants.begin(), instants.end());
  if (!has_full_date) {
    // Drop the instants before the range. If all are before the range, keep the last of them.
    while (instants.size() > 1 && instants.front() < earliest) instants.erase(instants.begin());
  }
  if (!instants.empty()) return {instants};

  if (written.zone_name.empty())
    return refuse_time("that local time does not exist, because the clocks were set forward");
  return refuse_time(fmt::format(
      "the time zone \"{}\" is ambiguous, because it is neither UTC nor the abbreviation of this machine's "
      "zone at that time: write an offset{}",
      written.zone_name, platform::kIsUnix ? ", or set TZ to the server's zone and leave the zone out" : ""));
}

}  // namespace

std::vector<std::string> split_list(const std::string& list) {
  std::vector<std::string> items;
  boost::split(items, list, boost::is_any_of(", \t\n"));
  items.erase(std::remove(items.begin(), items.end(), ""), items.end());
  if (items.empty()) throw Failure("empty list \"{}\"", list);
  return items;
}

ParsedDuration parse_duration(std::string_view text) {
  std::istringstream stream{std::string(text)};
  stream.imbue(std::locale::classic());
  stream >> std::ws;

  // Each iteration reads a number without a sign, and its unit.
  double total_micros = 0;
  std::optional<Microseconds> previous_unit;
  do {
    if (stream.peek() == '+' || stream.peek() == '-') return {};
    double count = 0;
    stream >> count >> std::ws;
    if (stream.fail()) return {};

    std::string unit_text;
    while (isalpha(stream.peek()) != 0) unit_text += static_cast<char>(stream.get());
    // A capital M is refused, except after hours, as in "1H30M", where it can only mean minutes.
    if (unit_text == "M" && previous_unit != kHourUnit)
      return {
          std::nullopt,
          "M is ambiguous, because some programs use it for months: write min for minutes, or d for days"};
    const std::optional<Microseconds> unit = parse_duration_unit(unit_text);
    if (!unit) return {};

    total_micros += count * static_cast<double>(unit->count());
    previous_unit = unit;
    stream >> std::ws;
  } while (!stream.eof());

  if (total_micros >= kMaxDurationMicros) return {};
  return {static_cast<int64_t>(total_micros)};
}

ParsedTime parse_time(std::string_view text, Timestamp now, Timestamp earliest, Timestamp latest) {
  const std::string trimmed = boost::trim_copy(std::string(text));
  const std::string upper_case = boost::to_upper_copy(trimmed, std::locale::classic());
  if (upper_case == "NOW") return single_instant(now);

  // A duration is parsed in its original letter case, because "6M" is refused and "6m" is not. If parsing
  // fails, we go on, because the text may be a log line that happens to end with "ago".
  if (const std::optional<std::string> duration_text = duration_of_relative_time(trimmed)) {
    const ParsedDuration duration = parse_duration(*duration_text);
    if (duration.micros) return single_instant(now - *duration.micros);
    if (!duration.error_detail.empty()) return refuse_time(duration.error_detail);
  }

  if (const std::optional<Microseconds> unix_time = parse_unix_time(upper_case))
    return single_instant(from_unix_time(*unix_time));

  std::string error_detail;
  const std::optional<WrittenTime> written = parse_written_time(upper_case, error_detail);
  if (!written) return refuse_time(error_detail);
  return resolve_written_time(*written, earliest, latest);
}

}  // namespace fastpaths
