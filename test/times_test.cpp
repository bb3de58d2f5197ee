// Times and durations as people write them.
#include "cli/text/option_values.h"

#include <gtest/gtest.h>

#include "cli/text/clock.h"

namespace fastpaths {
namespace {

constexpr Timestamp kNow =
    846'244'800 * kMicrosPerSecond;  // 2026-10-25 12:00 UTC, the day that summer time ends
constexpr int64_t kDay = 86400 * kMicrosPerSecond;

std::string instants(const char* text, Timestamp first = kNow - kDay + 1) {
  setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
  tzset();
  std::string all;
  for (const Timestamp instant : parse_time(text, kNow, first, kNow).instants)
    all += (all.empty() ? "" : " ") + format_iso_time(instant).substr(5, 18);
  return all;
}

TEST(Times, AreReadInEveryUsualSpelling) {
  for (const char* text :
       {"2026-07-01T01:12:00Z", "2026-07-01t01:12z", "2026-07-01 03:12", "2026-07-01T03:12:00+02:00",
        "2026-07-01 03:12:00+02", "2026-07-01 06:42:00 +0530", "2026-06-30 20:12:00-05", "20260701T011200Z",
        " 2026-07-01 03:12:00 cest ", "2026-07-01 01:12:00.000 UTC [4711] LOG:  checkpoint starting: time",
        "2026-07-01 03:12:00.000000000 [1] x", "2026-06-30 20:12-05:00", "2026-07-01T00:12-01:00",
        "2026-07-01 00:12:00-01:00"})
    EXPECT_EQ(instants(text), "07-01T01:12:00.000") << text;
  EXPECT_EQ(instants("2026-07-01 03:12:45.678 CEST"), "07-01T01:12:45.678");
  EXPECT_EQ(instants("2026-07-01"), "06-30T22:00:00.000");
  for (const char* text : {"-15m", "-15 MIN", "15 min ago", "15 Minutes Ago", "-900s", "-0.25h", "-14m60s",
                           "12:45", "12:45:00", "11:45 utc"})
    EXPECT_EQ(instants(text), "10-25T11:45:00.000") << text;
  EXPECT_EQ(instants("Now"), "10-25T12:00:00.000");
  EXPECT_EQ(instants("23:00"), "10-24T21:00:00.000");
}

TEST(Times, AreReadFromWhatLogsAndDashboardsPrint) {
  for (const char* text : {R"(2026-07-01 01:12:00.000 UTC,"u","d",123)",
                           "2026-07-01 01:12:00 UTC:10.0.0.1(1):u@d:[1]:LOG:",
                           "2026-07-01 03:12:00 +02:10.0.0.1(1):u@d:[1]:LOG:",
                           "2026-07-01 03:12:00 CEST LOG:  checkpoint complete 5 min ago",
                           "2026-07-01 01:12:00 UTC u@d LOG:  x",
                           "< 2026-07-01 03:12:00.000 CEST >LOG:  x",
                           R"({"timestamp":"2026-07-01 01:12:00.000 UTC","pid":1})",
                           "2026-07-01 03:12:00,000 INFO: no action",
                           "2026-07-01 01:12:00 [UTC]",
                           "2026-07-01T03:12:00+02:00[Europe/Berlin]",
                           "2026-07-01 03:12:00 +0200 CEST",
                           "2026-07-01T03:12:00+0200 db1 postgres[1]: x",
                           "Jul 01 03:12:00 host postgres[1]:",
                           "Jul  1 03:12:00 db-1.example kernel: Out of memory",
                           "Wed 2026-07-01 01:12:00 UTC",
                           "Wed Jul  1 01:12:00 UTC 2026",
                           "Wed Jul  1 03:12:00 2026",
                           "1782868320",
                           "@1782868320",
                           "2026-07-01T06:42:00+05:30.",
                           "[2026-07-01 01:12:00] UTC",
                           "[2026-07-01 03:12:00] LOG: x",
                           "\"2026-07-01 03:12:00\",12",
                           "Jul 01 01:12:00 UTC postgres[1]: x",
                           "1782868320000",
                           "1782868320.000 [1] LOG:  x"})
    EXPECT_EQ(instants(text), "07-01T01:12:00.000") << text;
  EXPECT_EQ(instants("2026-07-01 03:12:45,678 INFO:"), "07-01T01:12:45.678");
  EXPECT_EQ(instants("now-15m"), "10-25T11:45:00.000");
  EXPECT_EQ(instants("now - 15 min"), "10-25T11:45:00.000");
}

TEST(Times, AreRefusedIfAPartThatMattersWouldBeIgnored) {
  for (const char* text : {"2026-07-01 03:12:45 UTC +2",
                           "2026-07-01 03:12:45 GMT +02:00",
                           "2026-07-01 03:12:45 UTC+2",
                           "2026-07-01 03:12:45 UTC + 2",
                           "2026-07-01T03:12:45[America/New_York]",
                           "2026-07-01 03:12:45 America/New_York",
                           "2026-07-01 03:12:45 (EST)",
                           "2026-07-01 UTC 03:12",
                           "2026-07-01-03:12",
                           "2026-07-01 -03:12",
                           "2026-07-01_03:12",
                           "2026-07-01 03",
                           "2026-07-01 03.12",
                           "2026-07-01 03:12:45 EST LOG:  x",
                           "2026-07-01 03:12:45 EST postgres[1]: x",
                           "2026-07-01 03:12:45 +02 UTC",
                           "2026-07-01 03:12:45 UTC PM",
                           "2026-07-01 03:12 p.m.",
                           "2026-07-01 03:12 + 2",
                           "2026-07-01 03:12 - 04:00",
                           "2026-07-01 03:12-04:00:30",
                           "Thu 2026-07-01 03:12",
                           "Jul 01 03:12:00 PM",
                           "03:12 yesterday",
                           "03:12 2026-07-01",
                           "03:12 UTC 2026-07-01",
                           "03:12 UTC yesterday",
                           "20260701",
                           "202607010312",
                           "now-1d/d",
                           "now+1h",
                           "now-1h+30m",
                           "[2026-07-01 03:12:45] PM",
                           "2026-07-01 03:12:45 UTC\u221205",
                           "2026-07-01 03:12:45 UTC (+02:00)",
                           "2026-07-01 03:12:45 UTC p.m.",
                           "2026-07-01 03:12:45 GMT Daylight Time",
                           "2026-07-01 03:00-03:30",
                           "03:00-03:30"})
    EXPECT_EQ(instants(text), "") << text;
}

TEST(Times, ThatAreAmbiguousHaveEachMeaning) {
  EXPECT_EQ(instants("2026-10-25 02:30"), "10-25T00:30:00.000 10-25T01:30:00.000");
  EXPECT_EQ(instants("2026-10-25 02:30 CET"), "10-25T01:30:00.000");
  EXPECT_EQ(instants("12:00", kNow - kDay * 3 / 2), "10-24T10:00:00.000 10-25T11:00:00.000");
}

TEST(Times, ThatAreNoneHaveNoMeaning) {
  for (const char* text : {"", "soon", "15m", "-15", "-m", "--15m", "25:00", "03:60", "3:12 pm", "01/02/2026",
                           "2026-02-30", "2026-03-29 02:30", "2026-07-01 03:12 IST", "2026-07-01 25:00",
                           "2026-07-01 03:12 +1x", "-1e99d", "ago"})
    EXPECT_EQ(instants(text), "") << text;
}

TEST(Times, AreWrittenWithTheirOffset) {
  for (const auto& [zone, text] :
       {std::pair("UTC0", "12:00:00 +0000"), std::pair("IST-5:30", "17:30:00 +0530"),
        std::pair("NST3:30", "08:30:00 -0330")}) {
    setenv("TZ", zone, 1);
    tzset();
    EXPECT_EQ(format_zoned_time(kNow), std::string("2026-10-25 ") + text);
  }
  EXPECT_EQ(format_zoned_time(-14610 * kDay), "1960-01-01 00:00:00 +0000");
}

TEST(Durations, HaveUnits) {
  EXPECT_EQ(parse_duration("7d").micros, 7 * kDay);
  EXPECT_EQ(parse_duration("1 week 12H ").micros, 7 * kDay + kDay / 2);
  EXPECT_EQ(parse_duration("7").micros, std::nullopt);
}

TEST(Durations, RefuseACapitalMThatCouldMeanMonths) {
  EXPECT_EQ(parse_duration("6M").micros, std::nullopt);
  EXPECT_NE(parse_duration("6M").error_detail.find("ambiguous"), std::string::npos);
  EXPECT_EQ(instants("now-6M"), "");
  EXPECT_EQ(parse_duration("6m").micros, 360 * kMicrosPerSecond);
  EXPECT_EQ(parse_duration("1H30M").micros, 5400 * kMicrosPerSecond);
}

}  // namespace
}  // namespace fastpaths
