// See window.h.
#include "cli/past/window.h"

#include "cli/text/clock.h"
#include "cli/text/failure.h"
#include "cli/text/times.h"

namespace fastpaths {
namespace {

constexpr int64_t kDefaultWidth = 15 * 60 * kMicrosPerSecond;
constexpr int64_t kDay = 86400 * kMicrosPerSecond;

std::string what_is_kept(Window extent) {
  return extent.until == 0 ? "nothing has been kept yet" : "what is kept runs " + describe_window(extent);
}

// To a running server, "03:12" is the last such time. A recording may be read long after.
Timestamp resolve(const Source& source, Window extent, const std::string& text) {
  const Timestamp now = current_time();
  const Timestamp last = source.is_current() || extent.until == 0 ? now : extent.until;
  const Timestamp first = source.is_current() ? std::max(extent.since, last - kDay + 1) : extent.since;
  const auto [instants, trouble] = read_time(text, now, first, last);
  if (instants.size() > 1)
    throw Failure("the time \"{}\" is ambiguous: it may be {} or {}; {}", text,
                  zoned_time(instants.end()[-2]), zoned_time(instants.back()), what_is_kept(extent));
  if (instants.empty())
    throw Failure(
        "cannot read the time \"{}\": {}; {}", text,
        trouble.empty() ? "write it as 2026-03-01 03:12:45, 03:12, -15m or \"15 min ago\"" : trouble,
        what_is_kept(extent));
  return instants.front();
}

}  // namespace

std::string describe_window(Window window) {
  return fmt::format("from {} to {}", zoned_time(window.since), zoned_time(window.until));
}

Timestamp resolve_moment(const Source& source, const std::string& text) {
  const Window extent = source.extent();
  Timestamp time = resolve(source, extent, text);
  // The second in hand has no frame yet.
  if (source.is_current() && time >= extent.until && time <= current_time() && is_fresh(extent.until, time))
    return time;
  if (time < extent.since || time >= extent.until)
    throw Failure("{} is outside what is kept; {}", zoned_time(time), what_is_kept(extent));
  bool is_sampled = false;
  source.for_each_frame({time, time + 1}, [&](const Frame& /*frame*/) { is_sampled = true; });
  if (!is_sampled)
    throw Failure(
        "{} lies in a gap, in which the server or its collector was not running, or nothing was recorded; {}",
        zoned_time(time), what_is_kept(extent));
  return time;
}

ResolvedWindow resolve_window(const Source& source, const std::string& since, const std::string& until) {
  const Window extent = source.extent();
  Window asked{};
  asked.until = until.empty() ? extent.until : resolve(source, extent, until);
  asked.since = since.empty() ? asked.until - kDefaultWidth : resolve(source, extent, since);
  if (since.empty() && until.empty() && extent.until == 0) return {{}, what_is_kept(extent)};
  if (!until.empty() && asked.until <= asked.since)
    throw Failure("--until must be later than --since; {}", what_is_kept(extent));
  if (!extent.overlaps(asked.since, asked.until))
    throw Failure("{} is outside what is kept; {}",
                  zoned_time(asked.since >= extent.until ? asked.since : asked.until), what_is_kept(extent));
  const bool is_cut = (!since.empty() && asked.since < extent.since) ||
                      (asked.until > extent.until && !is_fresh(extent.until, asked.until));
  return {{std::max(asked.since, extent.since), std::min(asked.until, extent.until)},
          is_cut ? "part of that time is outside what is kept; " + what_is_kept(extent) : ""};
}

}  // namespace fastpaths
