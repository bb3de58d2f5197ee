// Stores one row a second for each series of the activity history other than the timeline.
#include "history/server/series_sampler.h"

#include <cmath>

#include "extension/core/globals.h"
#include "history/server/stored_text.h"

namespace fastpaths {
namespace {

// This group lets a reader tell a second without errors from a second in which errors were not counted.
GroupValues<CounterGroup> sampled_second() {
  const BoardHeader& header = board.header();
  GroupValues<CounterGroup> second{};
  second.group.counter = kSampledSeconds;
  second.group.index = are_errors_logged() ? 1 : 0;
  second.values[kCounterSum] = 1;
  second.values[kCounterMaximum] = header.max_connections - header.reserved_connections;
  return second;
}

}  // namespace

SeriesSampler::SeriesSampler()
    : second_context_(
          AllocSetContextCreate(CurrentMemoryContext, "pg_fastpaths second", ALLOCSET_DEFAULT_SIZES)),
      taken_scan_version_(board.scan_result().version()) {
  clear_second();
}

void SeriesSampler::take_scan_result(HistoryStore& store) {
  const uint64_t version = board.scan_result().version();
  if (version == taken_scan_version_ || is_write_in_progress(version)) return;
  taken_scan_version_ = version;
  ScanResultHeader scan{};
  const std::string_view bytes = board.scan_result().load(scan, scan_buffer_.data());
  if (scan.scanned_at == 0) return;  // the blocker finder has only cleared its last result

  Decoder blame(bytes.substr(0, scan.blame_bytes));
  for_each_listed_group(blame, BlameGroup::kValueCount,
                        [&](std::string_view group, const SeriesValues& values) {
                          blame_.add(group, values);
                          total_blame_ += values[kBlamedMs];
                        });
  for_each_record<StatementTextRecord>(
      bytes.substr(scan.blame_bytes, scan.text_bytes),
      [&](const StatementTextRecord& record) { store_text_if_allowed(record, store); });
  queues_.add_scan(scan, bytes.substr(scan.blame_bytes + scan.text_bytes), store);
}

void SeriesSampler::end_cycle(const Wait* waits, Timestamp now, HistoryStore& store) {
  clients_.end_cycle();
  if (blocked_samples_ != blocked_samples_before_cycle_) last_blocked_at_ = now;
  blocked_samples_before_cycle_ = blocked_samples_;
  standbys_.end_cycle(standby_samples_in_cycle_, now);
  standby_samples_in_cycle_ = 0;
  const bool is_any_blocked = std::any_of(waits, waits + board.sizes().backend_entries,
                                          [](const Wait& wait) { return wait.kind != kNoWait; });
  if (!is_any_blocked) queues_.end_queues(now, store);
}

void SeriesSampler::run_feeds(void (*HistoryFeed::*function)(const HistoryWriter&), Timestamp now,
                              const SampledProcess* processes, HistoryStore& store,
                              StatementReader& statement_reader) {
  MemoryContext old_context = MemoryContextSwitchTo(second_context_);
  const HistoryWriter writer{now, processes, fed_rows_, store, statement_reader};
  for (const HistoryFeed* feed : history_feeds()) {
    if (feed->*function != nullptr) (feed->*function)(writer);
  }
  MemoryContextSwitchTo(old_context);
}

// The scans say in which proportions the root blockers caused the waits, and the samples say how much time
// was lost. So the blame of a second adds up to its sampled waits. A waiter that a scan has found can explain
// at most the whole second, and the rest has an unknown root.
void SeriesSampler::store_blame(const TimelineRow& period, double ms_per_sample, HistoryStore& store) {
  if (blocked_samples_ == 0) return;
  static_assert(kBlamePerWaiter == 1000, "the blame for one waiter is also the milliseconds of a second");
  const uint64_t blocked_ms = std::llround(static_cast<double>(blocked_samples_) * ms_per_sample);
  if (total_blame_ < blocked_ms) {
    SeriesValues unknown{};
    unknown[kBlamedMs] = blocked_ms - total_blame_;
    unknown[kBlameSeenAt] = last_blocked_at_;
    blame_.add(/*key=*/{}, unknown);
    total_blame_ = blocked_ms;
  }
  if (blocked_ms == 0) return;
  const double ms_per_unit = static_cast<double>(blocked_ms) / static_cast<double>(total_blame_);
  store.add_series_row(kBlameBlock, period, blame_, ms_per_unit);
}

template <class Group>
void SeriesSampler::store_row(const TempVector<GroupValues<Group>>& groups, const TimelineRow& period,
                              HistoryStore& store, SampleSet& scratch) {
  if (groups.empty()) return;
  scratch.clear(series_format<Group>());
  for (const auto& [group, values] : groups) scratch.add(encode_group_(group), values);
  store.add_series_row(Group::kBlockType, period, scratch);
}

void SeriesSampler::store_second(const TimelineRow& period, double ms_per_sample, HistoryStore& store,
                                 SampleSet& scratch) {
  store_blame(period, ms_per_sample, store);
  queues_.finish_second(period.end(), store);

  MemoryContext old_context = MemoryContextSwitchTo(second_context_);
  board.last_counter_snapshot().load(previous_counters_);
  CounterIncreases increases = read_counter_increases(board, previous_counters_, current_counters_);
  current_counters_.taken_at = period.end();
  board.last_counter_snapshot().store(current_counters_);

  TempVector<GroupValues<ClientGroup>> clients = clients_.sum_by_group(ms_per_sample);
  clients.insert(clients.end(), increases.ended_sessions.begin(), increases.ended_sessions.end());
  increases.counters.push_back(sampled_second());
  if (const auto standby_waits = standbys_.waits_of_second(ms_per_sample))
    increases.counters.push_back(*standby_waits);
  const auto is_about_predicate_locks = [](const GroupValues<ErrorGroup>& errors) {
    return errors.group.kind == kPredicateLocksFullError;
  };
  if (std::any_of(increases.errors.begin(), increases.errors.end(), is_about_predicate_locks))
    fed_rows_.add_counter(kMaxPredicateLocks, /*sum=*/0, max_predicate_locks_per_xact);
  increases.counters.insert(increases.counters.end(), fed_rows_.counters.begin(), fed_rows_.counters.end());
  if (increases.evicted_errors != 0) {
    const auto last_moment = static_cast<uint64_t>(period.end() - 1);
    increases.errors.push_back({ErrorGroup{}, {increases.evicted_errors, last_moment}});
  }

  store_row(clients, period, store, scratch);
  store_row(increases.counters, period, store, scratch);
  store_row(increases.errors, period, store, scratch);
  store_row(increases.diagnoses, period, store, scratch);
  store_row(increases.limits, period, store, scratch);
  store_row(fed_rows_.holders, period, store, scratch);
  store_row(fed_rows_.memory, period, store, scratch);
  store_row(fed_rows_.plans, period, store, scratch);
  for (const StatementTextRecord& record : increases.texts) store_text_if_allowed(record, store);
  MemoryContextSwitchTo(old_context);
}

void SeriesSampler::clear_second() {
  fed_rows_ = {};
  MemoryContextReset(second_context_);
  clients_.clear_second();
  standbys_.clear_second();
  blame_.clear(series_format<BlameGroup>());
  total_blame_ = 0;
  blocked_samples_ = 0;
  blocked_samples_before_cycle_ = 0;
}

}  // namespace fastpaths
