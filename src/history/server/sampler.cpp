// Samples all processes ten times a second, as a task of the collector (our background worker). The results
// go into the activity history on the board (our shared memory segment): a timeline row for each second,
// statement texts, and episodes. An episode is a statement, wait or idle transaction that lasted at least a
// second or blocked others.
//
// Each PGPROC has a backend entry on the board, where the process publishes its identity and its titles
// (process titles, such as "SELECT" or "idle"). A run is a stretch of sampling without a restart of the
// collector or a step of the system clock.
#include "history/server/sampler.h"

#include <cmath>

#include "blocking/wait_description.h"
#include "board/statistics.h"
#include "extension/core/globals.h"
#include "extension/core/settings.h"
#include "extension/core/task.h"
#include "pg/containers.h"
#include "pg/waits.h"
#include "titles/processes.h"

namespace fastpaths {
namespace {

using namespace std::chrono_literals;

// Only the beginning of a BackendIdentity is copied. A sample does not need the remaining members.
constexpr size_t kSampledIdentityBytes = offsetof(BackendIdentity, process_name);
static_assert(kSampledIdentityBytes % sizeof(uint64_t) == 0);

// The last row before a shutdown covers a whole second, so after a quick restart it can end in the future. If
// that row ends at most this far ahead of the clock, new samples go into the following second, so that no
// rows overlap. A larger difference means that the clock has been set back.
constexpr int64_t kMaxLeadOfLastRow = 2 * kMicrosPerSecond;

// An auxiliary process does not attach to the board, so its type is taken from the copy of its process title
// that the collector caches. Returns false if that title has not been cached yet.
bool identify_auxiliary_process(int32_t pid, BackendIdentity& identity) {
  for (const Seqlock<CachedTitle>& cell : board.global_state().cached_titles) {
    const CachedTitle cached = cell.get();
    if (cached.pid == 0) break;  // the end of the list
    if (cached.pid != pid) continue;
    identity = {};
    identity.pid = pid;
    identity.backend_type.assign(
        parse_title(cached.title.view(), board.header().cluster_name.view()).backend_type);
    return true;
  }
  return false;
}

// The index of a wait event type in kWaitEventTypes. The first element ("CPU") stands for no wait event, and
// the last ("Other") for any type that is not listed.
size_t wait_type_index(std::string_view wait_event_type) {
  if (wait_event_type.empty()) return 0;
  const auto other = kWaitEventTypes.end() - 1;
  return std::find(kWaitEventTypes.begin() + 1, other, wait_event_type) - kWaitEventTypes.begin();
}

// Returns zero unless the process itself sleeps on a heavyweight lock. A member of a lock group counts as
// blocked together with its group, even while it keeps working, so the kind of the wait is not enough.
Timestamp start_of_own_lock_wait(const Wait& wait) {
  const bool sleeps_on_lock = wait.kind == kLockWait && wait.event_type.view() == "Lock";
  return sleeps_on_lock ? wait.since : 0;
}

// The timeline's counters since the board was created. A reset of the statistics does not affect them.
TimelineRow timeline_totals(const Counts& counts) {
  TimelineRow totals{};
  totals.values[kTimelineTransactions] = counts.transactions();
  totals.values[kTimelineRequests] = counts.requests();
  totals.values[kTimelineOverflows] = counts[kOverflows];
  totals.values[kTimelineConnects] = counts[kConnects];
  totals.values[kTimelineExits] = board.global_state().exits_since_start.load();
  totals.values[kTimelineServerStarts] = 1;  // every start of the server creates a new board
  return totals;
}

// There may not be room for all open episodes, so they are stored in this order. A root blocker blocks
// others, and is not blocked itself.
enum class EpisodePriority { kRootBlocker, kBlockedBlocker, kOther };

EpisodePriority priority_of(const Episode& episode) {
  if (episode.max_blocked_count == 0) return EpisodePriority::kOther;
  return episode.waits_for.empty() ? EpisodePriority::kRootBlocker : EpisodePriority::kBlockedBlocker;
}

// ---- The task ----

HistorySampler* history_sampler;

void sample_history(CollectorCycle& cycle) {
  if (history_sampler == nullptr)
    history_sampler = new (allocate<HistorySampler>(/*count=*/1)) HistorySampler(cycle.now);
  history_sampler->run_cycle(cycle.waits, cycle.now, cycle.clock_steps);
}

void end_history_second(CollectorCycle& cycle) {
  if (history_sampler != nullptr) history_sampler->end_second(cycle.now, cycle.clock_steps);
}

// If only the collector exits, the episodes stay open, and the next collector resumes them.
void finish_history_at_exit(CollectorCycle& cycle) {
  if (history_sampler != nullptr && board.global_state().is_stopping.get() != 0)
    history_sampler->shut_down(cycle.now, cycle.clock_steps);
}

}  // namespace

extern const Task kSampleHistoryTask{"sample the processes for the activity history",
                                     /*period=*/100ms,
                                     /*budget=*/20ms,
                                     sample_history,
                                     /*is_needed_now=*/nullptr,
                                     finish_history_at_exit,
                                     end_history_second};

// Connects the episode tracker of one backend entry to the board and to the store.
class HistorySampler::TrackerContext final : public EpisodeContext {
 public:
  TrackerContext(HistorySampler& sampler, uint32_t proc_number)
      : sampler_(sampler), proc_number_(proc_number) {}

  void on_episode_closed(const Episode& episode) override {
    sampler_.store_.add_closed_episode(episode);
    sampler_.has_closed_episode_ = true;
  }

  void on_open_episode_changed() override { sampler_.open_episodes_changed_ = true; }

  Timestamp start_of_title_after(uint64_t title_seq) override {
    Title title{};
    return board.titles(proc_number_).read(title_seq + 1, title) ? title.since : 0;
  }

  EpisodeQuery read_query(const ProcessSample& sample) override {
    const StoredText stored = sampler_.statement_reader_.read(proc_number_, sample);
    return {stored.text, stored.has_constants};
  }

  uint64_t blocker_report_version() override {
    return board.backend_entry(proc_number_).blocker_report.version();
  }

  bool read_blocker_report(const Wait& wait, BlockerReport& report) override {
    return load_blocker_report(board, proc_number_, wait, report);
  }

  AwaitedObject describe_awaited_object(const BlockerReport& report) override {
    const RelationName relation = find_awaited_relation_name(board.global_state().relation_names, report);
    AwaitedObject awaited{};
    awaited.description.assign(describe_blocked_wait(report, relation, relation.name.view()).view());
    awaited.encoding = relation.encoding;
    awaited.charset = relation.charset;
    return awaited;
  }

 private:
  HistorySampler& sampler_;
  uint32_t proc_number_;
};

// ---- Entry points ----

HistorySampler::HistorySampler(Timestamp now)
    : store_(board.history()),
      trackers_(allocate<EpisodeTracker>(board.sizes().backend_entries)),
      idle_titles_(allocate<IdleTitle>(board.sizes().backend_entries)),
      text_hashes_(allocate<CachedTextHash>(board.sizes().backend_entries)),
      processes_(allocate<SampledProcess>(board.sizes().backend_entries)) {
  GlobalState& global = board.global_state();
  const bool is_first_collector = global.had_collector.get() == 0;
  if (is_first_collector) first_second_start_ = std::max<Timestamp>(now, 0);
  global.had_collector.set(1);
  const int64_t lead_of_last_row = store_.last_row_end() - now;
  if (lead_of_last_row > kMaxLeadOfLastRow)
    ereport(LOG,
            errmsg("pg_fastpaths found the system clock %lld seconds behind its activity history",
                   static_cast<long long>(lead_of_last_row / kMicrosPerSecond)),
            errdetail("Earlier rows of the activity history keep the times that the clock showed then."));

  global.history_changes.begin_change();
  store_.for_each_open_episode([&](const Episode& episode) {
    if (!resume_episode(episode)) store_.add_interrupted_episode(episode);
  });
  open_episodes_changed_ = true;
  publish();
  global.history_changes.end_change();
}

// A reader retries if it has read anything between begin_change() and end_change(). The two calls must
// enclose the whole cycle, because the store writes a block to the board as soon as the block is full.
void HistorySampler::run_cycle(Wait* waits, Timestamp now, uint64_t clock_steps) {
  board.global_state().history_changes.begin_change();
  wipe_queries_if_settings_changed();
  // After a step of the clock, `now` cannot be compared with the times of the run, so the run ends with its
  // last cycle.
  if (clock_steps != clock_steps_) end_run(last_cycle_time_ + kCycleTime);
  clock_steps_ = clock_steps;
  if (run_start_ == 0) begin_run(now);
  if (run_start_ != 0) sample_all_processes(waits, now);

  // If end_second() came too late, the first cycle of a second has stored the row of the previous second.
  const bool may_have_new_row = cycles_in_second_ <= 1;
  if (has_closed_episode_ || may_have_new_row) publish();
  has_closed_episode_ = false;
  board.global_state().history_changes.end_change();
}

// The counters are read when a row is stored. If that waited for the next cycle, the errors and overflows of
// up to a tenth of a second would be counted in the wrong row.
void HistorySampler::end_second(Timestamp now, uint64_t clock_steps) {
  const int64_t second = now / kMicrosPerSecond;
  if (clock_steps != clock_steps_ || cycles_in_second_ == 0 || second <= current_second_) return;
  board.global_state().history_changes.begin_change();
  series_.take_scan_result(store_);
  store_current_second(now);
  current_second_ = second;
  publish();
  board.global_state().history_changes.end_change();
}

void HistorySampler::shut_down(Timestamp now, uint64_t clock_steps) {
  board.global_state().history_changes.begin_change();
  const bool was_clock_stepped = clock_steps != clock_steps_;
  end_run(was_clock_stepped ? last_cycle_time_ + kCycleTime : now);
  publish();
  board.global_state().history_changes.end_change();
}

// ---- Runs and seconds ----

void HistorySampler::begin_run(Timestamp now) {
  // The history cannot store a time before the year 2000, which is timestamp zero.
  if (now <= 0) return;
  run_start_ = now;
  const int64_t lead_of_last_row = store_.last_row_end() - now;
  const bool is_quick_restart = lead_of_last_row > 0 && lead_of_last_row <= kMaxLeadOfLastRow;
  current_second_ = (is_quick_restart ? store_.last_row_end() : now) / kMicrosPerSecond;

  // An episode is backdated to when its activity began, but must not overlap an episode that an earlier run
  // has closed. So it may be backdated to the end of the last row. If the clock has been stepped, or is still
  // before that end, it may be backdated only to the start of this run.
  const bool is_after_last_row = clock_steps_ == 0 && lead_of_last_row <= 0;
  if (is_after_last_row) {
    earliest_episode_start_ = store_.last_row_end();
  } else {
    earliest_episode_start_ = first_second_start_ != 0 ? first_second_start_ : now;
  }
}

// Stores the current second, and closes every episode.
void HistorySampler::end_run(Timestamp sampled_until) {
  // After a quick restart the current second may not have begun yet. If it were stored, each further restart
  // would move the timeline further into the future.
  const bool has_second_begun = sampled_until >= current_second_ * kMicrosPerSecond;
  series_.end_run(sampled_until, store_);
  if (cycles_in_second_ != 0 && has_second_begun) store_current_second(sampled_until);
  clear_current_second();
  for (uint32_t proc_number = 0; proc_number < board.sizes().backend_entries; ++proc_number) {
    TrackerContext context(*this, proc_number);
    trackers_[proc_number].on_process_gone(sampled_until, context);
    idle_titles_[proc_number] = {};
  }
  run_start_ = 0;
}

// The samples are scaled to the whole second, however few cycles ran in it, so a missed cycle does not lower
// the estimates. Only the time before the server's start and after `sampled_until` is left out.
void HistorySampler::store_current_second(Timestamp sampled_until) {
  GlobalState& global = board.global_state();
  const Timestamp start = first_second_start_ != 0 ? first_second_start_ : current_second_ * kMicrosPerSecond;
  const Timestamp end = (current_second_ + 1) * kMicrosPerSecond;
  const int64_t sampled_micros = std::max<int64_t>(std::min(end, sampled_until) - start, 0);
  const double sampled_ms = static_cast<double>(sampled_micros) / 1e3;
  const double ms_per_sample = sampled_ms / static_cast<double>(cycles_in_second_);
  const auto to_ms = [&](uint64_t samples) {
    return std::llround(static_cast<double>(samples) * ms_per_sample);
  };

  const TimelineRow totals = timeline_totals(total_counts_ignoring_resets(board));
  const TimelineRow previous_totals = global.totals_at_last_row.get();
  TimelineRow row{};
  row.start_second = current_second_;
  row.duration_seconds = 1;
  row.run_started_at = run_start_;
  // The first values of a row are sampled times, and the others are increases of counters.
  for (size_t i = 0; i < kProcessStateCount; ++i) row.values[i] = to_ms(samples_by_state_[i]);
  for (size_t i = kProcessStateCount; i < kTimelineValueCount; ++i)
    row.values[i] = totals.values[i] - previous_totals.values[i];
  // Locks and transactions are counted only by the lock tap (our interception of lock requests).
  const bool were_locks_counted = board.lock_tap_works() && settings.track_locks && !has_uncounted_work_;
  row.values[kTimelineUncountedSeconds] = were_locks_counted ? 0 : 1;
  store_.add_timeline_row(row, samples_, ms_per_sample);
  global.totals_at_last_row.store(totals);

  series_.run_feeds(&HistoryFeed::before_storing_second, std::min(end, sampled_until), processes_, store_,
                    statement_reader_);
  series_.store_second(row, ms_per_sample, store_, /*scratch=*/samples_);
  for (size_t i = 0; i < samples_by_wait_type_.size(); ++i)
    global.sampled_ms[i].set(global.sampled_ms[i].get() + to_ms(samples_by_wait_type_[i]));
  clear_current_second();
}

void HistorySampler::clear_current_second() {
  cycles_in_second_ = 0;
  first_second_start_ = 0;
  samples_by_state_ = {};
  samples_by_wait_type_ = {};
  has_uncounted_work_ = false;
  samples_.clear();
  series_.clear_second();
}

// ---- Sampling ----

void HistorySampler::sample_all_processes(Wait* waits, Timestamp now) {
  // The current second is ahead of the clock after a quick restart, or after a small backward step.
  const int64_t second = std::max(now / kMicrosPerSecond, current_second_);
  // The blocker finder's latest scan followed the previous cycle, and so belongs to that cycle's second.
  if (cycles_in_second_ != 0) series_.take_scan_result(store_);
  if (cycles_in_second_ != 0 && second != current_second_) store_current_second(now);
  current_second_ = second;
  last_cycle_time_ = now;
  ++cycles_in_second_;
  collect_blocker_pids(waits);
  const uint32_t process_count = board.sizes().backend_entries;
  for (uint32_t proc_number = 0; proc_number < process_count; ++proc_number) {
    const uint32_t upcoming = proc_number + kPrefetchDistance;
    if (upcoming < process_count) prefetch_process(upcoming, waits[upcoming]);
    sample_process(proc_number, waits[proc_number], now);
  }
  series_.end_cycle(waits, now, store_);
  series_.run_feeds(&HistoryFeed::after_cycle, now, processes_, store_, statement_reader_);
}

// What sample_process() reads is scattered, and has left the CPU's caches since the previous cycle. Without
// this function, it would wait for each piece of memory in turn.
void HistorySampler::prefetch_process(uint32_t proc_number, const Wait& wait) {
  if (wait.pid == 0 || idle_titles_[proc_number].matches(wait.pid, wait.title_seq)) return;
  const BackendEntry& entry = board.backend_entry(proc_number);
  prefetch(entry.newest_title_seq);
  prefetch(entry.identity, kSampledIdentityBytes);
  prefetch(entry.blocked_count);
  board.titles(proc_number).prefetch_entry(wait.title_seq);
  prefetch_wait(proc_number);
  trackers_[proc_number].prefetch_state();
  series_.clients().prefetch_client(proc_number);
}

// A process that cannot be read consistently is skipped in this cycle.
void HistorySampler::sample_process(uint32_t proc_number, Wait& wait, Timestamp now) {
  const BackendEntry& entry = board.backend_entry(proc_number);
  EpisodeTracker& tracker = trackers_[proc_number];
  TrackerContext context(*this, proc_number);
  const bool is_unused_or_collector = wait.pid == 0 || wait.pid == MyProcPid;
  if (processes_[proc_number].pid != wait.pid) processes_[proc_number] = {};
  if (is_unused_or_collector) {
    tracker.on_process_gone(now, context);
    return;
  }
  if (is_still_idle(proc_number, wait)) {
    ++samples_by_state_[kIdleMs];
    series_.clients().count_still_idle(proc_number);
    return;
  }

  BackendIdentity identity;
  if (!entry.identity.load(identity, kSampledIdentityBytes)) return;
  ProcessSample sample{identity, wait};
  const bool has_backend_entry = identity.pid == wait.pid;
  if (has_backend_entry) {
    if (!read_backend_entry(proc_number, wait, now, sample)) return;
  } else if (!identify_auxiliary_process(wait.pid, identity)) {
    tracker.on_process_gone(now, context);
    return;
  }
  // The blocker finder (another worker of ours) counts how many processes each process blocks. That count can
  // be out of date, so it is used only while some process still waits for this one.
  const BlockedCount blocked = entry.blocked_count.get();
  if (blocked.pid == identity.pid && may_be_blocker(identity.pid)) sample.blocked_count = blocked.count;

  const ProcessState state = sample.state();
  SampledProcess& process = processes_[proc_number];
  process.pid = identity.pid;
  process.state = state;
  process.title_seq = sample.title.seq;
  process.title_since = sample.title.since;
  process.lock_wait_start = start_of_own_lock_wait(wait);
  process.statement = {};
  if (state == ProcessState::kIdle) ++samples_by_state_[kIdleMs];
  if (state == ProcessState::kIdleInTransaction) ++samples_by_state_[kIdleInTransactionMs];
  if (is_working(state)) count_working_process(proc_number, sample);
  if (sample.is_client_backend()) series_.clients().count(proc_number, identity, state);
  const bool has_database = has_backend_entry && identity.datid != 0;
  if (has_database && entry.has_track_locks_off.get() != 0) has_uncounted_work_ = true;
  tracker.update(sample, now, earliest_episode_start_, context);

  // Remember an idle backend, so that is_still_idle() can skip it in the next cycle.
  const bool has_idle_title =
      state == ProcessState::kIdle && sample.title.seq != 0 && is_waiting_for_client(wait);
  const bool needs_tracking = sample.blocked_count != 0 || tracker.open_episode() != nullptr;
  idle_titles_[proc_number] = {};
  if (has_idle_title && !needs_tracking) idle_titles_[proc_number] = {identity.pid, sample.title.seq};
}

// Most backends are idle, and most of a cycle's time goes to cache misses. So nothing more is read of a
// backend that was idle in the previous cycle, still waits for its client, and has published no title since.
bool HistorySampler::is_still_idle(uint32_t proc_number, const Wait& wait) const {
  if (!is_waiting_for_client(wait) || may_be_blocker(wait.pid)) return false;
  return idle_titles_[proc_number].matches(wait.pid, board.titles(proc_number).head());
}

// Fills in the part of the sample that the process itself publishes. This also reads `wait` again, so that it
// is from the same moment as the title. (sample.wait is a reference to `wait`.) Returns false if the process
// has exited, or changes its title too quickly.
bool HistorySampler::read_backend_entry(uint32_t proc_number, Wait& wait, Timestamp now,
                                        ProcessSample& sample) const {
  const BackendEntry& entry = board.backend_entry(proc_number);
  const int32_t pid = sample.identity.pid;
  if (!read_title_and_wait(board, proc_number, sample.identity, sample.title, wait)) return false;
  set_wait_start_if_unknown(wait, now);
  // A title with an empty activity only says that pg_fastpaths.track_titles has been switched off.
  if (!sample.has_title()) sample.title = {};
  sample.transaction_start = entry.transaction_start.get();
  sample.query_id = sample.title.seq != 0 ? sample.title.query_id : entry.query_id.get();
  sample.was_busy_in_previous_cycle = trackers_[proc_number].was_busy_with_same_title(pid, sample.title);
  if (sample.is_busy_despite_idle_title())
    sample.got_query_since_title = statement_reader_.has_message_after(proc_number, pid, sample.title.since);
  // If another process has taken over the PGPROC meanwhile, what was read may belong to a different role.
  return proc_at(proc_number).pid == pid;
}

void HistorySampler::count_working_process(uint32_t proc_number, const ProcessSample& sample) {
  const std::string_view wait_event_type = sample.wait.event_type.view();
  const std::string_view wait_event = sample.wait.event.view();
  // The timeline's column `waiting` counts every working process that has a wait event. That is more than
  // ProcessState::kWaiting, which is only for heavyweight locks.
  const bool has_wait_event = !wait_event_type.empty();
  ++samples_by_state_[has_wait_event ? kWaitEventMs : kNoWaitEventMs];
  ++samples_by_wait_type_[wait_type_index(wait_event_type)];
  // The extra last element counts the waits on LWLock:LockManager.
  if (is_lock_manager_wait(wait_event_type, wait_event)) ++samples_by_wait_type_.back();
  series_.count_wait(wait_event_type, wait_event);

  const BackendIdentity& identity = sample.identity;
  // Samples that agree in all these members are added up.
  SampleGroup group{};
  group.key = identify_and_store_statement(proc_number, sample);
  group.has_query_id = sample.query_id != 0 ? 1 : 0;
  processes_[proc_number].statement = {group.key.query_id_or_hash, group.has_query_id};
  group.datname = identity.datname.view();
  group.usename = identity.usename.view();
  group.application_name = identity.application_name.view();
  group.backend_type = identity.backend_type.view();
  group.wait_event_type = wait_event_type;
  group.wait_event = wait_event;
  samples_.add(encode_group_(group), /*amount=*/1);
}

// Returns the key of the sample's statement, and stores the statement's text if the history needs it. The key
// has the query id or, without one, a hash of the text. The text is read only if it must be hashed or stored.
// So the sample is counted before the text is read if the key is already known, and afterwards if not.
TextKey HistorySampler::identify_and_store_statement(uint32_t proc_number, const ProcessSample& sample) {
  const BackendIdentity& identity = sample.identity;
  TextKey key{identity.userid, identity.datid, sample.query_id};
  if (!settings.track_query_text || !sample.has_statement()) return key;

  CachedTextHash& cached = text_hashes_[proc_number];
  const bool title_identifies_statement = sample.title.seq != 0 && !sample.is_busy_despite_idle_title();
  const bool is_hash_cached =
      title_identifies_statement && cached.pid == identity.pid && cached.title_seq == sample.title.seq;
  if (key.query_id_or_hash == 0 && is_hash_cached) key.query_id_or_hash = cached.hash;

  const bool is_identified = key.query_id_or_hash != 0;
  if (is_identified) {
    const bool needs_text = store_.count_sample_and_check_needs_text(key, settings.keep_constants);
    if (!needs_text) return key;
  }
  const StoredText stored = statement_reader_.read(proc_number, sample);
  if (stored.text.empty()) return key;
  if (!is_identified) {
    key.query_id_or_hash = stored.hash;
    cached = {identity.pid, sample.title.seq, stored.hash};
    const bool needs_text = store_.count_sample_and_check_needs_text(key, settings.keep_constants);
    if (!needs_text) return key;
  }

  StatementTextRecord record = text_record_for(identity, key.query_id_or_hash, stored);
  record.has_constants = settings.keep_constants ? 1 : 0;
  store_.add_text(record);
  return key;
}

// ---- Episodes and blockers ----

// Hands an episode that an earlier collector left open to the tracker of its process. Returns false if the
// process has exited, or has published a newer title.
bool HistorySampler::resume_episode(const Episode& episode) {
  for (uint32_t proc_number = 0; proc_number < board.sizes().backend_entries; ++proc_number) {
    if (proc_at(proc_number).pid != episode.pid) continue;
    BackendIdentity identity;
    if (!board.backend_entry(proc_number).identity.load(identity) || identity.pid != episode.pid) continue;
    const Ring<Title> titles = board.titles(proc_number);
    const bool has_published_title = titles.head() >= identity.first_title_seq;
    Title title{};
    if (!has_published_title || !titles.read_newest(title)) continue;
    if (trackers_[proc_number].resume(episode, title, store_.last_row_end())) return true;
  }
  return false;
}

// Sets the bit of each process that blocks the wait of an open episode. The bitmap is indexed by the low 16
// bits of the pid.
void HistorySampler::collect_blocker_pids(const Wait* waits) {
  blocker_bitmap_.reset();
  const auto add_blocker = [&](int32_t pid) { blocker_bitmap_[static_cast<uint16_t>(pid)] = true; };
  const uint32_t process_count = board.sizes().backend_entries;
  for (uint32_t proc_number = 0; proc_number < process_count; ++proc_number) {
    const uint32_t upcoming = proc_number + kPrefetchDistance;
    if (upcoming < process_count && waits[upcoming].kind != kNoWait) trackers_[upcoming].prefetch_state();
    const Wait& wait = waits[proc_number];
    if (wait.kind != kNoWait) trackers_[proc_number].for_each_blocker(wait, add_blocker);
  }
}

// Removes the statement texts that the settings no longer allow from the open episodes.
void HistorySampler::wipe_queries_if_settings_changed() {
  const TextsToWipe to_wipe = texts_to_wipe();
  if (to_wipe == last_wiped_) return;
  for (uint32_t proc_number = 0; proc_number < board.sizes().backend_entries; ++proc_number) {
    if (trackers_[proc_number].wipe_query(to_wipe)) open_episodes_changed_ = true;
  }
  last_wiped_ = to_wipe;
}

void HistorySampler::store_open_episodes() {
  store_.clear_open_episodes();
  for (const EpisodePriority priority :
       {EpisodePriority::kRootBlocker, EpisodePriority::kBlockedBlocker, EpisodePriority::kOther}) {
    for (uint32_t proc_number = 0; proc_number < board.sizes().backend_entries; ++proc_number) {
      const Episode* episode = trackers_[proc_number].open_episode();
      if (episode != nullptr && priority_of(*episode) == priority) store_.add_open_episode(*episode);
    }
  }
}

// Writes all pending changes to the board. The open episodes are written together with the closed ones,
// because otherwise a reader could find the same episode both open and closed.
void HistorySampler::publish() {
  store_.wipe_texts(texts_to_wipe());
  board.global_state().keeps_constants.set(settings.keep_constants ? 1 : 0);
  if (open_episodes_changed_) store_open_episodes();
  open_episodes_changed_ = false;
  store_.flush();
}

}  // namespace fastpaths
