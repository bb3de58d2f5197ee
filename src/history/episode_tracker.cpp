// The state machine that opens and closes the episodes of one process. An episode is a statement, wait or
// idle transaction that lasted at least a second, or a time during which the process blocked others. A period
// is the time during which the process has one process title, such as "SELECT" or "idle". For a process that
// publishes no titles, a period is a transaction, or the time between two. The transitions are:
//
//   kNoEpisode  -> kLongPeriod  the period has lasted a second
//   kNoEpisode  -> kBlocker     the period is not long, but the process blocks others
//   kBlocker    -> kNoEpisode   the process has stopped blocking others, or its period has become long
//   kLongPeriod -> kLongWait    a wait has lasted a second, and began in the episode's first second
//   kLongPeriod -> kNoEpisode   the period has ended, or a wait that began later has lasted a second
//   kLongWait   -> kNoEpisode   the period or the wait has ended
//
// One sample can cause several transitions, such as closing one episode and opening the next.
#include "history/episode_tracker.h"

#include <cassert>

namespace fastpaths {
namespace {

// A timestamp that lies in the future must have been taken before the system clock was set back. A second of
// tolerance is allowed, because the process keeps running after `now` has been read.
bool predates_clock_step(Timestamp time, Timestamp now) { return time > now + kLongWaitTime; }

// Returns a view of the copy.
template <size_t Capacity>
std::string_view copy_into(FixedText<Capacity>& buffer, std::string_view text) {
  buffer.assign(text);
  return buffer.view();
}

}  // namespace

// ---- Entry points ----

void EpisodeTracker::update(const ProcessSample& sample, Timestamp now, Timestamp earliest_start,
                            EpisodeContext& context) {
  const bool is_new_period = Period::of(sample) != period_;
  if (is_new_period) {
    end_period(sample, now, context);
    period_start_ = std::max({start_of_new_period(sample, now), earliest_start, previous_episode_end_});
    period_ = Period::of(sample);
  }
  track_wait(sample, is_new_period, now, context);
  sampled_at_ = now;
  was_busy_ = !is_waiting_for_client(sample.wait);

  // An auxiliary process has no titles and no transactions, so each of its waits is timed on its own.
  if (!sample.has_title() && sample.transaction_start == 0)
    period_start_ = std::max(period_start_, wait_start_);

  const bool is_long = is_long_period(sample, now);
  close_episode_within_period(sample, is_long, now, context);
  if (state_ == State::kNoEpisode && is_long) {
    start_episode(State::kLongPeriod, period_start_, sample, context);
  } else if (state_ == State::kNoEpisode && sample.blocked_count != 0) {
    // blocked_count is set once somebody has waited for a second. So assume that the blocking began a second
    // ago, or with the process's transaction if that is later.
    const Timestamp transaction_start = std::min(sample.transaction_start, now);
    const Timestamp began =
        std::max({now - kLongWaitTime, transaction_start, previous_episode_end_, earliest_start});
    start_episode(State::kBlocker, began, sample, context);
  }
  if (state_ != State::kNoEpisode) update_open_episode(sample, is_new_period, now, context);
}

void EpisodeTracker::on_process_gone(Timestamp now, EpisodeContext& context) {
  if (state_ != State::kNoEpisode) close_episode(estimated_end(now), context);
  period_ = {};
  previous_episode_end_ = 0;
}

bool EpisodeTracker::resume(const Episode& episode, const Title& title, Timestamp sampled_until) {
  if (title.activity.empty() || title.since > episode.began) return false;
  // A backend can be busy while its title says "idle", for example during Describe. Such an episode has the
  // activity "active".
  const bool is_busy_despite_idle_title =
      starts_with(title.activity.view(), kIdle) && episode.activity == kActive;
  period_ = {};
  period_.pid = episode.pid;
  period_.title_seq = title.seq;
  period_.is_busy_despite_idle_title = is_busy_despite_idle_title;
  period_start_ = episode.began;
  sampled_at_ = std::max(sampled_until, episode.began + kLongWaitTime);
  was_busy_ = is_busy_despite_idle_title;
  wait_event_.assign(episode.wait_event);
  wait_start_ = episode.began;
  applied_report_version_ = 0;

  // The state is not stored with an episode, so it has to be inferred. An idle process outside a transaction
  // has an episode only if it blocks others.
  if (episode.activity == kIdle) {
    state_ = State::kBlocker;
  } else {
    state_ = episode.wait_event.empty() ? State::kLongPeriod : State::kLongWait;
  }

  episode_ = episode;
  episode_.ended = 0;
  episode_.charset = copy_into(buffers_.charset, episode.charset);
  episode_.datname = copy_into(buffers_.datname, episode.datname);
  episode_.usename = copy_into(buffers_.usename, episode.usename);
  episode_.application_name = copy_into(buffers_.application_name, episode.application_name);
  episode_.backend_type = copy_into(buffers_.backend_type, episode.backend_type);
  episode_.activity =
      copy_into(buffers_.activity, is_busy_despite_idle_title ? kActive : title.activity.view());
  episode_.query = copy_into(buffers_.query, episode.query);
  episode_.wait_event_type = copy_into(buffers_.wait_event_type, episode.wait_event_type);
  episode_.wait_event = copy_into(buffers_.wait_event, episode.wait_event);
  episode_.waits_for = copy_into(buffers_.waits_for, episode.waits_for);
  episode_.packed_blocker_pids = {};
  episode.for_each_blocker([&](int32_t pid) { add_blocker(pid); });
  return true;
}

bool EpisodeTracker::wipe_query(TextsToWipe to_wipe) {
  if (state_ == State::kNoEpisode || episode_.query.empty()) return false;
  if (!is_to_be_wiped(to_wipe, episode_.has_constants != 0)) return false;
  episode_.query = {};
  buffers_.query = {};
  return true;
}

// ---- Periods and waits ----

EpisodeTracker::Period EpisodeTracker::Period::of(const ProcessSample& sample) {
  Period period{};
  period.pid = sample.identity.pid;
  if (sample.has_title()) {
    period.title_seq = sample.title.seq;
  } else {
    period.transaction_start = sample.transaction_start;
  }
  period.is_busy_despite_idle_title = sample.is_busy_despite_idle_title();
  return period;
}

bool EpisodeTracker::Period::operator!=(const Period& other) const {
  return pid != other.pid || title_seq != other.title_seq || transaction_start != other.transaction_start ||
         is_busy_despite_idle_title != other.is_busy_despite_idle_title;
}

// Closes the open episode, if any, because `sample` belongs to a later period than period_.
void EpisodeTracker::end_period(const ProcessSample& sample, Timestamp now, EpisodeContext& context) {
  if (state_ == State::kNoEpisode) return;
  const bool is_same_process = sample.identity.pid == period_.pid;
  // A blocker that runs many short statements gets one episode for all of them.
  const bool is_still_blocker = state_ == State::kBlocker && is_same_process && sample.blocked_count != 0;
  if (is_still_blocker) return;
  close_episode(end_of_open_episode(is_same_process, now, context), context);
  if (!is_same_process) previous_episode_end_ = 0;
}

// Returns the end of an episode that is closed together with its period. The start of the next title is the
// exact end, if that title can still be read.
Timestamp EpisodeTracker::end_of_open_episode(bool is_same_process, Timestamp now,
                                              EpisodeContext& context) const {
  const bool ends_at_next_title = is_same_process && state_ != State::kBlocker && period_.title_seq != 0;
  if (!ends_at_next_title) return estimated_end(now);
  const Timestamp next_title_start = context.start_of_title_after(period_.title_seq);
  const bool is_known = next_title_start > 0;
  // The start time of a title is the arrival of its protocol message. If the backend began to work on that
  // message while its title still said "idle", the arrival is the start of the episode, and so cannot be its
  // end.
  const bool is_too_early = period_.is_busy_despite_idle_title && next_title_start <= episode_.began;
  const bool is_usable = is_known && !is_too_early && !predates_clock_step(next_title_start, now);
  return is_usable ? next_title_start : estimated_end(now);
}

// Returns when the period of `sample` began. period_ is still the previous period.
Timestamp EpisodeTracker::start_of_new_period(const ProcessSample& sample, Timestamp now) const {
  const Period next = Period::of(sample);
  const bool has_same_title = next.pid == period_.pid && next.title_seq == period_.title_seq;
  Timestamp start = now;
  if (next.is_busy_despite_idle_title) {
    // The idle title does not show when the work began. So use the start of the wait, or else the time of the
    // first busy sample.
    if (sample.wait.since != 0) {
      start = sample.wait.since;
    } else if (sample.was_busy_in_previous_cycle) {
      start = std::max(sampled_at_, now - kCycleTime);
    }
    start = std::max(start, sample.title.since);
  } else if (period_.is_busy_despite_idle_title && has_same_title) {
    // The backend is idle again, and its title dates from before the work.
    start = now;
  } else {
    const Timestamp published_start = next.title_seq != 0 ? sample.title.since : sample.transaction_start;
    if (published_start != 0) start = published_start;
  }
  return predates_clock_step(start, now) ? now : start;
}

// Keeps wait_event_ and wait_start_ up to date, and closes the episode of a wait that has ended.
void EpisodeTracker::track_wait(const ProcessSample& sample, bool is_new_period, Timestamp now,
                                EpisodeContext& context) {
  const Wait& wait = sample.wait;
  if (is_new_period || is_different_wait(wait)) {
    if (open_episode_has_wait()) {
      period_start_ = estimated_end(now);
      close_episode(period_start_, context);
    }
    wait_event_ = wait.event;
    // The server does not time most waits. Assume that a wait began with its period if this is the period's
    // first sample, and the period is less than two cycles old or is an idle transaction.
    const bool is_young_period = now - period_start_ < 2 * kCycleTime;
    const bool began_with_period =
        is_new_period && (is_young_period || sample.state() == ProcessState::kIdleInTransaction);
    wait_start_ = began_with_period ? period_start_ : now;
  }
  blocked_since_ = wait.since;
  const bool has_exact_start =
      wait.kind == kLockWait && wait.since != 0 && !predates_clock_step(wait.since, now);
  if (has_exact_start) wait_start_ = std::max(wait.since, period_start_);
}

// Whether `wait` is not the wait of the last sample. Two lock waits in a row can have the same wait event, so
// the start times are compared too.
bool EpisodeTracker::is_different_wait(const Wait& wait) const {
  if (wait.event.bytes != wait_event_.bytes) return true;
  if (blocked_since_ != 0) return wait.since != blocked_since_;
  // The last sample had no start time to compare with, so the wait is different if it began after that
  // sample.
  return wait.since > sampled_at_;
}

// Whether the process has been working, or idle in a transaction, for at least a second of its period.
bool EpisodeTracker::is_long_period(const ProcessSample& sample, Timestamp now) const {
  if (now - period_start_ < kLongWaitTime) return false;
  if (!sample.has_title()) return sample.transaction_start != 0 || sample.wait.kind != kNoWait;
  const ProcessState state = sample.state();
  return is_working(state) || state == ProcessState::kIdleInTransaction;
}

bool EpisodeTracker::has_waited_long(Timestamp now) const {
  return !wait_event_.empty() && now - wait_start_ >= kLongWaitTime;
}

// The end of an episode whose exact end is not known. That is normally `now`. If sampling has missed cycles,
// the episode ends two cycles after its last sample, because nothing is known about the time since.
Timestamp EpisodeTracker::estimated_end(Timestamp now) const {
  return std::min(now, sampled_at_ + 2 * kCycleTime);
}

// ---- Changes of state ----

// Closes an episode that ends although the period goes on. `is_long` is the result of is_long_period().
void EpisodeTracker::close_episode_within_period(const ProcessSample& sample, bool is_long, Timestamp now,
                                                 EpisodeContext& context) {
  if (state_ == State::kBlocker && (is_long || sample.blocked_count == 0)) {
    // A long period gets an episode of its own, so the blocker's episode ends where that period began.
    close_episode(is_long ? std::max(period_start_, episode_.began) : now, context);
    period_start_ = std::max(period_start_, previous_episode_end_);
  } else if (state_ == State::kLongPeriod && has_waited_long(now)) {
    // The time before the wait remains a separate episode only if it lasted a second too. Otherwise
    // update_open_episode() turns the whole episode into a long wait.
    if (wait_start_ - episode_.began < kLongWaitTime) return;
    period_start_ = wait_start_;
    close_episode(wait_start_, context);
  }
}

void EpisodeTracker::start_episode(State state, Timestamp began, const ProcessSample& sample,
                                   EpisodeContext& context) {
  const BackendIdentity& identity = sample.identity;
  state_ = state;
  applied_report_version_ = 0;
  episode_ = {};
  episode_.pid = identity.pid;
  episode_.userid = identity.userid;
  episode_.datid = identity.datid;
  episode_.encoding = identity.encoding;
  episode_.began = began;
  episode_.charset = copy_into(buffers_.charset, identity.charset.view());
  episode_.datname = copy_into(buffers_.datname, identity.datname.view());
  episode_.usename = copy_into(buffers_.usename, identity.usename.view());
  episode_.application_name = copy_into(buffers_.application_name, identity.application_name.view());
  episode_.backend_type = copy_into(buffers_.backend_type, identity.backend_type.view());
  set_activity(sample);
  read_query(sample, context);
  context.on_open_episode_changed();
}

void EpisodeTracker::enter_long_wait(const Wait& wait, EpisodeContext& context) {
  state_ = State::kLongWait;
  episode_.wait_event_type = copy_into(buffers_.wait_event_type, wait.event_type.view());
  episode_.wait_event = copy_into(buffers_.wait_event, wait.event.view());
  context.on_open_episode_changed();
}

// An episode that would have no length is dropped.
void EpisodeTracker::close_episode(Timestamp ended, EpisodeContext& context) {
  assert(state_ != State::kNoEpisode);
  state_ = State::kNoEpisode;
  previous_episode_end_ = std::max(ended, episode_.began);
  if (ended > episode_.began) {
    Episode closed = episode_;
    closed.ended = ended;
    context.on_episode_closed(closed);
  }
  context.on_open_episode_changed();
}

// ---- The contents of the open episode ----

void EpisodeTracker::update_open_episode(const ProcessSample& sample, bool is_new_period, Timestamp now,
                                         EpisodeContext& context) {
  // A busy blocker can finish its statement before the text is read. A later statement is then used instead.
  if (state_ == State::kBlocker && episode_.query.empty() && is_new_period) read_query(sample, context);
  // The episode of a blocker that alternates between statements and pauses must not claim either for all its
  // time.
  const bool spans_periods = state_ == State::kBlocker && period_start_ > episode_.began;
  if (spans_periods && episode_.activity != kActive) {
    episode_.activity = copy_into(buffers_.activity, kActive);
    context.on_open_episode_changed();
  }
  if (state_ == State::kLongPeriod && has_waited_long(now)) enter_long_wait(sample.wait, context);
  if (sample.blocked_count > episode_.max_blocked_count) {
    episode_.max_blocked_count = sample.blocked_count;
    context.on_open_episode_changed();
  }
  if (open_episode_has_wait() && sample.wait.kind != kNoWait) apply_blocker_report(sample, context);
}

// Whether the open episode has a wait event. That is so in the state kLongWait, and also in kBlocker if
// resume() was given an episode with both a wait event and the activity "idle".
bool EpisodeTracker::open_episode_has_wait() const {
  return state_ != State::kNoEpisode && !episode_.wait_event.empty();
}

// Sets the activity, and the query id that goes with it.
void EpisodeTracker::set_activity(const ProcessSample& sample) {
  const std::string_view activity =
      period_.is_busy_despite_idle_title ? kActive : sample.title.activity.view();
  episode_.activity = copy_into(buffers_.activity, activity);
  episode_.query_id = sample.query_id;
}

void EpisodeTracker::read_query(const ProcessSample& sample, EpisodeContext& context) {
  const EpisodeQuery query = context.read_query(sample);
  if (query.text.empty()) return;
  episode_.query = copy_into(buffers_.query, query.text);
  episode_.has_constants = query.has_constants ? 1 : 0;
  set_activity(sample);
  context.on_open_episode_changed();
}

// Takes the blockers and the awaited object from the blocker finder's report, if there is a new report.
//
// An episode keeps the blockers that were found first. A second episode begins only when none of them blocks
// the process any more, and the first has lasted a second. Otherwise every waiter in a moving lock queue
// would get an episode for each report.
void EpisodeTracker::apply_blocker_report(const ProcessSample& sample, EpisodeContext& context) {
  const uint64_t version = context.blocker_report_version();
  if (version == applied_report_version_) return;
  BlockerReport report;
  if (!context.read_blocker_report(sample.wait, report)) return;
  applied_report_version_ = version;

  if (have_all_blockers_changed(report) && report.found_at >= episode_.began + kLongWaitTime) {
    // Close the episode, and reuse its contents for the next one, which begins at the time of the report.
    const State state = state_;
    close_episode(report.found_at, context);
    state_ = state;
    episode_.began = report.found_at;
    episode_.packed_blocker_pids = {};
  }

  const AwaitedObject awaited = context.describe_awaited_object(report);
  const bool has_new_description = awaited.description.view() != episode_.waits_for;
  episode_.waits_for = copy_into(buffers_.waits_for, awaited.description.view());
  // The startup process has no database, so its episode takes the encoding of the relation's database.
  if (sample.identity.datid == 0) {
    episode_.encoding = awaited.encoding;
    episode_.charset = copy_into(buffers_.charset, awaited.charset.view());
  }

  const bool are_first_blockers_found = blocker_count() == 0 && report.listed_holder_count() != 0;
  if (are_first_blockers_found) {
    for (size_t i = 0; i < report.listed_holder_count(); ++i) {
      if (!has_blocker(report.pids[i])) add_blocker(report.pids[i]);
    }
  }
  if (has_new_description || are_first_blockers_found) context.on_open_episode_changed();
}

// Whether the episode and the report both list blockers, but have none in common.
bool EpisodeTracker::have_all_blockers_changed(const BlockerReport& report) const {
  if (blocker_count() == 0 || report.listed_holder_count() == 0) return false;
  return std::none_of(report.pids.begin(), report.pids.begin() + report.listed_holder_count(),
                      [&](int32_t pid) { return has_blocker(pid); });
}

bool EpisodeTracker::has_blocker(int32_t pid) const {
  const int32_t* const end = blocker_pids_.data() + blocker_count();
  return std::find(blocker_pids_.data(), end, pid) != end;
}

// Does nothing if the list is full.
void EpisodeTracker::add_blocker(int32_t pid) {
  const size_t count = blocker_count();
  if (count == blocker_pids_.size()) return;
  blocker_pids_[count] = pid;
  episode_.packed_blocker_pids = {reinterpret_cast<const char*>(blocker_pids_.data()),
                                  (count + 1) * sizeof(int32_t)};
}

}  // namespace fastpaths
