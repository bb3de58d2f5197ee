// Parses an absolute time from left to right: the weekday, the date, the time of day and the zone. The rest
// of a log line may follow. That rest is ignored, unless it looks like a further part of the time, such as
// "PM" or a second offset. Then the whole text is refused, because ignoring that part would give a wrong
// time.
#include "cli/text/written_time.h"

#include <boost/algorithm/string/predicate.hpp>

#include "board/fixed_text.h"

namespace fastpaths {
namespace {

// A position in the text. Each take_...() function consumes something if it is next in the text, and
// otherwise consumes nothing. To look ahead, callers work on a copy of the cursor.
class Cursor {
 public:
  explicit Cursor(std::string_view text) : remaining_(text) {}

  bool is_at_end() const { return remaining_.empty(); }
  bool is_at(std::string_view prefix) const { return starts_with(remaining_, prefix); }
  bool is_at_digit() const { return is_at_any_of(kDigits); }
  bool is_at_letter() const { return is_at_any_of(kLetters); }
  bool is_at_non_ascii() const { return !is_at_end() && (remaining_[0] & 0x80) != 0; }

  bool take(std::string_view prefix) {
    if (!is_at(prefix)) return false;
    remaining_.remove_prefix(prefix.size());
    return true;
  }

  std::string take_while_any_of(std::string_view characters) {
    return take_prefix(remaining_.find_first_not_of(characters));
  }
  std::string take_until_any_of(std::string_view characters) {
    return take_prefix(remaining_.find_first_of(characters));
  }
  std::string take_digits() { return take_while_any_of(kDigits); }
  bool take_blanks() { return !take_while_any_of(" \t").empty(); }

  // A word consists of letters and `other_characters`.
  std::string take_word(const std::string& other_characters = "") {
    return take_while_any_of(std::string(kLetters) + other_characters);
  }

  std::optional<int> take_number(size_t min_digits, size_t max_digits) {
    Cursor ahead = *this;
    const std::string digits = ahead.take_digits();
    if (digits.size() < min_digits || digits.size() > max_digits) return std::nullopt;
    *this = ahead;
    return std::stoi(digits);
  }
  std::optional<int> take_number_of_length(size_t digits) { return take_number(digits, digits); }
  std::optional<int> take_one_or_two_digit_number() {
    return take_number(/*min_digits=*/1, /*max_digits=*/2);
  }

  // Takes a point or a comma and the fraction of a second after it. Returns zero if there is none.
  Microseconds take_fraction() {
    Cursor ahead = *this;
    const bool has_separator = ahead.take(".") || ahead.take(",");
    if (!has_separator || !ahead.is_at_digit()) return {};
    std::string digits = ahead.take_digits();
    *this = ahead;
    digits.resize(6, '0');  // pads or truncates the fraction to microseconds
    return Microseconds(std::stoi(digits));
  }

  // Takes one of `names` or its first three letters, and any comma and blanks after it. Returns the position
  // of the name in the list, counted from 1.
  std::optional<int> take_name(std::initializer_list<std::string_view> names) {
    Cursor ahead = *this;
    const std::string word = ahead.take_word();
    const auto* match = std::find_if(names.begin(), names.end(), [&](std::string_view name) {
      return word == name || word == name.substr(0, 3);
    });
    if (match == names.end()) return std::nullopt;
    *this = ahead;
    take(",");
    take_blanks();
    return match - names.begin() + 1;
  }

 private:
  static constexpr std::string_view kDigits = "0123456789";
  static constexpr std::string_view kLetters = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";

  bool is_at_any_of(std::string_view characters) const {
    return !is_at_end() && characters.find(remaining_[0]) != std::string_view::npos;
  }

  std::string take_prefix(size_t length) {
    std::string prefix(remaining_.substr(0, length));
    remaining_.remove_prefix(prefix.size());
    return prefix;
  }

  std::string_view remaining_;
};

// ---- Times of day and offsets ----

bool is_name_for_utc(std::string_view name) { return is_one_of(name, {"Z", "UTC", "GMT", "ETC/UTC"}); }

std::optional<Microseconds> make_time_of_day(int hours, int minutes, int seconds, Microseconds fraction) {
  if (hours > 23 || minutes > 59 || seconds > 59) return std::nullopt;
  return std::chrono::hours(hours) + std::chrono::minutes(minutes) + std::chrono::seconds(seconds) + fraction;
}

// Takes a time such as "03:12" or "03:12:45.678". After a failure, the position of the cursor is undefined.
std::optional<Microseconds> take_time_with_colons(Cursor& cursor) {
  const std::optional<int> hours = cursor.take_one_or_two_digit_number();
  if (!hours || !cursor.take(":")) return std::nullopt;
  const std::optional<int> minutes = cursor.take_number_of_length(2);
  if (!minutes) return std::nullopt;
  if (!cursor.take(":")) return make_time_of_day(*hours, *minutes, /*seconds=*/0, /*fraction=*/{});
  const std::optional<int> seconds = cursor.take_number_of_length(2);
  if (!seconds) return std::nullopt;
  return make_time_of_day(*hours, *minutes, *seconds, cursor.take_fraction());
}

// Takes the time after the "T" of ISO 8601, which may also be written without colons, as in "031245".
std::optional<Microseconds> take_iso_time_of_day(Cursor& cursor) {
  const std::optional<int> hhmmss = cursor.take_number_of_length(6);
  if (!hhmmss) return take_time_with_colons(cursor);
  return make_time_of_day(*hhmmss / 10000, *hhmmss / 100 % 100, *hhmmss % 100, cursor.take_fraction());
}

// Takes the ":30" of an offset such as "+05:30". Returns zero if the offset has no minutes.
int take_offset_minutes(Cursor& cursor) {
  Cursor ahead = cursor;
  if (!ahead.take(":")) return 0;
  const std::optional<int> minutes = ahead.take_number_of_length(2);
  if (!minutes) return 0;

  // With a log_line_prefix of '%t:%r', the colon is followed by the client's address, as in "+02:10.0.0.1".
  Cursor after_minutes = ahead;
  const bool is_ip_address = after_minutes.take(".") && after_minutes.is_at_digit();
  if (is_ip_address) return 0;
  cursor = ahead;
  return *minutes;
}

// Takes an offset from UTC, such as "+01", "+0100" or "+01:00".
std::optional<Microseconds> take_utc_offset(Cursor& cursor) {
  constexpr int kMaxOffsetHours = 15;  // the server's MAX_TZDISP_HOUR
  Cursor ahead = cursor;
  const bool is_negative = ahead.take("-");
  if (!is_negative && !ahead.take("+")) return std::nullopt;

  int hours = 0;
  int minutes = 0;
  if (const std::optional<int> hhmm = ahead.take_number_of_length(4)) {
    hours = *hhmm / 100;
    minutes = *hhmm % 100;
  } else if (const std::optional<int> hh = ahead.take_one_or_two_digit_number()) {
    hours = *hh;
    minutes = take_offset_minutes(ahead);
  } else {
    return std::nullopt;
  }
  if (hours > kMaxOffsetHours || minutes > 59) return std::nullopt;

  cursor = ahead;
  const Microseconds offset = std::chrono::hours(hours) + std::chrono::minutes(minutes);
  return is_negative ? -offset : offset;
}

// ---- Log lines ----

// Skips what a log line can have before its time: brackets, quotes, and the {"timestamp": with which the
// server's jsonlog format begins.
Cursor skip_to_time(std::string_view text) {
  Cursor cursor(text);
  cursor.take("{\"TIMESTAMP\":");
  cursor.take_while_any_of("\"[< ");
  return cursor;
}

// Whether the cursor is at a pid such as "[4711]", or at a severity such as "LOG" or "- INFO".
bool is_at_pid_or_severity(Cursor cursor) {
  if (cursor.take("[") && cursor.is_at_digit()) return true;
  if (cursor.take("- ")) cursor.take_blanks();
  return is_one_of(cursor.take_word(), {"DEBUG", "INFO", "NOTICE", "LOG", "WARN", "WARNING", "ERROR",
                                        "CRITICAL", "FATAL", "PANIC"});
}

// Whether the cursor is at what syslog writes after the time: a host, and then "program[pid]:" or "kernel:".
bool is_at_syslog_host_and_program(Cursor cursor) {
  const std::string host = cursor.take_until_any_of(" ");
  if (is_name_for_utc(host)) return false;  // this word is the time's zone, and not a host
  cursor.take_blanks();
  if (!cursor.is_at_letter()) return false;
  const std::string program = cursor.take_until_any_of(" :");
  if (!cursor.take(":")) return false;

  // A word such as "user@database[4711]" is not a program, but part of the server's log_line_prefix.
  const bool is_program_with_pid = boost::ends_with(program, "]") && !boost::contains(program, "@");
  return is_program_with_pid || program == "KERNEL";
}

// ---- The whole time ----

class WrittenTimeParser {
 public:
  WrittenTimeParser(std::string_view text, std::string& error_detail)
      : cursor_(skip_to_time(text)), error_detail_(error_detail) {}

  const WrittenTime& time() const { return time_; }

  // Returns false if the text is refused.
  bool parse() {
    take_weekday();
    if (!take_iso_date()) take_month_name_and_day();
    if (!has_date()) return parse_time_without_date();
    if (!time_.month_and_day->ok()) return false;

    const bool has_t_separator = cursor_.take("T");
    const bool has_blank = cursor_.take_blanks();
    if (has_t_separator || (has_blank && cursor_.is_at_digit())) return parse_time_of_day(has_t_separator);

    // There is only a date, which must be complete. A "-03:12" after it is refused, because that is more
    // likely a time of day than an offset.
    if (!time_.year || cursor_.is_at("-")) return false;
    return parse_zone() && cursor_.is_at_end();
  }

 private:
  bool has_date() const { return time_.month_and_day.has_value(); }

  bool refuse(const char* error_detail) {
    error_detail_ = error_detail;
    return false;
  }

  // ---- The date ----

  void take_weekday() {
    const std::optional<int> weekday =
        cursor_.take_name({"MONDAY", "TUESDAY", "WEDNESDAY", "THURSDAY", "FRIDAY", "SATURDAY", "SUNDAY"});
    if (weekday) time_.weekday = date::weekday(*weekday);
  }

  // Takes a date such as "2026-03-01", or "20260301" if a "T" follows. The date may be invalid.
  bool take_iso_date() {
    Cursor ahead = cursor_;
    std::optional<int> year;
    std::optional<int> month;
    std::optional<int> day;
    if (const std::optional<int> yyyymmdd = ahead.take_number_of_length(8)) {
      if (!ahead.is_at("T")) return false;
      year = *yyyymmdd / 10000;
      month = *yyyymmdd / 100 % 100;
      day = *yyyymmdd % 100;
    } else {
      year = ahead.take_number_of_length(4);
      if (ahead.take("-")) month = ahead.take_one_or_two_digit_number();
      if (ahead.take("-")) day = ahead.take_one_or_two_digit_number();
      if (!year || !month || !day) return false;
    }
    time_.year = date::year(*year);
    time_.month_and_day = date::month(*month) / date::day(*day);
    cursor_ = ahead;
    return true;
  }

  // Takes a date such as "Mar 01", as syslog and date(1) write it. The date may be invalid.
  void take_month_name_and_day() {
    const std::optional<int> month =
        cursor_.take_name({"JANUARY", "FEBRUARY", "MARCH", "APRIL", "MAY", "JUNE", "JULY", "AUGUST",
                           "SEPTEMBER", "OCTOBER", "NOVEMBER", "DECEMBER"});
    if (!month) return;
    if (const std::optional<int> day = cursor_.take_one_or_two_digit_number())
      time_.month_and_day = date::month(*month) / date::day(*day);
  }

  // date(1) writes the year after the time of day, either before or after the zone.
  void take_trailing_year() {
    if (!has_date() || time_.year) return;
    Cursor ahead = cursor_;
    if (!ahead.take_blanks()) return;
    if (const std::optional<int> year = ahead.take_number_of_length(4)) {
      time_.year = date::year(*year);
      cursor_ = ahead;
    }
  }

  // ---- The time of day and the zone ----
  //
  // Each parse_...() function handles the text from the cursor to its end, and returns false to refuse it.

  bool parse_time_without_date() {
    if (time_.weekday) return false;
    Cursor ahead = cursor_;
    const bool is_date_with_slashes = !ahead.take_digits().empty() && ahead.take("/") && ahead.is_at_digit();
    if (is_date_with_slashes) return refuse("a date with slashes is ambiguous");
    cursor_.take_blanks();
    return parse_time_of_day(/*has_t_separator=*/false);
  }

  bool parse_time_of_day(bool has_t_separator) {
    const bool has_seconds = Cursor(cursor_).take_while_any_of("0123456789:").size() > strlen("03:12");
    could_start_range_ = !has_t_separator && !has_seconds;

    const std::optional<Microseconds> time_of_day =
        has_t_separator ? take_iso_time_of_day(cursor_) : take_time_with_colons(cursor_);
    if (!time_of_day) return false;
    time_.time_of_day = *time_of_day;
    take_trailing_year();
    return parse_zone();
  }

  // The zone is optional.
  bool parse_zone() {
    cursor_.take_blanks();
    const bool has_closing_delimiter = !cursor_.take_while_any_of("\"]>").empty();
    const bool is_end_of_field = has_closing_delimiter && cursor_.is_at(",");  // in CSV or JSON
    if (is_end_of_field) return true;
    cursor_.take_blanks();
    if (cursor_.is_at_end()) return true;

    if (is_at_end_of_range())
      return refuse(
          "it may be a range: give its two ends to --since and --until, or write the offset without a colon");
    time_.utc_offset = take_utc_offset(cursor_);
    if (!time_.utc_offset) {
      if (is_at_rest_of_log_line()) return true;
      if (!take_zone_name()) return false;
      // For example, "UTC+2" is west of Greenwich in PostgreSQL, but east of it in ISO 8601.
      if (is_at_utc_offset())
        return refuse(
            "an offset after a zone's name has opposite signs in PostgreSQL and in ISO 8601: write the "
            "offset alone");
    }
    take_trailing_year();
    return !could_rest_change_time();
  }

  // Takes a name such as "UTC", "(EST)" or "[Europe/Berlin]". Returns false if there is none.
  bool take_zone_name() {
    const bool has_opening_bracket = cursor_.take("[") || cursor_.take("(");
    time_.zone_name = cursor_.take_word("/_");
    if (has_opening_bracket) {
      const bool has_closing_bracket = cursor_.take("]") || cursor_.take(")");
      if (!has_closing_bracket) return false;
    }
    // "A" and "P" are the beginnings of "a.m." and "p.m.". The 12-hour clock is not supported.
    if (time_.zone_name.empty() || is_one_of(time_.zone_name, {"A", "P", "AM", "PM"})) return false;
    if (is_name_for_utc(time_.zone_name)) time_.utc_offset = Microseconds::zero();
    return true;
  }

  // ---- Looking ahead ----

  // Whether the cursor is at a "-03:30" that may be the end of a range such as "03:00-03:30", and not an
  // offset.
  bool is_at_end_of_range() const {
    Cursor ahead = cursor_;
    if (!ahead.take("-")) return false;
    const std::optional<Microseconds> range_end = take_time_with_colons(ahead);
    if (!range_end) return false;
    if (!has_date()) return true;
    return could_start_range_ && *range_end > time_.time_of_day;
  }

  bool is_at_utc_offset() const {
    Cursor ahead = cursor_;
    ahead.take_blanks();
    return take_utc_offset(ahead).has_value();
  }

  // Whether the text continues like a log line whose time has no zone.
  bool is_at_rest_of_log_line() const {
    if (is_at_pid_or_severity(cursor_)) return true;
    const bool has_syslog_date = has_date() && !time_.year;
    return has_syslog_date && is_at_syslog_host_and_program(cursor_);
  }

  // Whether the text ends with the seconds of an offset, as in "-04:00:30".
  bool is_at_offset_seconds() const {
    Cursor ahead = cursor_;
    return ahead.take(":") && ahead.take_number_of_length(2) && ahead.is_at_end();
  }

  // Whether the text after the zone looks like a further part of the time.
  bool could_rest_change_time() const {
    if (cursor_.is_at_digit() || cursor_.is_at_letter() || is_at_offset_seconds()) return true;

    Cursor ahead = cursor_;
    ahead.take_while_any_of(" \t(\"]");
    if (ahead.is_at_non_ascii()) return true;  // this may be an offset with a Unicode minus sign

    const std::string next_word = Cursor(ahead).take_word(".");
    if (is_one_of(next_word, {"AM", "PM", "A.M.", "P.M.", "A.M", "P.M", "BC"})) return true;
    if (is_one_of(next_word, {"DAYLIGHT", "STANDARD", "SUMMER"})) return true;  // as in "GMT Daylight Time"
    const bool has_nonzero_offset = time_.utc_offset && time_.utc_offset->count() != 0;
    if (has_nonzero_offset && is_name_for_utc(next_word)) return true;  // two zones, as in "+02 UTC"

    // A time without a date is not from a log line. Whatever follows it could be the date, except for a
    // bracket as in "[4711]".
    if (!has_date()) return !ahead.is_at_end() && !ahead.is_at("[");

    // A sign and a number may be a second offset.
    const bool has_sign = ahead.take("+") || ahead.take("-");
    ahead.take_blanks();
    return has_sign && ahead.is_at_digit();
  }

  Cursor cursor_;
  WrittenTime time_;
  std::string& error_detail_;

  // True if the time of day is a plain "03:00", as a person would write the start of a range. A time with
  // seconds, or with a "T" before it, was probably printed by a program, so a "-03:30" after it is an offset.
  bool could_start_range_ = false;
};

}  // namespace

std::optional<WrittenTime> parse_written_time(std::string_view text, std::string& error_detail) {
  WrittenTimeParser parser(text, error_detail);
  if (!parser.parse()) return std::nullopt;
  return parser.time();
}

std::optional<Microseconds> parse_unix_time(std::string_view text) {
  constexpr size_t kDigitsOfSeconds = 10;
  constexpr size_t kDigitsOfMilliseconds = 13;
  constexpr size_t kDigitsOfMicroseconds = 16;
  constexpr size_t kDigitsOfNanoseconds = 19;

  Cursor cursor = skip_to_time(text);
  cursor.take("@");  // as in "date -d @1772334765"
  std::string digits = cursor.take_digits();
  Microseconds fraction{};
  switch (digits.size()) {
    case kDigitsOfSeconds: fraction = cursor.take_fraction(); break;
    case kDigitsOfMilliseconds:
    case kDigitsOfMicroseconds:
    case kDigitsOfNanoseconds: break;
    default: return std::nullopt;
  }

  const bool has_blank = cursor.take_blanks();
  const bool has_valid_end = has_blank ? is_at_pid_or_severity(cursor) : cursor.is_at_end();
  if (!has_valid_end) return std::nullopt;

  // Appending zeroes, or dropping the last digits of nanoseconds, converts each unit to microseconds.
  digits.resize(kDigitsOfMicroseconds, '0');
  return Microseconds(std::stoll(digits)) + fraction;
}

}  // namespace fastpaths
