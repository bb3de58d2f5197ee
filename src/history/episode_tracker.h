// Finds the episodes of one process from its samples. An episode is a statement, wait or idle transaction
// that lasted at least a second, or a time during which the process blocked others.
//
// The tracker divides the life of a process into periods. A period is the time during which it has one title
// (a process title such as "SELECT" or "idle"): a statement, or the idle time between two statements. For a
// process that publishes no titles, a period is a transaction, or the time between two transactions.
//
// At most one episode is open at a time, so the episodes of a process never overlap. A long wait within a
// long statement therefore splits the statement into up to three episodes: before, during and after the wait.
#pragma once

#include "board/blocker_records.h"
#include "board/history_records.h"
#include "history/process_sample.h"
#include "lockfree/cache_line.h"

namespace fastpaths {

struct EpisodeQuery {
  std::string_view text;  // empty if the statement is not known
  bool has_constants;     // the text still has its SQL literals
};

// What a blocked process waits for.
struct AwaitedObject {
  using Description = FixedText<400>;

  Description description;  // the text for Episode::waits_for
  uint32_t encoding;        // of the relation name in the description, as a pg_enc
  Charset charset;          // iconv's name for `encoding`
};

// Receives a tracker's episodes, and reads the details about its process that a sample does not contain.
class EpisodeContext {
 public:
  virtual void on_episode_closed(const Episode& episode) = 0;

  // Called when an episode has been opened, updated or closed.
  virtual void on_open_episode_changed() = 0;

  // Returns when the title after the given one began, or zero if that is not known.
  virtual Timestamp start_of_title_after(uint64_t title_seq) = 0;

  virtual EpisodeQuery read_query(const ProcessSample& sample) = 0;

  // Changes whenever the blocker finder, our worker that finds who blocks whom, writes a report on the
  // process.
  virtual uint64_t blocker_report_version() = 0;

  // Returns false if the blocker finder has not reported on this wait.
  virtual bool read_blocker_report(const Wait& wait, BlockerReport& report) = 0;

  virtual AwaitedObject describe_awaited_object(const BlockerReport& report) = 0;

 protected:
  ~EpisodeContext() = default;
};

// There is one tracker for each PGPROC. Zeroed memory is a valid tracker in its initial state.
class EpisodeTracker {
 public:
  EpisodeTracker() = default;

  // A tracker cannot be copied, because the texts of episode_ point into its buffers_.
  EpisodeTracker(const EpisodeTracker&) = delete;
  EpisodeTracker& operator=(const EpisodeTracker&) = delete;

  // Processes one sample, which was taken at `now`. No episode will begin before `earliest_start`.
  void update(const ProcessSample& sample, Timestamp now, Timestamp earliest_start, EpisodeContext& context);

  // Closes the open episode, because the process has exited or because sampling stops.
  void on_process_gone(Timestamp now, EpisodeContext& context);

  // Continues an episode that was still open when the previous collector (our sampling worker) exited. That
  // collector had sampled until `sampled_until`. `title` is the latest title of the process. Returns false if
  // that title is empty or newer than the episode.
  bool resume(const Episode& episode, const Title& title, Timestamp sampled_until);

  // Removes the open episode's statement text if `to_wipe` applies to it. Returns whether it did so.
  bool wipe_query(TextsToWipe to_wipe);

  // Null if no episode is open.
  const Episode* open_episode() const { return state_ != State::kNoEpisode ? &episode_ : nullptr; }

  // Whether the last sample had this pid and title, and was not waiting for the client. This is the value of
  // ProcessSample::was_busy_in_previous_cycle for the next sample.
  bool was_busy_with_same_title(int32_t pid, const Title& title) const {
    return was_busy_ && period_.pid == pid && period_.title_seq == title.seq;
  }

  // Calls visit(pid) for each known blocker of the process. Does nothing if `wait` is not the wait of the
  // last sample.
  template <class Visit>
  void for_each_blocker(const Wait& wait, Visit visit) const {
    if (state_ == State::kNoEpisode || wait.kind == kNoWait) return;
    const bool is_same_wait = wait.pid == episode_.pid && wait.since == blocked_since_;
    if (is_same_wait) episode_.for_each_blocker(visit);
  }

  // Prefetches the members that every sample needs, which are all but the buffers.
  void prefetch_state() const { prefetch(*this, offsetof(EpisodeTracker, buffers_)); }

 private:
  // Why the open episode exists.
  enum class State : uint8_t {
    kNoEpisode,
    kBlocker,     // the process blocks others, but its period is short, or it is idle outside a transaction
    kLongPeriod,  // a statement or an idle transaction has lasted a second
    kLongWait,    // a long period has had the same wait event for a second
  };

  // Identifies a period. A new period begins when any member changes.
  struct Period {
    int32_t pid;
    uint64_t title_seq;               // zero for a process without titles
    Timestamp transaction_start;      // zero for a process with titles
    bool is_busy_despite_idle_title;  // the title says "idle", but the backend is busy, as during Describe

    static Period of(const ProcessSample& sample);
    bool operator!=(const Period& other) const;
  };

  // The memory that the texts of episode_ point into.
  struct Buffers {
    Charset charset;
    Name datname;
    Name usename;
    Name application_name;
    Name backend_type;
    Activity activity;
    FixedText<kMaxStoredTextBytes> query;
    decltype(Wait::event_type) wait_event_type;
    Name wait_event;
    AwaitedObject::Description waits_for;
  };

  // Periods and waits.
  void end_period(const ProcessSample& sample, Timestamp now, EpisodeContext& context);
  Timestamp end_of_open_episode(bool is_same_process, Timestamp now, EpisodeContext& context) const;
  Timestamp start_of_new_period(const ProcessSample& sample, Timestamp now) const;
  void track_wait(const ProcessSample& sample, bool is_new_period, Timestamp now, EpisodeContext& context);
  bool is_different_wait(const Wait& wait) const;
  bool is_long_period(const ProcessSample& sample, Timestamp now) const;
  bool has_waited_long(Timestamp now) const;
  Timestamp estimated_end(Timestamp now) const;

  // Changes of state.
  void close_episode_within_period(const ProcessSample& sample, bool is_long, Timestamp now,
                                   EpisodeContext& context);
  void start_episode(State state, Timestamp began, const ProcessSample& sample, EpisodeContext& context);
  void enter_long_wait(const Wait& wait, EpisodeContext& context);
  void close_episode(Timestamp ended, EpisodeContext& context);

  // The contents of the open episode.
  void update_open_episode(const ProcessSample& sample, bool is_new_period, Timestamp now,
                           EpisodeContext& context);
  bool open_episode_has_wait() const;
  void set_activity(const ProcessSample& sample);
  void read_query(const ProcessSample& sample, EpisodeContext& context);
  void apply_blocker_report(const ProcessSample& sample, EpisodeContext& context);
  bool have_all_blockers_changed(const BlockerReport& report) const;
  bool has_blocker(int32_t pid) const;
  void add_blocker(int32_t pid);
  size_t blocker_count() const { return episode_.packed_blocker_pids.size() / sizeof(int32_t); }

  Period period_{};
  Timestamp period_start_ = 0;  // the start of the part of the period that no closed episode covers

  // The last sample.
  Timestamp sampled_at_ = 0;
  bool was_busy_ = false;  // the process was not waiting for its client
  Name wait_event_{};
  Timestamp blocked_since_ = 0;  // Wait::since, which is zero unless the process was blocked
  Timestamp wait_start_ = 0;     // our estimate of when wait_event_ began

  Timestamp previous_episode_end_ = 0;
  State state_ = State::kNoEpisode;
  uint64_t applied_report_version_ = 0;  // the version of the last blocker report that episode_ reflects
  Episode episode_{};
  std::array<int32_t, kMaxEpisodeBlockers> blocker_pids_{};  // episode_.packed_blocker_pids points here
  Buffers buffers_{};
};

}  // namespace fastpaths
