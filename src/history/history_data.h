// Holds the series of one window of the activity history in decoded form. board/series_records.h explains
// series and groups. The advice and the other readers get the same structs from a board (our shared memory
// segment), from the saved history and from a recording. Everything is in temporary memory.
#pragma once

#include "history/history_snapshot.h"
#include "history/temporary_memory.h"

namespace fastpaths {

// The time that a row of a series covers.
struct RowTime {
  int64_t start_second;
  int64_t duration_seconds;

  Timestamp start() const { return start_second * kMicrosPerSecond; }
  Timestamp end() const { return (start_second + duration_seconds) * kMicrosPerSecond; }
};

template <class Group>
struct Series {
  // The values of one group in one row.
  struct Sample : RowTime {
    uint32_t group_index;
    std::array<uint64_t, Group::kValueCount> values;
  };

  const Group& group_of(const Sample& sample) const { return groups[sample.group_index]; }

  void add_sample(RowTime time, size_t group_index, const SeriesValues& values) {
    Sample sample{time, static_cast<uint32_t>(group_index), {}};
    std::copy_n(values.begin(), Group::kValueCount, sample.values.begin());
    samples.push_back(sample);
  }

  // Adds the sample's sums to `total`, and raises the maxima of `total`.
  static void add_to_total(const Sample& sample, SeriesValues& total) {
    for (size_t i = 0; i < Group::kValueCount; ++i)
      total[i] = i < Group::kSumCount ? total[i] + sample.values[i] : std::max(total[i], sample.values[i]);
  }

  // Removes the samples for which is_unwanted(sample) is true.
  template <class Predicate>
  void remove_samples_if(Predicate is_unwanted) {
    samples.erase(std::remove_if(samples.begin(), samples.end(), is_unwanted), samples.end());
  }

  TempVector<Group> groups;
  TempVector<Sample> samples;  // in the order of sampling
};

// What the advice needs of one row of the timeline.
struct TimelineTotals : RowTime {
  uint64_t sampled_seconds;  // less than the duration if a recording's minute has a gap
  uint64_t active_ms;
  uint64_t transactions;
  bool were_locks_counted;  // otherwise `transactions` is not known
};

struct HistoryData {
  Window window;
  TempVector<TimelineTotals> timeline;
  Series<SampleGroup> samples;
  Series<BlameGroup> blame;
  Series<ErrorGroup> errors;
  Series<ClientGroup> clients;
  Series<DiagnosisGroup> diagnoses;
  Series<CounterGroup> counters;
  Series<HolderGroup> holders;
  Series<MemoryGroup> memory;
  Series<LimitGroup> limits;
  Series<PlanGroup> plans;
  TempVector<Event> events;  // the earliest first
  TempMap<TextKey, StatementTextRecord> texts;

  // `events` can begin before the window. They are complete from this time on, unless `lacks_events` is set.
  Timestamp events_since = kMaxTimestamp;
  bool lacks_events = false;  // the history had no room for some events in or near the window

  // The counts in `diagnoses`, `counters` and the ended sessions are lower bounds, because the collector's
  // last snapshot of the counters could not be read.
  bool lacks_latest_counts = false;

  // While pg_fastpaths.keep_constants is on, a statement can have both a normalized text and a text with its
  // constants. This keeps the text with constants.
  void add_text(const StatementTextRecord& record) {
    StatementTextRecord& chosen = texts.try_emplace(record.key, record).first->second;
    if (record.has_constants > chosen.has_constants) chosen = record;
  }
};

TimelineTotals totals_of_row(const TimelineRow& row);

// A snapshot must allocate with this if a HistoryData is to outlive it.
SnapshotAllocator& temporary_snapshot_allocator();

// Decodes the series that the snapshot has. The result points into the snapshot's memory. The texts that
// `hidden_texts` applies to are left out.
HistoryData decode_history(const HistorySnapshot& snapshot, Window window, TextsToWipe hidden_texts);

// Reads all series of a running server. If the window reaches to `now`, the result includes the overflows,
// failures and ended sessions that the collector has not stored yet.
HistoryData read_live_history(const Board& board, Window window, Timestamp now, TextsToWipe hidden_texts);

}  // namespace fastpaths
