// Decides which time a user means by --at, --since or --until, and whether the server's activity history
// covers that time. The history's timeline has a row for each sampled second, or for several seconds
// together. The text itself is parsed by parse_time().
#include "cli/history/requested_time.h"

#include "cli/text/clock.h"
#include "cli/text/option_values.h"
#include "cli/text/output.h"

namespace fastpaths {
namespace {

constexpr int64_t kDefaultWindowLength = 15 * 60 * kMicrosPerSecond;
constexpr int64_t kDay = 86400 * kMicrosPerSecond;

// A time up to this long after the last sample is still accepted, so that a user can paste the time of a
// crash from the server's log. The second of a crash is never stored, and the crash is logged a little later.
constexpr int64_t kToleranceAfterLastSample = 3 * kMicrosPerSecond;

// In these functions, `stored` is the result of HistorySource::stored_range().
bool is_history_empty(Window stored) { return stored.until == 0; }

std::string describe_stored_range(Window stored) {
  if (is_history_empty(stored)) return "the history is still empty";
  return "the history runs " + describe_window(stored);
}

Failure outside_history(Timestamp time, Window stored) {
  return Failure("{} is outside the activity history; {}", format_zoned_time(time),
                 describe_stored_range(stored));
}

// Parses a time, and throws unless it has exactly one meaning.
Timestamp parse_unambiguous_time(const HistorySource& source, Window stored, const std::string& text) {
  // A time of day such as "03:12" is looked for between `earliest` and `latest`. For a running server, that
  // is at most the last 24 hours. A file may be read long after it was written, so its whole range is used.
  const Timestamp now = current_time();
  Timestamp earliest = stored.since;
  Timestamp latest = now;
  if (source.is_live()) {
    earliest = std::max(stored.since, now - kDay + 1);
  } else if (!is_history_empty(stored)) {
    latest = source.last_sampled_at() + kToleranceAfterLastSample;
  }

  const auto [instants, error_detail] = parse_time(text, now, earliest, latest);
  if (instants.empty()) {
    const char* examples = "write it as 2026-03-01 03:12:45, 03:12, -15m or \"15 min ago\"";
    throw Failure("cannot read the time \"{}\": {}; {}", text, error_detail.empty() ? examples : error_detail,
                  describe_stored_range(stored));
  }
  if (instants.size() > 1) {
    const Timestamp next_to_last = instants[instants.size() - 2];
    throw Failure("the time \"{}\" is ambiguous: it may be {} or {}; {}", text,
                  format_zoned_time(next_to_last), format_zoned_time(instants.back()),
                  describe_stored_range(stored));
  }
  return instants.front();
}

// Parses --until again, after it has come out as no later than --since. If "--since 03:00 --until 03:30" is
// given at 03:20, the most recent 03:30 was yesterday, but the user means the 03:30 that is still to come.
// The search covers the 12 hours after `since`.
Timestamp parse_until_after(Timestamp since, const std::string& text, Window stored) {
  const std::vector<Timestamp> instants = parse_time(text, current_time(), since, since + kDay / 2).instants;
  if (instants.empty() || instants.back() <= since)
    throw Failure("--until must be later than --since; {}", describe_stored_range(stored));
  return instants.back();
}

// Returns a warning if the clock was set back, so that part of the window occurred more than once.
std::vector<std::string> clock_warnings(const HistorySource& source, Window window) {
  Timestamp previous_row_end = 0;
  bool was_set_back = false;
  source.for_each_timeline_row(window, [&](const TimelineRow& row) {
    if (row.start() < previous_row_end) was_set_back = true;
    previous_row_end = row.end();
  });
  if (!was_set_back) return {};
  return {
      "the server's clock was set back, so that time occurred more than once; all occurrences are included"};
}

// Whether a running server is sampling the second of `time` right now. That second has no timeline row yet.
bool is_being_sampled(const HistorySource& source, Timestamp time) {
  const std::optional<Timestamp> started_at = source.running_since();
  const Timestamp now = current_time();
  if (!started_at || time > now) return false;

  // A start that seems to be in the future happened before the clock was set back, and is ignored.
  const bool is_before_start = time < *started_at && *started_at <= now;
  const Timestamp last_sampled_at = source.last_sampled_at();
  const bool is_just_after_last_row = time >= last_sampled_at && is_fresh(last_sampled_at, time);
  return is_just_after_last_row && !is_before_start;
}

// Whether the row has samples from `time`. The first row after a server start begins at a whole second, which
// can be before the server began to sample, at run_started_at.
bool was_sampled_in_row(const TimelineRow& row, Timestamp time) {
  const bool is_before_start = row.values[kTimelineServerStarts] != 0 && time < row.run_started_at;
  return time >= row.start() && time < row.end() && !is_before_start;
}

}  // namespace

std::string describe_window(Window window) {
  return fmt::format("from {} to {}", format_zoned_time(window.since), format_zoned_time(window.until));
}

ResolvedTime resolve_time(const HistorySource& source, const std::string& text) {
  const Window stored = source.stored_range();
  const Timestamp time = parse_unambiguous_time(source, stored, text);
  if (is_being_sampled(source, time)) return {time, /*warnings=*/{}};

  bool is_inside_row = false;
  bool was_sampled = false;  // like is_inside_row, but false for the part of a row before a server start
  Timestamp previous_row_end = 0;  // stays zero if no row ends within the tolerance before `time`
  source.for_each_timeline_row({time - kToleranceAfterLastSample, time + 1}, [&](const TimelineRow& row) {
    if (row.end() > time) {
      is_inside_row = true;
    } else {
      previous_row_end = std::max(previous_row_end, row.end());
    }
    if (was_sampled_in_row(row, time)) was_sampled = true;
  });

  // If nothing was sampled at `time` but sampling stopped just before it, as at a crash, use the last sample.
  const bool is_in_future = source.is_live() && time > current_time();
  if (!was_sampled && previous_row_end != 0 && !is_in_future) {
    const Timestamp last_sample = previous_row_end - 1;
    const std::string warning =
        fmt::format("nothing was sampled at {}, so this shows the last sample before it, from {}",
                    format_zoned_time(time), format_zoned_time(last_sample));
    return {last_sample, {warning}};
  }
  if (is_inside_row) return {time, clock_warnings(source, {time, time + 1})};
  if (time < stored.since || time >= stored.until) throw outside_history(time, stored);
  throw Failure("{} lies in a gap, in which the server, its collector or the recorder was not running; {}",
                format_zoned_time(time), describe_stored_range(stored));
}

ResolvedWindow resolve_window(const HistorySource& source, const std::string& since,
                              const std::string& until) {
  const bool has_since = !since.empty();
  const bool has_until = !until.empty();
  const Window stored = source.stored_range();
  const Timestamp last_sampled_at = source.last_sampled_at();
  if (!has_since && !has_until && is_history_empty(stored))
    return {Window{}, {describe_stored_range(stored)}};

  Window requested{};
  requested.until = has_until ? parse_unambiguous_time(source, stored, until) : last_sampled_at;
  requested.since =
      has_since ? parse_unambiguous_time(source, stored, since) : requested.until - kDefaultWindowLength;
  if (requested.until <= requested.since) {
    if (has_until) {
      requested.until = parse_until_after(requested.since, until, stored);
    } else {
      // --since is after the last sample. The history can still have such rows if the clock was set back.
      requested.until = stored.until;
    }
  }
  if (!stored.overlaps(requested.since, requested.until))
    throw outside_history(requested.since >= stored.until ? requested.since : requested.until, stored);

  const Window clipped{std::max(requested.since, stored.since), std::min(requested.until, stored.until)};
  std::vector<std::string> warnings = clock_warnings(source, clipped);

  // The timeline always ends a moment before the current time, and "--until now" must not cause a warning. So
  // is_fresh() allows a difference of a few seconds.
  const bool ends_too_late = requested.until > stored.until && !is_fresh(stored.until, requested.until);
  const bool starts_too_early = has_since && requested.since < stored.since;
  if (starts_too_early || ends_too_late)
    warnings.push_back("part of that period is outside the activity history; " +
                       describe_stored_range(stored));
  return {clipped, warnings};
}

}  // namespace fastpaths
