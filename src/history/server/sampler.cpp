// See past_sampler.h.
#include "history/server/sampler.h"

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

// The rest of an Owner is for titles and counters.
constexpr size_t kOwnerBytes = offsetof(BackendIdentity, process_name);
static_assert(kOwnerBytes % sizeof(uint64_t) == 0);

// After a quick restart the last frame ends a moment from now. What is sampled until then goes to the next
// second. Only a clock that is further behind than this makes two frames overlap.
constexpr int64_t kMostLeadOfLastFrame = 2 * kMicrosPerSecond;

// False if it has not been sighted either.
bool describe_auxiliary_process(int32_t pid, BackendIdentity& owner) {
  for (const Seqlock<CachedTitle>& cell : board.shared().cached_titles) {
    const CachedTitle cached_title = cell.get();
    if (cached_title.pid == 0) break;
    if (cached_title.pid != pid) continue;
    owner = {};
    owner.pid = pid;
    owner.backend_type.assign(
        parse_title(cached_title.title.view(), board.header().cluster_name.view()).backend_type);
    return true;
  }
  return false;
}

// They run on through resets.
TimelineRow as_frame(const Counts& counts) {
  TimelineRow totals{};
  totals.values[kTimelineTransactions] = counts.transactions();
  totals.values[kTimelineRequests] = counts.requests();
  totals.values[kTimelineOverflows] = counts[kOverflows];
  totals.values[kTimelineConnects] = counts[kConnects];
  totals.values[kTimelineExits] = board.shared().exits_since_start.get();
  totals.values[kTimelineServerStarts] = 1;
  return totals;
}

}  // namespace

// What an EpisodeTracker asks about its slot.
struct HistorySampler::Context {
  HistorySampler& sampler;
  uint32_t proc_number;
  const Wait& wait;
  const BackendIdentity& owner;

  void closed(const Episode& episode) const {
    sampler.store_.add_episode(episode);
    sampler.has_closed_ = true;
  }
  void changed() const { sampler.open_episodes_changed_ = true; }
  uint64_t blocker_report_version() const {
    return board.backend_entry(proc_number).blocker_report.version();
  }
  bool blocker_report(BlockerReport& blocker_report) const {
    return load_blocker_report(board, proc_number, wait, blocker_report);
  }

  Timestamp next_title(uint64_t seq) const {
    Title title{};
    return board.titles(proc_number).read(seq + 1, title) ? title.since : 0;
  }

  EpisodeQuery query(const ProcessSample& sample) const {
    const StoredText stored = sampler.statements_.read(proc_number, sample);
    return {stored.text, stored.has_constants};
  }

  void words(const BlockerReport& blocker_report, EpisodeWords& words) const {
    const RelationName found = relation_name_for(board.shared().relation_names, blocker_report);
    words.waits_for.assign(describe_blocked_wait(blocker_report, found, found.name.view()).view());
    if (owner.datid != 0) return;  // replay has no database
    words.encoding = found.encoding;
    words.charset = found.charset;
  }
};

HistorySampler::HistorySampler(Timestamp now)
    : store_(board.history()),
      trackers_(allocate<EpisodeTracker>(board.sizes().backend_entries)),
      idle_at_(allocate<Idle>(board.sizes().backend_entries)),
      hashed_texts_(allocate<HashedText>(board.sizes().backend_entries)) {
  GlobalState& shared = board.shared();
  if (shared.had_collector.get() == 0) server_start_ = std::max<Timestamp>(now, 0);
  shared.had_collector.set(1);
  if (store_.end() - now > kMostLeadOfLastFrame)
    ereport(LOG,
            errmsg("pg_fastpaths found the system clock %lld seconds behind its activity history",
                   static_cast<long long>((store_.end() - now) / kMicrosPerSecond)),
            errdetail("Earlier rows of the activity history keep the times that the clock showed then."));

  shared.history_changes.begin_change();
  store_.take_open_episodes([&](const Episode& episode) {
    if (!resume(episode)) store_.cut_short(episode);
  });
  open_episodes_changed_ = true;
  publish();
  shared.history_changes.end_change();
}

bool HistorySampler::resume(const Episode& episode) {
  for (uint32_t proc_number = 0; proc_number < board.sizes().backend_entries; ++proc_number) {
    if (proc_at(proc_number).pid != episode.pid) continue;
    BackendIdentity owner;
    Title title{};
    const Ring<Title> titles = board.titles(proc_number);
    if (!board.backend_entry(proc_number).owner.load(owner) || owner.pid != episode.pid ||
        titles.head() < owner.first_title || !titles.read_newest(title) ||
        !trackers_[proc_number].resume(episode, title, store_.end()))
      continue;
    return true;
  }
  return false;
}

// Also stores the statement's text, if the past lacks it.
TextKey HistorySampler::identify(uint32_t proc_number, const ProcessSample& sample) {
  const BackendIdentity& owner = sample.owner;
  TextKey key{owner.userid, owner.datid, sample.query_id};
  if (!settings.track_query_text || !sample.has_text()) return key;

  HashedText& hashed = hashed_texts_[proc_number];
  const bool title_names_statement = sample.title.seq != 0 && !sample.is_unannounced();
  if (key.query == 0 && title_names_statement && hashed.pid == owner.pid &&
      hashed.title_seq == sample.title.seq)
    key.query = hashed.hash;
  if (key.query != 0 && !store_.wants_text(key, settings.keep_constants)) return key;

  const StoredText stored = statements_.read(proc_number, sample);
  if (stored.text.empty()) return key;
  if (key.query == 0) {
    key.query = stored.hash;
    hashed = {owner.pid, sample.title.seq, stored.hash};
    if (!store_.wants_text(key, settings.keep_constants)) return key;
  }
  const uint32_t has_constants = settings.keep_constants ? 1 : 0;
  store_.add_text({key, owner.encoding, owner.charset.view(), stored.text, has_constants});
  return key;
}

void HistorySampler::count(uint32_t proc_number, const ProcessSample& sample) {
  const Doing doing = sample.doing();
  if (doing == Doing::kIdling) ++processes_[kIdleMs];
  if (doing == Doing::kIdlingInTransaction) ++processes_[kInTransactionMs];
  if (doing != Doing::kWorking) return;

  const BackendIdentity& owner = sample.owner;
  const std::string_view type = sample.wait.event_type.view();
  const std::string_view event = sample.wait.event.view();
  ++processes_[type.empty() ? kRunningMs : kWaitingMs];
  ++by_wait_type_[type.empty()
                      ? 0
                      : std::find(kWaitTypes.begin() + 1, kWaitTypes.end() - 1, type) - kWaitTypes.begin()];
  if (is_on_lock_manager(type, event)) ++by_wait_type_.back();

  const SampleGroup work{identify(proc_number, sample),
                         sample.query_id != 0 ? 1U : 0U,
                         owner.datname.view(),
                         owner.usename.view(),
                         owner.application_name.view(),
                         owner.backend_type.view(),
                         type,
                         event};
  work_.clear();
  work_.try_append([&] { encode(work_, work); });
  samples_.add(work_.bytes(), 1);
}

// Most are, and then nothing else of theirs need be read.
bool HistorySampler::is_still_idle(uint32_t proc_number, const Wait& wait) const {
  return idle_at_[proc_number].pid == wait.pid && awaits_client(wait) && !blocker_pids_[bit_of(wait.pid)] &&
         idle_at_[proc_number].title_seq == board.titles(proc_number).head();
}

void HistorySampler::see(uint32_t index, Wait& wait, Timestamp now) {
  const BackendEntry& backend_entry = board.backend_entry(index);
  BackendIdentity owner;
  Context context{*this, index, wait, owner};
  if (wait.pid == 0 || wait.pid == MyProcPid) return trackers_[index].see_nobody(now, context);
  if (is_still_idle(index, wait)) return void(++processes_[kIdleMs]);
  if (!backend_entry.owner.load(owner, kOwnerBytes)) return;
  const bool is_attached = owner.pid == wait.pid;
  if (!is_attached && !describe_auxiliary_process(wait.pid, owner))
    return trackers_[index].see_nobody(now, context);

  ProcessSample sample{owner, wait, {}, 0, 0, 0};
  if (is_attached) {
    if (!read_title_and_wait(board, index, owner, sample.title, wait)) return;
    set_wait_start_if_unknown(wait, now);
    if (sample.title.activity.empty()) sample.title = {};
    sample.transaction_start = backend_entry.transaction_start.get();
    sample.query_id = sample.title.seq != 0 ? sample.title.query_id : backend_entry.query_id.get();
    sample.was_awake = trackers_[index].was_awake(owner.pid, sample.title);
    if (sample.is_unannounced())
      sample.has_later_statement = statements_.has_message_after(index, owner.pid, sample.title.since);
    // If the slot changed hands meanwhile, all that is another role's.
    if (proc_at(index).pid != owner.pid) return;
  }
  // The count is that of the finder's last look, and the queue may have gone since.
  if (const BlockedCount blocked_count = backend_entry.blocked_count.get();
      blocked_count.pid == owner.pid && blocker_pids_[bit_of(owner.pid)])
    sample.blocked_count = blocked_count.count;
  count(index, sample);
  trackers_[index].see(sample, now, floor_, context);
  const bool is_idle = sample.title.seq != 0 && sample.blocked_count == 0 &&
                       sample.doing() == Doing::kIdling && awaits_client(wait) &&
                       !trackers_[index].open_episode();
  idle_at_[index] = is_idle ? Idle{owner.pid, sample.title.seq} : Idle{};
}

void HistorySampler::find_blocker_pids(const Wait* waits) {
  blocker_pids_.reset();
  for (uint32_t proc_number = 0; proc_number < board.sizes().backend_entries; ++proc_number) {
    if (waits[proc_number].kind != kNoWait)
      trackers_[proc_number].for_each_holder(waits[proc_number],
                                             [&](int32_t pid) { blocker_pids_[bit_of(pid)] = true; });
  }
}

void HistorySampler::add_counter_increases(const Counts& counts, Timestamp now) {
  auto& [before, after] = readings_;
  board.last_counter_snapshot().load(before);
  after.at = now;
  take_counter_snapshot(board, counts, after);
  store_.add_counter_increases(before, after, samples_);
  board.last_counter_snapshot().store(after);
}

// The rounds stand for all of their second, however few they were, but not for the time before the server's
// start or after `sampled_until`.
void HistorySampler::finish_second(Timestamp sampled_until) {
  GlobalState& shared = board.shared();
  const Timestamp end = (second_ + 1) * kMicrosPerSecond;
  const Timestamp start = server_start_ != 0 ? server_start_ : second_ * kMicrosPerSecond;
  const int64_t sampled = std::min(end, sampled_until) - start;
  const double ms_of_a_round =
      static_cast<double>(std::max<int64_t>(sampled, 0)) / 1e3 / static_cast<double>(rounds_);
  const auto to_ms = [&](uint64_t samples) {
    return std::llround(static_cast<double>(samples) * ms_of_a_round);
  };
  const Counts counts = raw_counts(board);
  const TimelineRow totals = as_frame(counts);
  const TimelineRow before = shared.totals_at_last_row.get();
  TimelineRow frame{second_, 1, {}, run_};
  for (size_t i = 0; i < kTimelineValues; ++i)
    frame.values[i] = i < processes_.size() ? to_ms(processes_[i]) : totals.values[i] - before.values[i];
  frame.values[kTimelineUncountedSeconds] = board.lock_tap_works() ? 0 : 1;
  store_.add_timeline_row(frame, samples_, ms_of_a_round);
  shared.totals_at_last_row.store(totals);
  add_counter_increases(counts, end);
  for (size_t i = 0; i < by_wait_type_.size(); ++i)
    shared.sampled_ms[i].set(shared.sampled_ms[i].get() + to_ms(by_wait_type_[i]));
  clear_second();
}

void HistorySampler::clear_second() {
  server_start_ = 0;
  rounds_ = 0;
  processes_ = {};
  by_wait_type_ = {};
  samples_.clear();
}

// The open episodes go with the closed ones, or one could be in both.
void HistorySampler::publish() {
  store_.wipe_texts(texts_to_wipe());
  board.shared().keeps_constants.set(settings.keep_constants ? 1 : 0);
  if (std::exchange(open_episodes_changed_, false))
    store_.set_open_episodes([&](auto add) {
      // There may not be room for all: the roots of queues come first, and then others that are in the way.
      const auto rank = [](const Episode& e) { return e.blocks == 0 ? 2 : e.waits_for.empty() ? 0 : 1; };
      for (int turn = 0; turn <= 2; ++turn)
        for (uint32_t proc_number = 0; proc_number < board.sizes().backend_entries; ++proc_number)
          if (const std::optional<Episode> episode = trackers_[proc_number].open_episode();
              episode && rank(*episode) == turn)
            add(*episode);
    });
  store_.flush();
}

// The past cannot hold a time before the year 2000, so no run begins then.
void HistorySampler::begin_run(Timestamp now) {
  if (now <= 0) return;
  run_ = now;
  const int64_t lead = store_.end() - now;
  const bool waits_for_last_frame = lead > 0 && lead <= kMostLeadOfLastFrame;
  second_ = (waits_for_last_frame ? store_.end() : now) / kMicrosPerSecond;
  // An episode must not overlap one that an earlier run has ended for the same process.
  const bool follows_last_frame = clock_steps_ == 0 && lead <= 0;
  floor_ = follows_last_frame ? store_.end() : server_start_ != 0 ? server_start_ : now;
}

// Stores the second in hand, and ends every episode.
void HistorySampler::end_run(Timestamp sampled_until) {
  // A frame for a second that has not begun would push the frames of each further restart into the future.
  const bool has_second_begun = sampled_until >= second_ * kMicrosPerSecond;
  if (rounds_ != 0 && has_second_begun) finish_second(sampled_until);
  clear_second();
  const Wait no_wait{};
  const BackendIdentity nobody{};
  for (uint32_t proc_number = 0; proc_number < board.sizes().backend_entries; ++proc_number) {
    Context context{*this, proc_number, no_wait, nobody};
    trackers_[proc_number].see_nobody(sampled_until, context);
    idle_at_[proc_number] = {};
  }
  run_ = 0;
}

void HistorySampler::look_at_all(Wait* waits, Timestamp now) {
  // The second in hand is ahead of the clock after a quick restart, or after a small step back.
  const int64_t second = std::max(now / kMicrosPerSecond, second_);
  if (rounds_ != 0 && second != second_) finish_second(now);
  second_ = second;
  last_round_ = now;
  ++rounds_;
  find_blocker_pids(waits);
  for (uint32_t proc_number = 0; proc_number < board.sizes().backend_entries; ++proc_number)
    see(proc_number, waits[proc_number], now);
}

// A block that fills is written at once, so a reader can meet a change in any round.
void HistorySampler::sample(Wait* waits, Timestamp now, uint64_t clock_steps) {
  board.shared().history_changes.begin_change();
  if (const TextsToWipe which = texts_to_wipe(); which != wiped_) {
    for (uint32_t proc_number = 0; proc_number < board.sizes().backend_entries; ++proc_number)
      open_episodes_changed_ |= trackers_[proc_number].forget_query(which);
    wiped_ = which;
  }
  if (clock_steps != clock_steps_) end_run(last_round_ + kCycleTime);
  clock_steps_ = clock_steps;
  if (run_ == 0) begin_run(now);
  if (run_ != 0) look_at_all(waits, now);
  if (std::exchange(has_closed_, false) || rounds_ <= 1) publish();
  board.shared().history_changes.end_change();
}

void HistorySampler::finish(Timestamp now, uint64_t clock_steps) {
  board.shared().history_changes.begin_change();
  end_run(clock_steps == clock_steps_ ? now : last_round_ + kCycleTime);
  publish();
  board.shared().history_changes.end_change();
}

// Samples all processes for the past, and frees the crashed board's copy of it once that is not needed.

namespace {

HistorySampler* sampler;

void sample_history(CollectorCycle& cycle) {
  if (sampler == nullptr) sampler = new (allocate<HistorySampler>(1)) HistorySampler(cycle.now);
  sampler->sample(cycle.waits, cycle.now, cycle.clock_steps);
}

void finish_history(CollectorCycle& cycle) {
  if (sampler != nullptr && board.shared().is_stopping.get() != 0)
    sampler->finish(cycle.now, cycle.clock_steps);
}

}  // namespace

using namespace std::chrono_literals;
extern const Task kSampleHistoryTask{"keep the past", 100ms, 20ms, sample_history, nullptr, finish_history};

}  // namespace fastpaths
