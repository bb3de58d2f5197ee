// Implements times.h. A time is read from left to right: the day, the time of day, the zone, and then the
// rest of a log line, which must not look like more of the time.
#include "cli/text/option_values.h"

#include <date/date.h>
#include <fmt/core.h>

#include <boost/algorithm/string.hpp>
#include <sstream>

#include "cli/text/clock.h"
#include "cli/text/output.h"
#include "platform/platform.h"

namespace fastpaths {
namespace {

using Micros = std::chrono::microseconds;
using LocalTime = date::local_time<Micros>;

constexpr int64_t kDay = 86400 * kMicrosPerSecond;
constexpr int64_t kUnixAtZero = kUnixSecondsAtTimestampZero * kMicrosPerSecond;

// `words` has a blank before and after each word.
bool is_among(const std::string& word, std::string_view words) {
  return words.find(" " + word + " ") != std::string_view::npos;
}

// ---- Reading pieces of text ----

// Each call takes something off the front of the text if it is there, and otherwise takes nothing.
class Cursor {
 public:
  explicit Cursor(std::string_view text) : rest_(text) {}

  bool is_at_end() const { return rest_.empty(); }
  bool is_at_any_of(std::string_view chars) const {
    return !rest_.empty() && chars.find(rest_[0]) != chars.npos;
  }
  bool is_at_non_ascii() const { return !rest_.empty() && (rest_[0] & 0x80) != 0; }
  bool is_at_digit() const { return is_at_any_of(kDigits); }

  bool take(std::string_view prefix) {
    const bool is_there = starts_with(rest_, prefix);
    if (is_there) rest_.remove_prefix(prefix.size());
    return is_there;
  }

  std::string take_all_of(std::string_view chars) { return take_until(rest_.find_first_not_of(chars)); }
  std::string take_digits() { return take_all_of(kDigits); }
  std::string take_letters() { return take_all_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ"); }
  std::string take_up_to_any_of(std::string_view chars) { return take_until(rest_.find_first_of(chars)); }
  bool take_blanks() { return !take_all_of(" \t").empty(); }

  // A number that is written with so many digits.
  std::optional<int> take_number(size_t fewest_digits, size_t most_digits) {
    Cursor ahead = *this;
    const std::string digits = ahead.take_digits();
    if (digits.size() < fewest_digits || digits.size() > most_digits) return std::nullopt;
    *this = ahead;
    return std::stoi(digits);
  }

  // The fraction of a second, after a point or a comma.
  Micros take_fraction() {
    Cursor ahead = *this;
    const bool has_mark = ahead.take(".") || ahead.take(",");
    if (!has_mark || !ahead.is_at_digit()) return {};
    std::string digits = ahead.take_digits();
    *this = ahead;
    digits.resize(6, '0');
    return Micros(std::stoi(digits));
  }

  // Returns the place of a name in a list, counted from 1. The name may be cut to three letters.
  std::optional<unsigned> take_name(std::initializer_list<std::string_view> names) {
    Cursor ahead = *this;
    const std::string word = ahead.take_letters();
    const auto* found = std::find_if(names.begin(), names.end(), [&](std::string_view name) {
      return word == name || word == name.substr(0, 3);
    });
    if (found == names.end()) return std::nullopt;
    *this = ahead;
    take(",");
    take_blanks();
    return found - names.begin() + 1;
  }

 private:
  static constexpr std::string_view kDigits = "0123456789";

  std::string take_until(size_t end) {
    std::string taken(rest_.substr(0, end));
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string_view rest_;
};

// ---- Zones ----

// On this machine's clock: none in the hour that is skipped in spring, and two in that which is repeated in
// autumn.
std::vector<Timestamp> on_local_clock(LocalTime time, const std::string& zone) {
  const auto day = date::floor<date::days>(time);
  const date::year_month_day date(day);
  const date::hh_mm_ss clock(time - day);
  std::vector<Timestamp> instants;
  for (const int is_summer : {1, 0}) {
    tm parts{};
    parts.tm_year = static_cast<int>(date.year()) - 1900;
    parts.tm_mon = static_cast<int>(static_cast<unsigned>(date.month())) - 1;
    parts.tm_mday = static_cast<int>(static_cast<unsigned>(date.day()));
    parts.tm_sec = static_cast<int>(date::floor<std::chrono::seconds>(time - day).count());
    parts.tm_isdst = is_summer;
    const time_t seconds = mktime(&parts);
    const Timestamp instant = seconds * kMicrosPerSecond - kUnixAtZero + clock.subseconds().count();
    if (format_time(seconds, "%F %T") == date::format("%F %T", date::floor<std::chrono::seconds>(time)) &&
        (zone.empty() || boost::iequals(format_time(seconds, "%Z"), zone)) &&
        (instants.empty() || instants[0] != instant))
      instants.push_back(instant);
  }
  return instants;
}

struct Zone {
  std::optional<Micros> offset;
  std::string name;  // without an offset, and empty for this machine's

  std::vector<Timestamp> instants_of(LocalTime time) const {
    const Micros as_utc = time.time_since_epoch();
    if (!offset && can_format_as_local_time(as_utc.count() / kMicrosPerSecond))
      return on_local_clock(time, name);
    return {(as_utc - offset.value_or(Micros{})).count() - kUnixAtZero};
  }
};

bool is_utc(const std::string& name) { return is_among(name, " Z UTC GMT ETC/UTC "); }

// +01, +0100 or +01:00.
std::optional<Micros> take_offset(Cursor& cursor) {
  Cursor ahead = cursor;
  const bool is_negative = ahead.take("-");
  if (!is_negative && !ahead.take("+")) return std::nullopt;
  std::optional<int> hours_and_minutes = ahead.take_number(4, 4);
  if (!hours_and_minutes) {
    const std::optional<int> hours = ahead.take_number(1, 2);
    if (!hours) return std::nullopt;
    hours_and_minutes = *hours * 100;
    // With a log_line_prefix of '%t:%r', an address follows the colon.
    Cursor after_minutes = ahead;
    const std::optional<int> minutes =
        after_minutes.take(":") ? after_minutes.take_number(2, 2) : std::nullopt;
    Cursor after_point = after_minutes;
    const bool is_address = after_point.take(".") && after_point.is_at_digit();
    if (minutes && !is_address) {
      *hours_and_minutes += *minutes;
      ahead = after_minutes;
    }
  }
  const std::chrono::hours hours(*hours_and_minutes / 100);
  const std::chrono::minutes minutes(*hours_and_minutes % 100);
  if (hours.count() > 15 || minutes.count() > 59) return std::nullopt;
  cursor = ahead;
  return is_negative ? -(hours + minutes) : hours + minutes;
}

// ---- The parts of a written time ----

// Why a text is refused, if it is. kUnreadable says no more than that it is no time.
using Trouble = std::optional<std::string>;
constexpr const char* kUnreadable = "";

struct WrittenTime {
  std::optional<date::weekday> weekday;
  std::optional<date::year> year;
  std::optional<date::month_day> day;
  std::optional<Micros> time_of_day;
  bool is_informal = false;  // the time of day has no seconds, and no T before it
  Zone zone;
};

bool set_day(WrittenTime& time, std::optional<int> month, std::optional<int> day) {
  if (!month || !day) return false;
  time.day = date::month(*month) / date::day(*day);
  return time.day->ok();
}

// 2026-03-01 or 20260301T.
bool take_iso_date(Cursor& cursor, WrittenTime& time) {
  Cursor ahead = cursor;
  if (const std::optional<int> basic = ahead.take_number(8, 8)) {
    if (!ahead.is_at_any_of("T") || !set_day(time, *basic / 100 % 100, *basic % 100)) return false;
    time.year = date::year(*basic / 10000);
  } else {
    const std::optional<int> year = ahead.take_number(4, 4);
    const std::optional<int> month = ahead.take("-") ? ahead.take_number(1, 2) : std::nullopt;
    const std::optional<int> day = ahead.take("-") ? ahead.take_number(1, 2) : std::nullopt;
    if (!year || !set_day(time, month, day)) return false;
    time.year = date::year(*year);
  }
  cursor = ahead;
  return true;
}

// "Mar 01", as syslog and date(1) write it.
bool take_named_date(Cursor& cursor, WrittenTime& time) {
  const std::optional<unsigned> month =
      cursor.take_name({"JANUARY", "FEBRUARY", "MARCH", "APRIL", "MAY", "JUNE", "JULY", "AUGUST", "SEPTEMBER",
                        "OCTOBER", "NOVEMBER", "DECEMBER"});
  return month && set_day(time, month, cursor.take_number(1, 2));
}

// The year of date(1), which comes before or after the zone.
void take_late_year(Cursor& cursor, WrittenTime& time) {
  Cursor ahead = cursor;
  const std::optional<int> year =
      time.day && !time.year && ahead.take_blanks() ? ahead.take_number(4, 4) : std::nullopt;
  if (!year) return;
  time.year = date::year(*year);
  cursor = ahead;
}

// 03:12, 03:12:45.678 or, after a T, 031245.
std::optional<Micros> take_time_of_day(Cursor& cursor, bool may_be_basic) {
  std::optional<int> hours;
  std::optional<int> minutes;
  std::optional<int> seconds = 0;
  Micros fraction{};
  if (const std::optional<int> basic = may_be_basic ? cursor.take_number(6, 6) : std::nullopt) {
    hours = *basic / 10000;
    minutes = *basic / 100 % 100;
    seconds = *basic % 100;
    fraction = cursor.take_fraction();
  } else {
    hours = cursor.take_number(1, 2);
    minutes = cursor.take(":") ? cursor.take_number(2, 2) : std::nullopt;
    if (cursor.take(":")) {
      seconds = cursor.take_number(2, 2);
      fraction = cursor.take_fraction();
    }
  }
  if (!hours || !minutes || !seconds || *hours > 23 || *minutes > 59 || *seconds > 59) return std::nullopt;
  return std::chrono::hours(*hours) + std::chrono::minutes(*minutes) + std::chrono::seconds(*seconds) +
         fraction;
}

// Whether this is how a log line goes on after a time without a zone: with a pid or a level.
bool is_at_rest_of_log_line(Cursor cursor) {
  if (cursor.take("[") && cursor.is_at_digit()) return true;
  if (cursor.take("- ") && !cursor.is_at_digit()) cursor.take_blanks();
  return is_among(cursor.take_letters(), " DEBUG INFO NOTICE LOG WARN WARNING ERROR CRITICAL FATAL PANIC ");
}

// After a time without a year, syslog writes the host and then "program[pid]:" or "kernel:".
bool is_at_rest_of_syslog_line(Cursor cursor) {
  const std::string host = cursor.take_up_to_any_of(" ");
  if (is_utc(host)) return false;
  cursor.take_blanks();
  const bool names_program = !Cursor(cursor).take_letters().empty();
  const std::string program = cursor.take_up_to_any_of(" :");
  const bool has_pid = boost::ends_with(program, "]") && program.find('@') == std::string::npos;
  return names_program && cursor.take(":") && (has_pid || program == "KERNEL");
}

// Whether the text after the zone could change the meaning of the time.
bool goes_on_with_time(Cursor cursor, const WrittenTime& time) {
  if (cursor.is_at_digit() || !Cursor(cursor).take_letters().empty()) return true;
  // This is the end of an offset that has seconds.
  if (Cursor ahead = cursor; ahead.take(":") && ahead.take_number(2, 2) && ahead.is_at_end()) return true;
  cursor.take_all_of(" \t(\"]");
  // This may be a typographic minus.
  if (cursor.is_at_non_ascii()) return true;
  const std::string word = Cursor(cursor).take_all_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ.");
  const bool has_other_offset = time.zone.offset && time.zone.offset->count() != 0;
  if (is_among(word, " AM PM A.M. P.M. A.M P.M BC DAYLIGHT STANDARD SUMMER ") ||
      (is_utc(word) && has_other_offset))
    return true;
  // No log writes a time without its day, so whatever follows one may be that day.
  if (!time.day) return !cursor.is_at_end() && !cursor.take("[");
  const bool has_sign = cursor.take("+") || cursor.take("-");
  cursor.take_blanks();
  return has_sign && cursor.is_at_digit();
}

// Whether a "-03:30" may be the end of a range, as in "03:00-03:30", and not an offset.
bool is_at_end_of_range(Cursor cursor, const WrittenTime& time) {
  if (!cursor.take("-")) return false;
  const std::optional<Micros> end = take_time_of_day(cursor, false);
  if (!end) return false;
  return !time.day || (time.is_informal && *end > time.time_of_day);
}

// Reads the zone, if there is one, and checks the text after it.
Trouble take_zone(Cursor& cursor, WrittenTime& time) {
  Zone& zone = time.zone;
  cursor.take_blanks();
  const bool was_enclosed = !cursor.take_all_of("\"]>").empty();
  if (was_enclosed && cursor.is_at_any_of(",")) return std::nullopt;
  cursor.take_blanks();
  if (cursor.is_at_end()) return std::nullopt;
  if (is_at_end_of_range(cursor, time))
    return "it may be a range: give its two ends to --since and --until, or write the offset without a colon";
  zone.offset = take_offset(cursor);
  if (!zone.offset) {
    const bool is_like_syslog = time.day && !time.year;
    if (is_at_rest_of_log_line(cursor) || (is_like_syslog && is_at_rest_of_syslog_line(cursor)))
      return std::nullopt;
    const bool is_bracketed = cursor.take("[") || cursor.take("(");
    zone.name = cursor.take_all_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ/_");
    if (is_bracketed && !cursor.take("]") && !cursor.take(")")) return kUnreadable;
    if (zone.name.empty() || is_among(zone.name, " A P AM PM ")) return kUnreadable;
    if (is_utc(zone.name)) zone.offset = Micros{};
    Cursor ahead = cursor;
    ahead.take_blanks();
    if (take_offset(ahead))
      return "PostgreSQL and ISO 8601 give an offset after a zone's name opposite signs: write the offset "
             "alone";
  }
  take_late_year(cursor, time);
  return goes_on_with_time(cursor, time) ? Trouble(kUnreadable) : std::nullopt;
}

Trouble take_written_time(Cursor& cursor, WrittenTime& time) {
  if (const auto day =
          cursor.take_name({"MONDAY", "TUESDAY", "WEDNESDAY", "THURSDAY", "FRIDAY", "SATURDAY", "SUNDAY"}))
    time.weekday = date::weekday(*day);
  const bool has_date = take_iso_date(cursor, time) || take_named_date(cursor, time);
  if (!has_date && (time.day || time.weekday)) return kUnreadable;
  if (Cursor ahead = cursor;
      !has_date && !ahead.take_digits().empty() && ahead.take("/") && ahead.is_at_digit())
    return "a date with slashes is ambiguous";

  const bool follows_t = has_date && cursor.take("T");
  const bool follows_blank = cursor.take_blanks();
  if (!has_date || follows_t || (follows_blank && cursor.is_at_digit())) {
    const size_t length_of_time = Cursor(cursor).take_all_of("0123456789:").size();
    time.is_informal = !follows_t && length_of_time <= strlen("03:12");
    time.time_of_day = take_time_of_day(cursor, follows_t);
    if (!time.time_of_day) return kUnreadable;
    take_late_year(cursor, time);
    return take_zone(cursor, time);
  }
  // After a date alone, "-03:12" is more likely a time than an offset.
  if (!time.year || cursor.is_at_any_of("-")) return kUnreadable;
  Trouble error_detail = take_zone(cursor, time);
  if (!error_detail && !cursor.is_at_end()) return kUnreadable;
  return error_detail;
}

// ---- From a written time to instants ----

// The days that the time may lie on. Two before `last` are enough to tell that it is ambiguous.
std::vector<date::local_days> candidate_days(const WrittenTime& time, Timestamp last) {
  const date::local_days last_day(date::days((last + kUnixAtZero) / kDay));
  std::vector<date::local_days> days;
  const auto add = [&](date::year year) {
    const date::year_month_day day = year / *time.day;
    if (day.ok() && time.weekday.value_or(date::weekday(day)) == date::weekday(day)) days.emplace_back(day);
  };
  if (time.year) {
    add(*time.year);
  } else if (time.day) {
    for (int back = -1; back <= 4; ++back) add(date::year_month_day(last_day).year() - date::years(back));
  } else {
    for (int back = -1; back <= 2; ++back) days.push_back(last_day - date::days(back));
  }
  return days;
}

ParsedTime instants_of(const WrittenTime& time, Timestamp first, Timestamp last) {
  const std::vector<date::local_days> days = candidate_days(time, last);
  if (days.empty())
    return {{}, time.weekday ? "that date is on another day of the week" : "there is no such day"};
  std::vector<Timestamp> instants;
  for (const date::local_days day : days)
    for (const Timestamp instant : time.zone.instants_of(day + time.time_of_day.value_or(Micros{})))
      if (time.year || instant <= last) instants.push_back(instant);
  std::sort(instants.begin(), instants.end());
  while (!time.year && instants.size() > 1 && instants.front() < first) instants.erase(instants.begin());
  if (!instants.empty()) return {instants};
  if (time.zone.name.empty()) return {{}, "the clocks skipped it"};
  return {{},
          fmt::format("\"{}\" is ambiguous, as it is neither UTC nor the abbreviation of this machine's zone "
                      "at that time: "
                      "write an offset{}",
                      time.zone.name,
                      platform::kIsUnix ? ", or set TZ to the server's zone and leave the zone out" : "")};
}

// Unix time in seconds, milliseconds, microseconds or nanoseconds. The number of digits tells which.
std::optional<Timestamp> read_unix_time(Cursor cursor) {
  cursor.take("@");
  std::string digits = cursor.take_digits();
  if (!is_among(std::to_string(digits.size()), " 10 13 16 19 ")) return std::nullopt;
  const Micros fraction = digits.size() == 10 ? cursor.take_fraction() : Micros{};
  const bool has_rest = cursor.take_blanks();
  if (has_rest ? !is_at_rest_of_log_line(cursor) : !cursor.is_at_end()) return std::nullopt;
  digits.resize(16, '0');
  return std::stoll(digits) + fraction.count() - kUnixAtZero;
}

// The duration in "-15m", "now-15m" or "15 min ago", in its own letter case.
std::optional<std::string> find_duration_ago(std::string text) {
  if (boost::iends_with(text, "ago")) return text.substr(0, text.size() - 3);
  if (boost::istarts_with(text, "now")) text = boost::trim_left_copy(text.substr(3));
  return starts_with(text, "-") ? std::optional(text.substr(1)) : std::nullopt;
}

std::optional<int64_t> read_unit(const std::string& word) {
  constexpr std::array<std::pair<std::string_view, int64_t>, 5> kUnits{{{" S SEC SECS SECOND SECONDS ", 1},
                                                                        {" M MIN MINS MINUTE MINUTES ", 60},
                                                                        {" H HR HRS HOUR HOURS ", 3600},
                                                                        {" D DAY DAYS ", 86400},
                                                                        {" W WEEK WEEKS ", 7 * 86400}}};
  for (const auto& [spellings, seconds] : kUnits)
    if (is_among(boost::to_upper_copy(word), spellings)) return seconds * kMicrosPerSecond;
  return std::nullopt;
}

}  // namespace

ParsedDuration parse_duration(std::string_view text) {
  std::istringstream stream{std::string(text)};
  stream.imbue(std::locale::classic());
  double total = 0;
  bool follows_hours = false;
  do {
    double count = 0;
    std::string word;
    stream >> std::ws;
    const bool has_sign = stream.peek() == '+' || stream.peek() == '-';
    if (has_sign || !(stream >> count >> std::ws)) return {};
    while (isalpha(stream.peek()) != 0) word += static_cast<char>(stream.get());
    if (word == "M" && !follows_hours)
      return {std::nullopt,
              "M is ambiguous, as some programs mean months by it: write min for minutes, or d for days"};
    const std::optional<int64_t> unit = read_unit(word);
    if (!unit) return {};
    follows_hours = *unit == 3600 * kMicrosPerSecond;
    total += count * static_cast<double>(*unit);
  } while (!stream.eof() && !(stream >> std::ws).eof());
  return total < 1e17 ? ParsedDuration{static_cast<int64_t>(total)} : ParsedDuration{};
}

ParsedTime parse_time(std::string_view given, Timestamp now, Timestamp first, Timestamp last) {
  const std::string trimmed = boost::trim_copy(std::string(given));
  const std::string text = boost::to_upper_copy(trimmed, std::locale::classic());
  if (text == "NOW") return {{now}};
  if (const std::optional<std::string> duration = find_duration_ago(trimmed)) {
    const ParsedDuration ago = parse_duration(*duration);
    if (ago.micros) return {{now - *ago.micros}};
    if (!ago.error_detail.empty()) return {{}, ago.error_detail};
  }

  // A log line can begin with a bracket or, in JSON, with a key.
  Cursor cursor(text);
  cursor.take("{\"TIMESTAMP\":");
  cursor.take_all_of("\"[< ");
  if (const std::optional<Timestamp> instant = read_unix_time(cursor)) return {{*instant}};
  WrittenTime time;
  if (const Trouble error_detail = take_written_time(cursor, time)) return {{}, *error_detail};
  return instants_of(time, first, last);
}

std::vector<std::string> split_list(const std::string& list) {
  std::vector<std::string> items;
  boost::split(items, list, [](char c) { return c == ',' || c == ' ' || c == '\t' || c == '\n'; });
  items.erase(std::remove(items.begin(), items.end(), ""), items.end());
  if (items.empty()) throw Failure("empty list \"{}\"", list);
  return items;
}

}  // namespace fastpaths
