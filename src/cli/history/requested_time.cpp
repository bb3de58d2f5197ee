// See window.h.
#include "cli/history/requested_time.h"

#include "cli/text/clock.h"
#include "cli/text/option_values.h"
#include "cli/text/output.h"

namespace fastpaths {
namespace {

constexpr int64_t kDefaultWidth = 15 * 60 * kMicrosPerSecond;
constexpr int64_t kDay = 86400 * kMicrosPerSecond;

std::string what_is_kept(Window extent) {
  return extent.until == 0 ? "nothing has been kept yet" : "what is kept runs " + describe_window(extent);
}

// The last second before a crash is never stored, and the log tells of the crash a moment later still.
constexpr int64_t kLongestAfterLastSample = 3 * kMicrosPerSecond;

// To a running server, "03:12" is the last such time. A recording may be read long after.
Timestamp resolve(const HistorySource& source, Window extent, const std::string& text) {
  const Timestamp now = current_time();
  const Timestamp last =
      source.is_live() || extent.until == 0 ? now : source.last_sampled_at() + kLongestAfterLastSample;
  const Timestamp first = source.is_live() ? std::max(extent.since, last - kDay + 1) : extent.since;
  const auto [instants, error_detail] = parse_time(text, now, first, last);
  if (instants.size() > 1)
    throw Failure("the time \"{}\" is ambiguous: it may be {} or {}; {}", text,
                  format_zoned_time(instants.end()[-2]), format_zoned_time(instants.back()),
                  what_is_kept(extent));
  if (instants.empty())
    throw Failure("cannot read the time \"{}\": {}; {}", text,
                  error_detail.empty() ? "write it as 2026-03-01 03:12:45, 03:12, -15m or \"15 min ago\""
                                       : error_detail,
                  what_is_kept(extent));
  return instants.front();
}

// During an incident, the 03:30 of "--since 03:00 --until 03:30" can still be to come.
Timestamp resolve_soon_after(Timestamp since, const std::string& text) {
  const std::vector<Timestamp> instants = parse_time(text, current_time(), since, since + kDay / 2).instants;
  return instants.empty() ? since : instants.back();
}

// Empty unless the clock was set back, so that it showed some of this time more than once.
std::vector<std::string> clock_warnings(const HistorySource& source, Window window) {
  Timestamp reached = 0;
  bool was_set_back = false;
  source.for_each_timeline_row(window, [&](const TimelineRow& frame) {
    if (frame.at() < reached) was_set_back = true;
    reached = frame.end();
  });
  if (!was_set_back) return {};
  return {"the server's clock was set back, so this has all that happened whenever it showed that time"};
}

// The second that a running server is sampling has no frame yet.
bool is_in_second_in_hand(const HistorySource& source, Timestamp time) {
  const std::optional<Timestamp> started_at = source.running_since();
  if (!started_at || time > current_time()) return false;
  const Timestamp newest = source.last_sampled_at();
  // A start in the future was before the clock was set back.
  const bool is_before_start = time < *started_at && *started_at <= current_time();
  return time >= newest && is_fresh(newest, time) && !is_before_start;
}

// The first frame after a start can begin before the start itself.
bool is_sampled(const TimelineRow& frame, Timestamp time) {
  const bool is_before_start = frame.values[kTimelineServerStarts] != 0 && time < frame.run;
  return time >= frame.at() && time < frame.end() && !is_before_start;
}

}  // namespace

std::string describe_window(Window window) {
  return fmt::format("from {} to {}", format_zoned_time(window.since), format_zoned_time(window.until));
}

ResolvedTime resolve_time(const HistorySource& source, const std::string& text) {
  const Window extent = source.stored_range();
  const Timestamp time = resolve(source, extent, text);
  if (is_in_second_in_hand(source, time)) return {time, {}};

  bool has_frame = false;
  bool was_sampled = false;
  Timestamp last_end_before = 0;
  source.for_each_timeline_row({time - kLongestAfterLastSample, time + 1}, [&](const TimelineRow& frame) {
    if (frame.end() <= time) last_end_before = std::max(last_end_before, frame.end());
    if (frame.end() > time) has_frame = true;
    if (is_sampled(frame, time)) was_sampled = true;
  });
  const bool is_in_future = source.is_live() && time > current_time();
  if (!was_sampled && last_end_before != 0 && !is_in_future)
    return {last_end_before - 1,
            {fmt::format("nothing was sampled at {}, so this shows the last sample before it, from {}",
                         format_zoned_time(time), format_zoned_time(last_end_before - 1))}};
  if (has_frame) return {time, clock_warnings(source, {time, time + 1})};
  if (time < extent.since || time >= extent.until)
    throw Failure("{} is outside what is kept; {}", format_zoned_time(time), what_is_kept(extent));
  throw Failure(
      "{} lies in a gap, in which the server or its collector was not running, or nothing was recorded; {}",
      format_zoned_time(time), what_is_kept(extent));
}

ResolvedWindow resolve_window(const HistorySource& source, const std::string& since,
                              const std::string& until) {
  const Window extent = source.stored_range();
  const Timestamp newest = source.last_sampled_at();
  if (since.empty() && until.empty() && extent.until == 0) return {{}, {what_is_kept(extent)}};
  Window asked{};
  asked.until = until.empty() ? newest : resolve(source, extent, until);
  asked.since = since.empty() ? asked.until - kDefaultWidth : resolve(source, extent, since);
  // Only a clock that was set back leaves rows that are later than the newest.
  if (until.empty() && asked.since >= newest) asked.until = extent.until;
  if (!until.empty() && asked.until <= asked.since) asked.until = resolve_soon_after(asked.since, until);
  if (!until.empty() && asked.until <= asked.since)
    throw Failure("--until must be later than --since; {}", what_is_kept(extent));
  if (!extent.overlaps(asked.since, asked.until))
    throw Failure("{} is outside what is kept; {}",
                  format_zoned_time(asked.since >= extent.until ? asked.since : asked.until),
                  what_is_kept(extent));

  ResolvedWindow resolved{{std::max(asked.since, extent.since), std::min(asked.until, extent.until)}, {}};
  resolved.warnings = clock_warnings(source, resolved.window);
  const bool is_cut = (!since.empty() && asked.since < extent.since) ||
                      (asked.until > extent.until && !is_fresh(extent.until, asked.until));
  if (is_cut)
    resolved.warnings.push_back("part of that time is outside what is kept; " + what_is_kept(extent));
  return resolved;
}

}  // namespace fastpaths
