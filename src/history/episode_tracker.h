// Follows the process in one slot, and cuts its time into episodes.
//
// A statement or an idle transaction that has lasted a second is one. A wait of a second within a statement
// is one of its own, and so is any time in which the process holds others up. No two of a process overlap.
#pragma once

#include <cassert>
#include <optional>
#include <utility>

#include "board/blocker_records.h"
#include "history/process_sample.h"

namespace fastpaths {

struct EpisodeWords {
  FixedText<400> waits_for;
  uint32_t encoding;
  Charset charset;
};

struct EpisodeQuery {
  std::string_view text;  // empty if it is not known
  bool has_constants;
};

// `Context` is told and asked: closed(episode); changed(), for the open one; next_title(seq), the time of the
// title after that one or zero; query(glimpse), an EpisodeQuery; holdup(Holdup&), whether there is one;
// blocker_report_version(), which changes with it; and words(holdup, EpisodeWords&).
class EpisodeTracker {
 public:
  // No episode begins before `floor`.
  template <class Context>
  void see(const ProcessSample& sample, Timestamp now, Timestamp floor, Context& context) {
    const bool has_title = !sample.title.activity.empty();
    const Step step{sample.owner.pid, has_title ? sample.title.seq : 0,
                    has_title ? 0 : sample.transaction_start, sample.is_unannounced()};
    const bool is_new_step = !(step == step_);
    if (is_new_step) {
      // One that holds others up stays in their way from one statement to the next.
      if (is_open_ && (open_.is_still || step.pid != step_.pid || sample.blocked_count == 0))
        close_step(step.pid == step_.pid, now, context);
      const Timestamp start = start_of(step, sample, now);
      start_ = std::max({predates_clock_step(start, now) ? now : start, floor, last_ended_});
      step_ = step;
    }
    is_awake_ = !awaits_client(sample.wait);
    if (is_new_step || sample.wait.event.bytes != wait_event_.bytes ||
        (lock_since_ != 0 ? sample.wait.since != lock_since_ : sample.wait.since > seen_at_)) {
      if (is_open_ && open_.is_wait) close(start_ = latest(now), context);
      wait_event_ = sample.wait.event;
      const bool has_waited_all_along =
          is_new_step && (now - start_ < kCycleTime * 2 || sample.doing() == Doing::kIdlingInTransaction);
      wait_start_ = has_waited_all_along ? start_ : now;
    }
    lock_since_ = sample.wait.since;
    const bool is_dated = lock_since_ != 0 && !predates_clock_step(lock_since_, now);
    if (sample.wait.kind == kLockWait && is_dated) wait_start_ = std::max(lock_since_, start_);
    seen_at_ = now;

    const Doing doing = sample.doing();
    const bool is_at_work =
        has_title ? doing == Doing::kWorking : sample.transaction_start != 0 || sample.wait.kind != kNoWait;
    const bool waits_long = !wait_event_.empty() && now - wait_start_ >= kLongWaitTime;
    // A helper has no steps, so its wait is all that there is.
    if (!has_title && sample.transaction_start == 0) start_ = std::max(start_, wait_start_);
    const bool is_still =
        (is_at_work || doing == Doing::kIdlingInTransaction) && now - start_ >= kLongWaitTime;

    if (is_open_ && !open_.is_still && (is_still || sample.blocked_count == 0)) {
      close(is_still ? std::max(start_, open_.began) : now, context);
      start_ = std::max(start_, last_ended_);
    }
    if (is_open_ && open_.is_still && !open_.is_wait && waits_long &&
        wait_start_ - open_.began >= kLongWaitTime)
      close(start_ = wait_start_, context);
    if (!is_open_ && (is_still || sample.blocked_count != 0))
      open(sample, is_still, is_still ? start_ : std::max({now - kLongWaitTime, last_ended_, floor}),
           context);
    if (!is_open_) return;
    // A busy blocker can move on before its statement is read. A later statement then stands for it.
    if (!open_.is_still && open_.query.empty() && is_new_step) take_query(sample, context);
    if (open_.is_still && !open_.is_wait && waits_long) {
      open_.is_wait = true;
      open_.wait_event_type = sample.wait.event_type;
      open_.wait_event = sample.wait.event;
      context.changed();
    }
    if (sample.blocked_count > open_.blocks) {
      open_.blocks = sample.blocked_count;
      context.changed();
    }
    if (open_.is_wait && sample.wait.kind != kNoWait) update_blockers(context);
  }

  // For Glimpse::was_awake.
  bool was_awake(int32_t pid, const Title& title) const {
    return is_awake_ && step_.pid == pid && step_.title_seq == title.seq;
  }

  // Goes on with an episode that an earlier collector saw until `seen_at`. False if `title` is a later one.
  bool resume(const Episode& episode, const Title& title, Timestamp seen_at) {
    if (title.activity.empty() || title.since > episode.began) return false;
    is_awake_ = starts_with(title.activity.view(), kIdle) && episode.activity == kActive;
    step_ = {episode.pid, title.seq, 0, is_awake_};
    start_ = wait_start_ = episode.began;
    seen_at_ = std::max(seen_at, episode.began + kLongWaitTime);
    wait_event_.assign(episode.wait_event);
    is_open_ = true;
    open_ = {episode.activity != kIdle,
             !episode.wait_event.empty(),
             episode.pid,
             episode.userid,
             episode.datid,
             episode.blocks,
             0,
             episode.began,
             0,
             episode.query_id,
             Name::of(episode.datname),
             Name::of(episode.usename),
             Name::of(episode.application_name),
             Name::of(episode.backend_type),
             wait_event_,
             is_awake_ ? Activity::of(kActive) : title.activity,
             FixedText<16>::of(episode.wait_event_type),
             {FixedText<400>::of(episode.waits_for), episode.encoding, Charset::of(episode.charset)},
             {},
             episode.has_constants != 0,
             FixedText<kMaxStoredText>::of(episode.query)};
    episode.for_each_holder([&](int32_t pid) {
      if (open_.holder_count < kMaxEpisodeHolders) open_.holders[open_.holder_count++] = pid;
    });
    return true;
  }

  // The slot is empty, or sampling ends at `now`.
  template <class Context>
  void see_nobody(Timestamp now, Context& context) {
    if (is_open_) close(latest(now), context);
    step_ = {};
    last_ended_ = 0;
  }

  // Its texts last until the next call.
  std::optional<Episode> open_episode() const { return is_open_ ? std::optional(episode(0)) : std::nullopt; }

  // Those known to hold it up, if `wait` is still the one that it was last seen in.
  template <class Visit>
  void for_each_holder(const Wait& wait, Visit visit) const {
    if (is_open_ && wait.kind != kNoWait && wait.pid == open_.pid && wait.since == lock_since_)
      std::for_each_n(open_.holders.begin(), open_.holder_count, visit);
  }

  // Returns whether there was a text to forget.
  bool forget_query(TextsToWipe which) {
    if (!is_open_ || open_.query.empty() || !is_to_be_wiped(which, open_.has_constants)) return false;
    open_.query = {};
    return true;
  }

 private:
  struct Step {
    int32_t pid;
    uint64_t title_seq;
    Timestamp transaction_start;
    bool is_unannounced;
    bool operator==(const Step& other) const {
      return pid == other.pid && title_seq == other.title_seq &&
             transaction_start == other.transaction_start && is_unannounced == other.is_unannounced;
    }
  };

  struct Open {
    bool is_still;  // otherwise it only holds others up
    bool is_wait;
    int32_t pid;
    uint32_t userid, datid, blocks, holder_count;
    Timestamp began;
    uint64_t blocker_report_version, query_id;
    Name datname, usename, application_name, backend_type, wait_event;
    Activity activity;
    FixedText<16> wait_event_type;
    EpisodeWords words;
    std::array<int32_t, kMaxEpisodeHolders> holders;
    bool has_constants;
    FixedText<kMaxStoredText> query;
  };

  // A time in the future was taken before the clock was set back.
  static bool predates_clock_step(Timestamp time, Timestamp now) { return time > now + kLongWaitTime; }

  // If the collector was away, we know only when it last looked.
  Timestamp latest(Timestamp now) const { return std::min(now, seen_at_ + 2 * kCycleTime); }

  // Of the step that follows `step_`. A title tells neither when unannounced work began, nor when it ended.
  Timestamp start_of(const Step& step, const ProcessSample& sample, Timestamp now) const {
    if (step.is_unannounced) {
      const Timestamp since = sample.was_awake ? std::max(seen_at_, now - kCycleTime) : now;
      return std::max(sample.wait.since != 0 ? sample.wait.since : since, sample.title.since);
    }
    if (step_.is_unannounced && step.pid == step_.pid && step.title_seq == step_.title_seq) return now;
    const Timestamp since = step.title_seq != 0 ? sample.title.since : sample.transaction_start;
    return since != 0 ? since : now;
  }

  Episode episode(Timestamp ended) const {
    const Open& o = open_;
    return {o.pid,
            o.userid,
            o.datid,
            o.words.encoding,
            o.blocks,
            o.began,
            ended,
            o.query_id,
            o.words.charset.view(),
            o.datname.view(),
            o.usename.view(),
            o.application_name.view(),
            o.backend_type.view(),
            o.activity.view(),
            o.query.view(),
            o.wait_event_type.view(),
            o.wait_event.view(),
            o.words.waits_for.view(),
            {reinterpret_cast<const char*>(o.holders.data()), o.holder_count * sizeof(int32_t)},
            o.has_constants ? 1U : 0U};
  }

  template <class Context>
  void open(const ProcessSample& sample, bool is_still, Timestamp began, Context& context) {
    const BackendIdentity& owner = sample.owner;
    is_open_ = true;
    open_ = {is_still,
             false,
             owner.pid,
             owner.userid,
             owner.datid,
             0,
             0,
             began,
             0,
             sample.query_id,
             owner.datname,
             owner.usename,
             owner.application_name,
             owner.backend_type,
             {},
             activity_of(sample),
             {},
             {{}, owner.encoding, owner.charset},
             {},
             false,
             {}};
    take_query(sample, context);
    context.changed();
  }

  template <class Context>
  void take_query(const ProcessSample& sample, Context& context) {
    const EpisodeQuery query = context.query(sample);
    if (query.text.empty()) return;
    open_.query.assign(query.text);
    open_.has_constants = query.has_constants;
    open_.query_id = sample.query_id;
    open_.activity = activity_of(sample);
    context.changed();
  }

  Activity activity_of(const ProcessSample& sample) const {
    return step_.is_unannounced ? Activity::of(kActive) : sample.title.activity;
  }

  template <class Context>
  void close(Timestamp ended, Context& context) {
    assert(is_open_);
    is_open_ = false;
    last_ended_ = std::max(ended, open_.began);
    if (ended > open_.began) context.closed(episode(ended));
    context.changed();
  }

  template <class Context>
  void close_step(bool is_same_process, Timestamp now, Context& context) {
    const Timestamp exact =
        is_same_process && open_.is_still && step_.title_seq != 0 ? context.next_title(step_.title_seq) : 0;
    // A title that comes late is dated from the start of its message.
    const bool is_usable =
        exact > (step_.is_unannounced ? open_.began : 0) && !predates_clock_step(exact, now);
    close(is_usable ? exact : latest(now), context);
    if (!is_same_process) last_ended_ = 0;
  }

  // A queue that moves is written again only for those whose every holder has changed.
  template <class Context>
  void update_blockers(Context& context) {
    const uint64_t version = context.blocker_report_version();
    BlockerReport blocker_report;
    if (version == open_.blocker_report_version || !context.blocker_report(blocker_report)) return;
    open_.blocker_report_version = version;
    const int32_t* const first = blocker_report.pids.data();
    const int32_t* const last = first + blocker_report.listed_holders();
    const auto* const known = open_.holders.data() + open_.holder_count;
    const bool is_borne_out =
        std::find_first_of(first, last, std::as_const(open_.holders).data(), known) != last;
    if (open_.holder_count != 0 && first != last && !is_borne_out && blocker_report.found_at > open_.began) {
      close(blocker_report.found_at, context);
      is_open_ = true;
      open_.began = blocker_report.found_at;
      open_.holder_count = 0;
    }
    const Open before = open_;
    context.words(blocker_report, open_.words);
    if (open_.holder_count == 0)
      for (const int32_t* pid = first; pid != last && open_.holder_count < kMaxEpisodeHolders; ++pid)
        if (std::find(first, pid, *pid) == pid) open_.holders[open_.holder_count++] = *pid;
    if (before.holder_count != open_.holder_count ||
        before.words.waits_for.bytes != open_.words.waits_for.bytes)
      context.changed();
  }

  Step step_{};
  Timestamp start_ = 0;  // of the step, or of what is left of it after a wait
  Timestamp wait_start_ = 0;
  Timestamp lock_since_ = 0;
  Timestamp seen_at_ = 0;
  Timestamp last_ended_ = 0;
  Name wait_event_{};
  bool is_awake_ = false;
  bool is_open_ = false;
  Open open_{};
};

}  // namespace fastpaths
