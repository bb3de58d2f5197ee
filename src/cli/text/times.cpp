// See times.h.
#include "cli/text/times.h"

#include <date/date.h>
#include <fmt/core.h>

#include <boost/algorithm/string.hpp>
#include <sstream>

#include "cli/text/clock.h"
#include "platform/platform.h"

namespace fastpaths {
namespace {

using Micros = std::chrono::microseconds;
using LocalTime = date::local_time<Micros>;

constexpr int64_t kDay = 86400 * kMicrosPerSecond;
constexpr int64_t kUnixAtZero = kUnixSecondsAtTimestampZero * kMicrosPerSecond;

std::optional<int64_t> read_unit(const std::string& word) {
  constexpr std::array<std::pair<std::string_view, int64_t>, 5> kUnits{{{" S SEC SECS SECOND SECONDS ", 1},
                                                                        {" M MIN MINS MINUTE MINUTES ", 60},
                                                                        {" H HR HRS HOUR HOURS ", 3600},
                                                                        {" D DAY DAYS ", 86400},
                                                                        {" W WEEK WEEKS ", 7 * 86400}}};
  for (const auto& [spellings, seconds] : kUnits)
    if (spellings.find(" " + word + " ") != std::string_view::npos) return seconds * kMicrosPerSecond;
  return std::nullopt;
}

// Takes the first format that fits off the front of `text`.
template <class Value>
bool take(std::string& text, std::initializer_list<const char*> formats, Value& value) {
  for (const char* format : formats) {
    std::istringstream stream(text + "\n");
    if (!(stream >> date::parse(format, value))) continue;
    text.erase(0, std::min(text.find_first_not_of("0123456789", stream.tellg()),
                           text.size()));  // beyond microseconds
    return true;
  }
  return false;
}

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

// What may follow a time: nothing, or a zone, and then the rest of a line of the log.
struct Zone {
  std::optional<Micros> offset;
  std::string name;  // without an offset, and empty for this machine's

  std::vector<Timestamp> instants_of(LocalTime time) const {
    const Micros as_utc = time.time_since_epoch();
    if (!offset && has_local_time(as_utc.count() / kMicrosPerSecond)) return on_local_clock(time, name);
    return {(as_utc - offset.value_or(Micros{})).count() - kUnixAtZero};
  }
};

std::optional<Zone> read_zone(std::string text) {
  boost::trim(text);
  text.erase(std::min(text.find_first_of(" ["), text.size()));
  if (text == "Z" || text == "UTC" || text == "GMT") return Zone{Micros{}, ""};
  if (boost::all(text, boost::is_alpha()))
    return text == "AM" || text == "PM" ? std::nullopt : std::optional(Zone{std::nullopt, text});
  for (const char* format : {"%Ez", "%z"}) {
    LocalTime ignored;
    std::chrono::minutes offset{};
    std::istringstream dated("2000-01-01 " + text + "\n");
    if ((text[0] == '+' || text[0] == '-') &&
        dated >> date::parse(std::string("%F ") + format, ignored, offset) && dated.peek() == '\n')
      return Zone{offset, ""};
  }
  return std::nullopt;
}

std::vector<Timestamp> each_day(Micros time_of_day, const Zone& zone, Timestamp first, Timestamp last) {
  std::vector<Timestamp> instants;
  // Two of them are enough to tell that it is ambiguous.
  for (int64_t day = (last + kUnixAtZero) / kDay + 1, left = 4; left > 0; --day, --left)
    for (const Timestamp instant : zone.instants_of(LocalTime(Micros(day * kDay) + time_of_day)))
      if (instant <= last) instants.push_back(instant);
  std::sort(instants.begin(), instants.end());
  while (instants.size() > 1 && instants.front() < first) instants.erase(instants.begin());
  return instants;
}

}  // namespace

std::optional<int64_t> read_duration(std::string_view text) {
  std::istringstream stream(boost::to_upper_copy(std::string(text)));
  stream.imbue(std::locale::classic());
  double total = 0;
  do {
    double count = 0;
    std::string word;
    if (!(stream >> count >> std::ws) || count < 0) return std::nullopt;
    while (isalpha(stream.peek()) != 0) word += static_cast<char>(stream.get());
    const std::optional<int64_t> unit = read_unit(word);
    if (!unit) return std::nullopt;
    total += count * static_cast<double>(*unit);
  } while (!stream.eof() && !(stream >> std::ws).eof());
  return total < 1e17 ? std::optional(static_cast<int64_t>(total)) : std::nullopt;
}

TimeReading read_time(std::string_view given, Timestamp now, Timestamp first, Timestamp last) {
  std::string text = boost::trim_copy(boost::to_upper_copy(std::string(given)));
  if (text == "NOW") return {{now}, ""};
  if (starts_with(text, "-") || boost::ends_with(text, "AGO")) {
    const auto ago = read_duration(text[0] == '-' ? text.substr(1) : text.substr(0, text.size() - 3));
    return ago ? TimeReading{{now - *ago}, ""} : TimeReading{};
  }

  LocalTime time;
  const bool has_date = take(text, {"%FT%T", "%F %T", "%FT%R", "%F %R", "%Y%m%dT%H%M%S", "%F"}, time);
  if (!has_date && text.find('/') != std::string::npos) return {{}, "a date with slashes is ambiguous"};
  // As a duration, 25:61 would pass.
  if (!has_date && !take(text.insert(0, "1970-01-01 "), {"%F %T", "%F %R"}, time)) return {};
  const std::optional<Zone> zone = read_zone(text);
  if (!zone) return {};
  TimeReading reading{
      has_date ? zone->instants_of(time) : each_day(time.time_since_epoch(), *zone, first, last), ""};
  if (reading.instants.empty())
    reading.trouble =
        zone->name.empty()
            ? "the clocks skipped it"
            : fmt::format("{} is ambiguous, and is not this machine's zone then: write an offset{}",
                          zone->name, platform::kIsUnix ? ", or set TZ" : "");
  return reading;
}

}  // namespace fastpaths
