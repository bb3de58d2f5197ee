// Decodes the series of the activity history. For a running server, this also adds what the counters on the
// board (our shared memory segment) have counted beyond the history.
#include "history/history_data.h"

#include "board/statistics.h"
#include "history/counter_increases.h"

namespace fastpaths {
namespace {

class TemporarySnapshotAllocator final : public SnapshotAllocator {
 public:
  void* allocate(size_t bytes) override { return allocate_temporary(bytes); }
  void check_for_interrupts() override { check_for_cancel(); }
};

TemporarySnapshotAllocator snapshot_allocator;

// Calls on_row(row) for each row too.
template <class Group, class OnRow>
Series<Group> decode_series(const HistorySnapshot& snapshot, BlockType type, OnRow on_row) {
  Series<Group> series;
  TempMap<std::string_view, size_t> group_indexes;
  const auto accept_row = [&](const TimelineRow& row) {
    on_row(row);
    return true;
  };
  const auto on_group = [&](const TimelineRow& row, std::string_view encoded, const SeriesValues& values) {
    const auto [entry, is_new] = group_indexes.try_emplace(encoded, series.groups.size());
    if (is_new) series.groups.push_back(decode_group<Group>(encoded));
    series.add_sample({row.start_second, row.duration_seconds}, entry->second, values);
  };
  snapshot.for_each_row_of(type, accept_row, on_group);
  return series;
}

template <class Group>
Series<Group> decode_series(const HistorySnapshot& snapshot) {
  return decode_series<Group>(snapshot, Group::kBlockType, [](const TimelineRow& /*row*/) {});
}

// ---- Counts that the history lacks ----

// The whole seconds that cover the time from `since` to `until`.
RowTime seconds_covering(Timestamp since, Timestamp until) {
  const int64_t first_second = std::clamp<Timestamp>(since, 0, until) / kMicrosPerSecond;
  return {first_second, until / kMicrosPerSecond + 1 - first_second};
}

template <class Group>
void add_groups(const TempVector<GroupValues<Group>>& groups, RowTime time, Series<Group>& series) {
  for (const auto& [group, values] : groups) {
    series.groups.push_back(group);
    series.add_sample(time, series.groups.size() - 1, values);
  }
}

void add_increases(const CounterIncreases& increases, RowTime time, TextsToWipe hidden_texts,
                   HistoryData& data) {
  add_groups(increases.diagnoses, time, data.diagnoses);
  add_groups(increases.ended_sessions, time, data.clients);
  add_groups(increases.counters, time, data.counters);
  for (const StatementTextRecord& record : increases.texts) {
    if (!is_to_be_wiped(hidden_texts, record.has_constants != 0)) data.add_text(record);
  }
}

// Removes the counts of locks and of ended sessions from the rows that end after `time`. A diagnosis stays if
// keeps_diagnosis(sample) is true.
template <class KeepsDiagnosis>
void remove_counts_after(Timestamp time, KeepsDiagnosis keeps_diagnosis, HistoryData& data) {
  data.diagnoses.remove_samples_if([&](const Series<DiagnosisGroup>::Sample& sample) {
    return sample.end() > time && !keeps_diagnosis(sample);
  });
  data.counters.remove_samples_if([&](const Series<CounterGroup>::Sample& sample) {
    return sample.end() > time && is_lock_counter(data.counters.group_of(sample).counter);
  });
  for (Series<ClientGroup>::Sample& sample : data.clients.samples) {
    if (sample.end() <= time) continue;
    for (size_t i = kEndedSessions; i < ClientGroup::kSumCount; ++i) sample.values[i] = 0;
  }
}

uint64_t hash_of_diagnosis(const DiagnosisGroup& group) {
  return AtomicWords<DiagnosisKey>::hash(diagnosis_of_group(group));
}

// The board's totals are exact for the time since the reset, so they replace the history's counts. The
// history still supplies the diagnoses that have been evicted from the board's table.
void use_totals_since_reset(const Board& board, Timestamp now, TextsToWipe hidden_texts, HistoryData& data) {
  const Timestamp reset_at = board.global_state().stats_reset.get();
  const CounterIncreases totals = read_counters_since_reset(board);
  TempSet<uint64_t> diagnoses_on_board;
  for (const auto& [group, values] : totals.diagnoses) diagnoses_on_board.insert(hash_of_diagnosis(group));

  const auto was_evicted = [&](const Series<DiagnosisGroup>::Sample& sample) {
    const DiagnosisGroup& group = data.diagnoses.group_of(sample);
    const bool is_after_reset = static_cast<Timestamp>(sample.values[kLastDiagnosed]) >= reset_at;
    return group.is_complete != 0 && is_after_reset &&
           diagnoses_on_board.count(hash_of_diagnosis(group)) == 0;
  };
  remove_counts_after(reset_at, was_evicted, data);
  add_increases(totals, seconds_covering(reset_at, now), hidden_texts, data);
}

CounterSnapshot& allocate_counter_snapshot() {
  return *static_cast<CounterSnapshot*>(allocate_temporary(sizeof(CounterSnapshot)));
}

}  // namespace

TimelineTotals totals_of_row(const TimelineRow& row) {
  TimelineTotals totals{};
  totals.start_second = row.start_second;
  totals.duration_seconds = row.duration_seconds;
  totals.sampled_seconds = row.duration_seconds;
  totals.active_ms = row.values[kNoWaitEventMs] + row.values[kWaitEventMs];
  totals.transactions = row.values[kTimelineTransactions];
  totals.were_locks_counted = row.values[kTimelineUncountedSeconds] == 0;
  return totals;
}

SnapshotAllocator& temporary_snapshot_allocator() { return snapshot_allocator; }

HistoryData decode_history(const HistorySnapshot& snapshot, Window window, TextsToWipe hidden_texts) {
  HistoryData data;
  data.window = window;
  const auto add_totals = [&](const TimelineRow& row) { data.timeline.push_back(totals_of_row(row)); };
  data.samples = decode_series<SampleGroup>(snapshot, kTimelineBlock, add_totals);
  data.blame = decode_series<BlameGroup>(snapshot);
  data.errors = decode_series<ErrorGroup>(snapshot);
  data.clients = decode_series<ClientGroup>(snapshot);
  data.diagnoses = decode_series<DiagnosisGroup>(snapshot);
  data.counters = decode_series<CounterGroup>(snapshot);
  data.holders = decode_series<HolderGroup>(snapshot);
  data.memory = decode_series<MemoryGroup>(snapshot);
  data.limits = decode_series<LimitGroup>(snapshot);
  data.plans = decode_series<PlanGroup>(snapshot);
  snapshot.for_each_event([&](const Event& event) { data.events.push_back(event); });
  std::sort(data.events.begin(), data.events.end(), [](const Event& a, const Event& b) {
    return std::tie(a.at, a.kind, a.pid) < std::tie(b.at, b.kind, b.pid);
  });
  data.events_since = std::max(window.since, snapshot.extent().window.since);
  data.lacks_events = snapshot.has_dropped_records(block_type_mask({kEventBlock}));
  snapshot.for_each_text([&](const StatementTextRecord& record) {
    if (!is_to_be_wiped(hidden_texts, record.has_constants != 0)) data.add_text(record);
  });
  return data;
}

HistoryData read_live_history(const Board& board, Window window, Timestamp now, TextsToWipe hidden_texts) {
  // The collector's snapshot is read before the history, so that the history has every increase up to the
  // snapshot.
  CounterSnapshot& last_snapshot = allocate_counter_snapshot();
  const bool has_snapshot = read_consistently(board.global_state().history_changes, [&] {
    board.last_counter_snapshot().load(last_snapshot);
    return true;
  });
  const HistorySnapshot snapshot(board, {window, kSeriesBlocks}, snapshot_allocator);
  HistoryData data = decode_history(snapshot, window, hidden_texts);
  if (window.until < now) return data;

  if (window.since <= board.global_state().stats_reset.get()) {
    use_totals_since_reset(board, now, hidden_texts, data);
  } else if (has_snapshot) {
    // The collector may have stored more rows meanwhile. Their counts are among the increases.
    const auto keeps_nothing = [](const Series<DiagnosisGroup>::Sample& /*sample*/) { return false; };
    remove_counts_after(last_snapshot.taken_at, keeps_nothing, data);
    const CounterIncreases latest = read_counter_increases(board, last_snapshot, allocate_counter_snapshot());
    add_increases(latest, seconds_covering(last_snapshot.taken_at, now), hidden_texts, data);
  } else {
    data.lacks_latest_counts = true;
  }
  return data;
}

}  // namespace fastpaths
