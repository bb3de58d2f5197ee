// Tests how pg_fastps parses the times and durations on its command line, and how it prints a time.
#include <gtest/gtest.h>

#include "cli/text/clock.h"
#include "cli/text/option_values.h"

namespace fastpaths {
namespace {

constexpr int64_t kMinute = 60 * kMicrosPerSecond;
constexpr int64_t kHour = 60 * kMinute;
constexpr int64_t kDay = 24 * kHour;

// The local zone is Central European Time: UTC+1 (CET) in winter, and UTC+2 (CEST) in summer.
constexpr const char* kLocalZone = "CET-1CEST,M3.5.0,M10.5.0/3";

// 2026-10-25 12:00 UTC, which is 13:00 in the local zone. Earlier on this day, the local clocks were set back
// from 03:00 to 02:00.
constexpr Timestamp kNow = 846'244'800 * kMicrosPerSecond;

// Most tests write this instant in different ways. It is a Wednesday, and 03:12 in the local zone.
constexpr const char* kJulyFirst = "2026-07-01T01:12:00.000000Z";

constexpr const char* kFifteenMinutesAgo = "2026-10-25T11:45:00.000000Z";
constexpr const char* kRefused = "refused";

void set_time_zone(const char* zone) {
  setenv("TZ", zone, /*overwrite=*/1);
  tzset();
}

// Returns the instants that the text can mean, in UTC and separated by " or ". By default, a time without a
// date is looked for in the last 24 hours.
std::string parse(const char* text, Timestamp earliest = kNow - kDay + 1) {
  set_time_zone(kLocalZone);
  const ParsedTime parsed = parse_time(text, kNow, earliest, /*latest=*/kNow);
  if (parsed.instants.empty()) return kRefused;
  std::string result;
  for (const Timestamp instant : parsed.instants) {
    if (!result.empty()) result += " or ";
    result += format_iso_time(instant);
  }
  return result;
}

// ---- Times that are accepted ----

TEST(ParseTime, AcceptsIso8601) {
  for (const char* text : {
           "2026-07-01T01:12:00Z",
           "2026-07-01t01:12z",
           "2026-07-01T03:12:00+02:00",
           "2026-07-01 03:12:00+02",
           "2026-07-01 06:42:00 +0530",
           "2026-06-30 20:12:00-05",
           "20260701T011200Z",
       })
    EXPECT_EQ(parse(text), kJulyFirst) << text;
}

TEST(ParseTime, UsesTheLocalZoneByDefault) { EXPECT_EQ(parse("2026-07-01 03:12"), kJulyFirst); }

TEST(ParseTime, AcceptsTheNameOfUtcOrOfTheLocalZone) {
  EXPECT_EQ(parse("2026-07-01 01:12:00 [UTC]"), kJulyFirst);
  EXPECT_EQ(parse(" 2026-07-01 03:12:00 cest "), kJulyFirst);
}

TEST(ParseTime, IgnoresAZoneNameOrAFullStopAfterAnOffset) {
  EXPECT_EQ(parse("2026-07-01T03:12:00+02:00[Europe/Berlin]"), kJulyFirst);
  EXPECT_EQ(parse("2026-07-01 03:12:00 +0200 CEST"), kJulyFirst);
  EXPECT_EQ(parse("2026-07-01T06:42:00+05:30."), kJulyFirst);
}

// A text such as "03:00-03:30" is refused, because it may be a range rather than a time with an offset.
TEST(ParseTime, AcceptsANegativeOffsetThatCannotBeTheEndOfARange) {
  EXPECT_EQ(parse("2026-06-30 20:12-05:00"), kJulyFirst);     // 05:00 is before 20:12
  EXPECT_EQ(parse("2026-07-01T00:12-01:00"), kJulyFirst);     // the time follows a T
  EXPECT_EQ(parse("2026-07-01 00:12:00-01:00"), kJulyFirst);  // the time has seconds
}

TEST(ParseTime, AcceptsAFractionAfterAPointOrAComma) {
  EXPECT_EQ(parse("2026-07-01 03:12:45.678 CEST"), "2026-07-01T01:12:45.678000Z");
  EXPECT_EQ(parse("2026-07-01 03:12:45,678 INFO:"), "2026-07-01T01:12:45.678000Z");
}

TEST(ParseTime, ADateAloneMeansLocalMidnight) {
  EXPECT_EQ(parse("2026-07-01"), "2026-06-30T22:00:00.000000Z");
}

TEST(ParseTime, ATimeWithoutADateMeansItsLastOccurrence) {
  EXPECT_EQ(parse("12:45"), kFifteenMinutesAgo);
  EXPECT_EQ(parse("12:45:00"), kFifteenMinutesAgo);
  EXPECT_EQ(parse("11:45 utc"), kFifteenMinutesAgo);
  EXPECT_EQ(parse("23:00"), "2026-10-24T21:00:00.000000Z");
}

TEST(ParseTime, AcceptsATimeRelativeToNow) {
  EXPECT_EQ(parse("Now"), "2026-10-25T12:00:00.000000Z");
  for (const char* text : {"-15m", "-15 MIN", "15 min ago", "15 Minutes Ago", "-900s", "-0.25h", "-14m60s",
                           "now-15m", "now - 15 min"})
    EXPECT_EQ(parse(text), kFifteenMinutesAgo) << text;
}

TEST(ParseTime, AcceptsUnixTimeInSecondsOrMilliseconds) {
  for (const char* text : {"1782868320", "@1782868320", "1782868320000"})
    EXPECT_EQ(parse(text), kJulyFirst) << text;
}

TEST(ParseTime, AcceptsALineOfTheServerLog) {
  for (const char* text : {
           "2026-07-01 01:12:00.000 UTC [4711] LOG:  checkpoint starting: time",
           "2026-07-01 01:12:00 UTC:10.0.0.1(1):u@d:[1]:LOG:",
           "2026-07-01 03:12:00 +02:10.0.0.1(1):u@d:[1]:LOG:",
           "2026-07-01 03:12:00 CEST LOG:  checkpoint complete 5 min ago",
           "2026-07-01 01:12:00 UTC u@d LOG:  x",
           "< 2026-07-01 03:12:00.000 CEST >LOG:  x",
           "1782868320.000 [1] LOG:  x",
           R"(2026-07-01 01:12:00.000 UTC,"u","d",123)",
           R"({"timestamp":"2026-07-01 01:12:00.000 UTC","pid":1})",
       })
    EXPECT_EQ(parse(text), kJulyFirst) << text;
}

TEST(ParseTime, AcceptsALineOfSyslog) {
  for (const char* text : {
           "2026-07-01T03:12:00+0200 db1 postgres[1]: x",
           "Jul 01 03:12:00 host postgres[1]:",
           "Jul  1 03:12:00 db-1.example kernel: Out of memory",
           "Jul 01 01:12:00 UTC postgres[1]: x",
       })
    EXPECT_EQ(parse(text), kJulyFirst) << text;
}

TEST(ParseTime, AcceptsALogLineOfOtherPrograms) {
  for (const char* text : {
           "2026-07-01 03:12:00.000000000 [1] x",
           "2026-07-01 03:12:00,000 INFO: no action",
           "[2026-07-01 01:12:00] UTC",
           "[2026-07-01 03:12:00] LOG: x",
           R"("2026-07-01 03:12:00",12)",
       })
    EXPECT_EQ(parse(text), kJulyFirst) << text;
}

TEST(ParseTime, AcceptsTheOutputOfSystemdAndOfTheDateCommand) {
  EXPECT_EQ(parse("Wed 2026-07-01 01:12:00 UTC"), kJulyFirst);
  EXPECT_EQ(parse("Wed Jul  1 01:12:00 UTC 2026"), kJulyFirst);
  EXPECT_EQ(parse("Wed Jul  1 03:12:00 2026"), kJulyFirst);
}

// ---- Times that are ambiguous ----

// The hour from 02:00 to 03:00 occurs twice on the day when daylight saving time ends.
TEST(ParseTime, ATimeInTheRepeatedHourHasTwoMeanings) {
  EXPECT_EQ(parse("2026-10-25 02:30"), "2026-10-25T00:30:00.000000Z or 2026-10-25T01:30:00.000000Z");
}

TEST(ParseTime, AZoneNameSelectsOneMeaningInTheRepeatedHour) {
  EXPECT_EQ(parse("2026-10-25 02:30 CET"), "2026-10-25T01:30:00.000000Z");
}

TEST(ParseTime, ATimeWithoutADateHasTwoMeaningsIfTwoDaysAreSearched) {
  EXPECT_EQ(parse("12:00", /*earliest=*/kNow - 36 * kHour),
            "2026-10-24T10:00:00.000000Z or 2026-10-25T11:00:00.000000Z");
}

// ---- Times that are refused ----

TEST(ParseTime, RefusesTextThatIsNotATime) {
  for (const char* text : {"", "soon", "01/02/2026", "20260701", "202607010312"})
    EXPECT_EQ(parse(text), kRefused) << text;
}

TEST(ParseTime, RefusesAMalformedRelativeTime) {
  for (const char* text : {"15m", "-15", "-m", "--15m", "-1e99d", "ago", "now-1d/d", "now+1h", "now-1h+30m"})
    EXPECT_EQ(parse(text), kRefused) << text;
}

TEST(ParseTime, RefusesATimeThatDoesNotExist) {
  for (const char* text : {
           "25:00", "03:60", "2026-07-01 25:00", "2026-02-30",
           "2026-03-29 02:30",      // daylight saving time skips this hour
           "Thu 2026-07-01 03:12",  // this day is a Wednesday
       })
    EXPECT_EQ(parse(text), kRefused) << text;
}

TEST(ParseTime, RefusesAZoneNameOtherThanUtcOrTheLocalZone) {
  for (const char* text : {
           "2026-07-01 03:12 IST",
           "2026-07-01 03:12:45 (EST)",
           "2026-07-01 03:12:45 EST LOG:  x",
           "2026-07-01 03:12:45 EST postgres[1]: x",
           "2026-07-01T03:12:45[America/New_York]",
           "2026-07-01 03:12:45 America/New_York",
           "2026-07-01 03:12:45 GMT Daylight Time",
       })
    EXPECT_EQ(parse(text), kRefused) << text;
}

TEST(ParseTime, RefusesUtcTogetherWithAnOffset) {
  for (const char* text : {
           "2026-07-01 03:12:45 UTC +2",
           "2026-07-01 03:12:45 GMT +02:00",
           "2026-07-01 03:12:45 UTC+2",
           "2026-07-01 03:12:45 UTC + 2",
           "2026-07-01 03:12:45 UTC (+02:00)",
           "2026-07-01 03:12:45 UTC\u221205",  // "-05" with a Unicode minus sign
           "2026-07-01 03:12:45 +02 UTC",
       })
    EXPECT_EQ(parse(text), kRefused) << text;
}

TEST(ParseTime, RefusesAMalformedOffset) {
  for (const char* text : {"2026-07-01 03:12 + 2", "2026-07-01 03:12 +1x", "2026-07-01 03:12-04:00:30"})
    EXPECT_EQ(parse(text), kRefused) << text;
}

TEST(ParseTime, RefusesTextThatMayBeARangeOfTimes) {
  for (const char* text : {"2026-07-01 03:12 - 04:00", "2026-07-01 03:00-03:30", "03:00-03:30"})
    EXPECT_EQ(parse(text), kRefused) << text;
}

TEST(ParseTime, RefusesTheTwelveHourClock) {
  for (const char* text : {
           "3:12 pm",
           "2026-07-01 03:12 p.m.",
           "2026-07-01 03:12:45 UTC PM",
           "2026-07-01 03:12:45 UTC p.m.",
           "[2026-07-01 03:12:45] PM",
           "Jul 01 03:12:00 PM",
       })
    EXPECT_EQ(parse(text), kRefused) << text;
}

// Accepting only the date would silently give midnight.
TEST(ParseTime, RefusesADateThatIsFollowedByAMalformedTime) {
  for (const char* text : {
           "2026-07-01 UTC 03:12",
           "2026-07-01-03:12",
           "2026-07-01 -03:12",
           "2026-07-01_03:12",
           "2026-07-01 03",
           "2026-07-01 03.12",
       })
    EXPECT_EQ(parse(text), kRefused) << text;
}

// Accepting only the time of day would silently give the wrong day.
TEST(ParseTime, RefusesADateAfterTheTime) {
  for (const char* text :
       {"03:12 yesterday", "03:12 2026-07-01", "03:12 UTC 2026-07-01", "03:12 UTC yesterday"})
    EXPECT_EQ(parse(text), kRefused) << text;
}

// ---- Durations ----

TEST(ParseDuration, AddsUpNumbersWithUnits) {
  EXPECT_EQ(parse_duration("7d").micros, 7 * kDay);
  EXPECT_EQ(parse_duration("1 week 12H ").micros, 7 * kDay + 12 * kHour);
}

TEST(ParseDuration, RefusesANumberWithoutAUnit) { EXPECT_EQ(parse_duration("7").micros, std::nullopt); }

TEST(ParseDuration, RefusesUppercaseMThatCouldMeanMonths) {
  EXPECT_EQ(parse_duration("6M").micros, std::nullopt);
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "ambiguous", parse_duration("6M").error_detail);
  EXPECT_EQ(parse("now-6M"), kRefused);
}

TEST(ParseDuration, ReadsLowercaseMAsMinutes) { EXPECT_EQ(parse_duration("6m").micros, 6 * kMinute); }

TEST(ParseDuration, ReadsUppercaseMAfterHoursAsMinutes) {
  EXPECT_EQ(parse_duration("1H30M").micros, 90 * kMinute);
}

// ---- Printing a time ----

TEST(FormatZonedTime, PrintsLocalTimeWithItsOffset) {
  // In the TZ variable, an offset has the opposite sign.
  set_time_zone("UTC0");
  EXPECT_EQ(format_zoned_time(kNow), "2026-10-25 12:00:00 +0000");
  set_time_zone("IST-5:30");
  EXPECT_EQ(format_zoned_time(kNow), "2026-10-25 17:30:00 +0530");
  set_time_zone("NST3:30");
  EXPECT_EQ(format_zoned_time(kNow), "2026-10-25 08:30:00 -0330");
}

TEST(FormatZonedTime, PrintsATimeBefore1970InUtc) {
  constexpr Timestamp kStartOf1960 = -14610 * kDay;  // a Timestamp counts from 2000-01-01
  set_time_zone("NST3:30");
  EXPECT_EQ(format_zoned_time(kStartOf1960), "1960-01-01 00:00:00 +0000");
}

}  // namespace
}  // namespace fastpaths
