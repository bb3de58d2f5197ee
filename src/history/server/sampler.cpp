// See past_sampler.h.
#include "history/server/sampler.h"

#include "blocking/wait_description.h"
#include "titles/processes.h"
#include "board/statistics.h"
#include "pg/containers.h"
#include "pg/waits.h"
#include "extension/board_lifecycle.h"
#include "extension/core/settings.h"

namespace fastpaths {
namespace {

// The rest of an Owner is for titles and counters.
constexpr size_t kOwnerBytes = offsetof(Owner, process_name);
static_assert(kOwnerBytes % sizeof(uint64_t) == 0);

// After a quick restart the last frame ends a moment from now. What is sampled until then goes to the next
// second. Only a clock that is further behind than this makes two frames overlap.
constexpr int64_t kMostLeadOfLastFrame = 2 * kMicrosPerSecond;

// False if it has not been sighted either.
bool describe_helper(int32_t pid, Owner& owner) {
  for (const Seqlock<Sighting>& cell : board.shared().sightings) {
    const Sighting sighting = cell.get();
    if (sighting.pid == 0) break;
    if (sighting.pid != pid) continue;
    owner = {};
    owner.pid = pid;
    owner.backend_type.assign(
        parse_title(sighting.title.view(), board.header().cluster_name.view()).backend_type);
    return true;
  }
  return false;
}

// They run on through resets.
Frame as_frame(const Counts& counts) {
  Frame totals{};
  totals.values[kFrameTransactions] = counts.transactions();
  totals.values[kFrameRequests] = counts.requests();
  totals.values[kFrameOverflows] = counts[kOverflows];
  totals.values[kFrameConnects] = counts[kConnects];
  totals.values[kFrameExits] = board.shared().exits_since_start.get();
  totals.values[kFrameStarts] = 1;
  return totals;
}

}  // namespace

// What an EpisodeTracker asks about its slot.
struct PastSampler::Context {
  PastSampler& sampler;
  uint32_t slot;
  const Wait& wait;
  const Owner& owner;

  void closed(const Episode& episode) const {
    sampler.store_.add_episode(episode);
    sampler.has_closed_ = true;
  }
  void changed() const { sampler.open_episodes_changed_ = true; }
  uint64_t holdup_version() const { return board.slot(slot).holdup.version(); }
  bool holdup(Holdup& holdup) const { return mirrored_holdup(board, slot, wait, holdup); }

  Timestamp next_title(uint64_t seq) const {
    Title title{};
    return board.titles(slot).read(seq + 1, title) ? title.since : 0;
  }

  EpisodeQuery query(const Glimpse& glimpse) const {
    const StoredText stored = sampler.statements_.read(slot, glimpse);
    return {stored.text, stored.has_constants};
  }

  void words(const Holdup& holdup, EpisodeWords& words) const {
    const RelationName found = name_for(board.shared().relation_names, holdup);
    words.waits_for.assign(describe_holdup(holdup, found, found.name.view()).view());
    if (owner.datid != 0) return;  // replay has no database
    words.encoding = found.encoding;
    words.charset = found.charset;
  }
};

PastSampler::PastSampler(Timestamp now)
    : store_(board.past()),
      trackers_(allocate<EpisodeTracker>(board.sizes().slots)),
      idle_at_(allocate<Idle>(board.sizes().slots)),
      hashed_texts_(allocate<HashedText>(board.sizes().slots)) {
  Shared& shared = board.shared();
  if (shared.had_collector.get() == 0) server_start_ = std::max<Timestamp>(now, 0);
  shared.had_collector.set(1);
  if (store_.end() - now > kMostLeadOfLastFrame)
    ereport(LOG,
            errmsg("pg_fastpaths found the system clock %lld seconds behind its activity history",
                   static_cast<long long>((store_.end() - now) / kMicrosPerSecond)),
            errdetail("Earlier rows of the activity history keep the times that the clock showed then."));

  shared.past_moves.begin_move();
  store_.take_open_episodes([&](const Episode& episode) {
    if (!resume(episode)) store_.cut_short(episode);
  });
  open_episodes_changed_ = true;
  publish();
  shared.past_moves.end_move();
}

bool PastSampler::resume(const Episode& episode) {
  for (uint32_t slot = 0; slot < board.sizes().slots; ++slot) {
    if (proc_in(slot).pid != episode.pid) continue;
    Owner owner;
    Title title{};
    const Ring<Title> titles = board.titles(slot);
    if (!board.slot(slot).owner.load(owner) || owner.pid != episode.pid ||
        titles.head() < owner.first_title || !titles.read_newest(title) ||
        !trackers_[slot].resume(episode, title, store_.end()))
      continue;
    return true;
  }
  return false;
}

// Also stores the statement's text, if the past lacks it.
TextKey PastSampler::identify(uint32_t slot, const Glimpse& glimpse) {
  const Owner& owner = glimpse.owner;
  TextKey key{owner.userid, owner.datid, glimpse.query_id};
  if (!settings.track_query_text || !glimpse.has_text()) return key;

  HashedText& hashed = hashed_texts_[slot];
  const bool title_names_statement = glimpse.title.seq != 0 && !glimpse.is_unannounced();
  if (key.query == 0 && title_names_statement && hashed.pid == owner.pid &&
      hashed.title_seq == glimpse.title.seq)
    key.query = hashed.hash;
  if (key.query != 0 && !store_.wants_text(key, settings.keep_constants)) return key;

  const StoredText stored = statements_.read(slot, glimpse);
  if (stored.text.empty()) return key;
  if (key.query == 0) {
    key.query = stored.hash;
    hashed = {owner.pid, glimpse.title.seq, stored.hash};
    if (!store_.wants_text(key, settings.keep_constants)) return key;
  }
  const uint32_t has_constants = settings.keep_constants ? 1 : 0;
  store_.add_text({key, owner.encoding, owner.charset.view(), stored.text, has_constants});
  return key;
}

void PastSampler::count(uint32_t slot, const Glimpse& glimpse) {
  const Doing doing = glimpse.doing();
  if (doing == Doing::kIdling) ++processes_[kIdleMs];
  if (doing == Doing::kIdlingInTransaction) ++processes_[kInTransactionMs];
  if (doing != Doing::kWorking) return;

  const Owner& owner = glimpse.owner;
  const std::string_view type = glimpse.wait.event_type.view();
  const std::string_view event = glimpse.wait.event.view();
  ++processes_[type.empty() ? kRunningMs : kWaitingMs];
  ++by_wait_type_[type.empty()
                      ? 0
                      : std::find(kWaitTypes.begin() + 1, kWaitTypes.end() - 1, type) - kWaitTypes.begin()];
  if (is_on_lock_manager(type, event)) ++by_wait_type_.back();

  const Work work{identify(slot, glimpse),
                  glimpse.query_id != 0 ? 1U : 0U,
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
bool PastSampler::is_still_idle(uint32_t slot, const Wait& wait) const {
  return idle_at_[slot].pid == wait.pid && awaits_client(wait) && !in_the_way_[bit_of(wait.pid)] &&
         idle_at_[slot].title_seq == board.titles(slot).head();
}

void PastSampler::see(uint32_t index, Wait& wait, Timestamp now) {
  const Slot& slot = board.slot(index);
  Owner owner;
  Context context{*this, index, wait, owner};
  if (wait.pid == 0 || wait.pid == MyProcPid) return trackers_[index].see_nobody(now, context);
  if (is_still_idle(index, wait)) return void(++processes_[kIdleMs]);
  if (!slot.owner.load(owner, kOwnerBytes)) return;
  const bool is_attached = owner.pid == wait.pid;
  if (!is_attached && !describe_helper(wait.pid, owner)) return trackers_[index].see_nobody(now, context);

  Glimpse glimpse{owner, wait, {}, 0, 0, 0};
  if (is_attached) {
    if (!read_together(board, index, owner, glimpse.title, wait)) return;
    date_wait(wait, now);
    if (glimpse.title.activity.empty()) glimpse.title = {};
    glimpse.transaction_start = slot.transaction_start.get();
    glimpse.query_id = glimpse.title.seq != 0 ? glimpse.title.query_id : slot.query_id.get();
    glimpse.was_awake = trackers_[index].was_awake(owner.pid, glimpse.title);
    if (glimpse.is_unannounced())
      glimpse.has_later_statement = statements_.has_message_after(index, owner.pid, glimpse.title.since);
    // If the slot changed hands meanwhile, all that is another role's.
    if (proc_in(index).pid != owner.pid) return;
  }
  // The count is that of the finder's last look, and the queue may have gone since.
  if (const Followers followers = slot.followers.get();
      followers.pid == owner.pid && in_the_way_[bit_of(owner.pid)])
    glimpse.followers = followers.count;
  count(index, glimpse);
  trackers_[index].see(glimpse, now, floor_, context);
  const bool is_idle = glimpse.title.seq != 0 && glimpse.followers == 0 &&
                       glimpse.doing() == Doing::kIdling && awaits_client(wait) &&
                       !trackers_[index].open_episode();
  idle_at_[index] = is_idle ? Idle{owner.pid, glimpse.title.seq} : Idle{};
}

void PastSampler::fetch(uint32_t slot, const Wait* waits) const {
  // Whether the rest is needed depends on the newest title, which therefore comes earlier still.
  if (const uint32_t later = slot + kAhead; later < board.sizes().slots && waits[later].pid != 0)
    prefetch(board.slot(later).title_head);
  if (waits[slot].pid == 0 || is_still_idle(slot, waits[slot])) return;
  prefetch(board.slot(slot).owner, kOwnerBytes + sizeof(uint64_t));
  prefetch(board.slot(slot).followers, kCacheLine);
  board.titles(slot).prefetch_newest();
  trackers_[slot].prefetch_state();
  prefetch(ProcGlobal->allProcs[slot].pid);
}

void PastSampler::find_who_is_in_the_way(const Wait* waits) {
  in_the_way_.reset();
  const auto fetch_waiter = [&](uint32_t slot) {
    if (waits[slot].kind != kNoWait) trackers_[slot].prefetch_state();
  };
  for_each_fetched(board.sizes().slots, fetch_waiter, [&](uint32_t slot) {
    if (waits[slot].kind != kNoWait)
      trackers_[slot].for_each_holder(waits[slot], [&](int32_t pid) { in_the_way_[bit_of(pid)] = true; });
  });
}

void PastSampler::add_growth(const Counts& counts, Timestamp now) {
  auto& [before, after] = readings_;
  board.last_reading().load(before);
  after.at = now;
  take_reading(board, counts, after);
  store_.add_growth(before, after, samples_);
  board.last_reading().store(after);
}

// The rounds stand for all of their second, however few they were, but not for the time before the server's
// start or after `sampled_until`.
void PastSampler::finish_second(Timestamp sampled_until) {
  Shared& shared = board.shared();
  const Timestamp end = (second_ + 1) * kMicrosPerSecond;
  const Timestamp start = server_start_ != 0 ? server_start_ : second_ * kMicrosPerSecond;
  const int64_t sampled = std::min(end, sampled_until) - start;
  const double ms_of_a_round =
      static_cast<double>(std::max<int64_t>(sampled, 0)) / 1e3 / static_cast<double>(rounds_);
  const auto to_ms = [&](uint64_t samples) {
    return std::llround(static_cast<double>(samples) * ms_of_a_round);
  };
  const Counts counts = raw_counts(board);
  const Frame totals = as_frame(counts);
  const Frame before = shared.counted_in_past.get();
  Frame frame{second_, 1, {}, run_};
  for (size_t i = 0; i < kFrameValues; ++i)
    frame.values[i] = i < processes_.size() ? to_ms(processes_[i]) : totals.values[i] - before.values[i];
  frame.values[kFrameUncounted] = board.lock_tap_works() ? 0 : 1;
  store_.add_frame(frame, samples_, ms_of_a_round);
  shared.counted_in_past.store(totals);
  add_growth(counts, end);
  for (size_t i = 0; i < by_wait_type_.size(); ++i)
    shared.sampled_ms[i].set(shared.sampled_ms[i].get() + to_ms(by_wait_type_[i]));
  clear_second();
}

void PastSampler::clear_second() {
  server_start_ = 0;
  rounds_ = 0;
  processes_ = {};
  by_wait_type_ = {};
  samples_.clear();
}

// The open episodes go with the closed ones, or one could be in both.
void PastSampler::publish() {
  store_.wipe_texts(texts_to_wipe());
  board.shared().keeps_constants.set(settings.keep_constants ? 1 : 0);
  if (std::exchange(open_episodes_changed_, false))
    store_.set_open_episodes([&](auto add) {
      // There may not be room for all: the roots of queues come first, and then others that are in the way.
      const auto rank = [](const Episode& e) { return e.blocks == 0 ? 2 : e.waits_for.empty() ? 0 : 1; };
      for (int turn = 0; turn <= 2; ++turn)
        for (uint32_t slot = 0; slot < board.sizes().slots; ++slot)
          if (const std::optional<Episode> episode = trackers_[slot].open_episode();
              episode && rank(*episode) == turn)
            add(*episode);
    });
  store_.flush();
}

// The past cannot hold a time before the year 2000, so no run begins then.
void PastSampler::begin_run(Timestamp now) {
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
void PastSampler::end_run(Timestamp sampled_until) {
  // A frame for a second that has not begun would push the frames of each further restart into the future.
  const bool has_second_begun = sampled_until >= second_ * kMicrosPerSecond;
  if (rounds_ != 0 && has_second_begun) finish_second(sampled_until);
  clear_second();
  const Wait no_wait{};
  const Owner nobody{};
  for (uint32_t slot = 0; slot < board.sizes().slots; ++slot) {
    Context context{*this, slot, no_wait, nobody};
    trackers_[slot].see_nobody(sampled_until, context);
    idle_at_[slot] = {};
  }
  run_ = 0;
}

void PastSampler::look_at_all(Wait* waits, Timestamp now) {
  // The second in hand is ahead of the clock after a quick restart, or after a small step back.
  const int64_t second = std::max(now / kMicrosPerSecond, second_);
  if (rounds_ != 0 && second != second_) finish_second(now);
  second_ = second;
  last_round_ = now;
  ++rounds_;
  find_who_is_in_the_way(waits);
  for_each_fetched(
      board.sizes().slots, [&](uint32_t slot) { fetch(slot, waits); },
      [&](uint32_t slot) { see(slot, waits[slot], now); });
}

// A block that fills is written at once, so a reader can meet a change in any round.
void PastSampler::sample(Wait* waits, Timestamp now, uint64_t clock_steps) {
  board.shared().past_moves.begin_move();
  if (const TextsToWipe which = texts_to_wipe(); which != wiped_) {
    for (uint32_t slot = 0; slot < board.sizes().slots; ++slot)
      open_episodes_changed_ |= trackers_[slot].forget_query(which);
    wiped_ = which;
  }
  if (clock_steps != clock_steps_) end_run(last_round_ + kRound);
  clock_steps_ = clock_steps;
  if (run_ == 0) begin_run(now);
  if (run_ != 0) look_at_all(waits, now);
  if (std::exchange(has_closed_, false) || rounds_ <= 1) publish();
  board.shared().past_moves.end_move();
}

void PastSampler::finish(Timestamp now, uint64_t clock_steps) {
  board.shared().past_moves.begin_move();
  end_run(clock_steps == clock_steps_ ? now : last_round_ + kRound);
  publish();
  board.shared().past_moves.end_move();
}

}  // namespace fastpaths
