// See past_sampler.h.
#include "server/collector/past_sampler.h"

#include "board/awaited_text.h"
#include "board/past_snapshot.h"
#include "board/processes.h"
#include "board/statistics.h"
#include "model/statement_shape.h"
#include "server/pg/containers.h"
#include "server/pg/waits.h"
#include "server/preload/board_file.h"
#include "server/preload/settings.h"

namespace fastpaths {
namespace {

// The rest of an Owner is for titles and counters.
constexpr size_t kOwnerBytes = offsetof(Owner, process_name);
static_assert(kOwnerBytes % sizeof(uint64_t) == 0);

std::string_view clipped(std::string_view text, const Owner& owner) {
  if (text.empty() || !PG_VALID_BE_ENCODING(static_cast<int>(owner.encoding))) return {};
  const auto length = static_cast<int>(text.size());
  return text.substr(0, pg_encoding_mbcliplen(static_cast<int>(owner.encoding), text.data(), length,
                                              std::min<int>(length, kMaxPastText)));
}

// A parallel worker may have been told a query inside a function, which its role never sent.
bool keeps_text_of(const Owner& owner) {
  return settings.track_query_text && owner.backend_type.view() != "parallel worker";
}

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
  totals.values[kFrameExits] = board.shared().exits.ring().head();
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
    sampler.store_->add_episode(episode);
    sampler.has_closed_ = true;
  }
  void changed() const { sampler.open_episodes_changed_ = true; }
  uint64_t holdup_version() const { return board.slot(slot).holdup.version(); }
  bool holdup(Holdup& holdup) const { return mirrored_holdup(board, slot, wait, holdup); }

  Timestamp next_title(uint64_t seq) const {
    Title title{};
    return board.titles(slot).read(seq + 1, title) ? title.since : 0;
  }

  std::string_view query() const {
    QueryHead head{};
    const std::string_view text = board.current_query(slot).load(head, sampler.query_);
    return keeps_text_of(owner) && head.pid == owner.pid ? clipped(text, owner) : "";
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
    : trackers_(allocate<EpisodeTracker>(board.sizes().slots)),
      idle_at_(allocate<Idle>(board.sizes().slots)),
      query_(allocate<char>(board.sizes().query_bytes + kMaxPastText)) {
  const auto take_over = [&](const Board& from) {
    auto* memory = allocate<char>(from.sizes().past_blocks * kBlockBytes);
    auto* blocks = allocate<Block>(from.sizes().past_blocks);
    const PastSnapshot snapshot(from, {0, kLatestTime}, memory, blocks);
    board.shared().past_moves.begin_move();
    store_.emplace(board.past(), allocate<PastStore::Placed>(board.sizes().past_blocks));
    for (const Block& block : snapshot)
      if (block.head.type != kOpenEpisodeBlock) store_->adopt(block);
    for (const Block& block : snapshot)
      if (block.head.type == kOpenEpisodeBlock)
        for_each_record<Episode>(block.bytes, [&](const Episode& episode) {
          if (first_round_ != 0 || !resume(episode)) store_->cut_short(episode);
        });
    publish();
    board.shared().past_moves.end_move();
    pfree(memory);
    pfree(blocks);
  };
  if (board.shared().has_past.get() == 0) first_round_ = now;
  const CrashedPast crashed = first_round_ != 0 ? open_crashed_past() : CrashedPast{};
  take_over(crashed.board ? crashed.board : board);
  board.shared().has_past.set(1);
  give_up(crashed);
  floor_ = store_->end();
}

bool PastSampler::resume(const Episode& episode) {
  for (uint32_t slot = 0; slot < board.sizes().slots; ++slot) {
    if (proc_in(slot).pid != episode.pid) continue;
    Owner owner;
    Title title{};
    const Ring<Title> titles = board.titles(slot);
    if (!board.slot(slot).owner.load(owner) || owner.pid != episode.pid ||
        titles.head() < owner.first_title || !titles.read_newest(title) ||
        !trackers_[slot].resume(episode, title, store_->end()))
      continue;
    open_episodes_changed_ = true;
    return true;
  }
  return false;
}

TextKey PastSampler::identify(uint32_t slot, const Glimpse& glimpse) {
  const Owner& owner = glimpse.owner;
  TextKey key{owner.userid, owner.datid, glimpse.query_id};
  if (!keeps_text_of(owner) || owner.datid == 0 || !glimpse.has_text() ||
      (key.query != 0 && !store_->wants_text(key)))
    return key;
  // The text is this title's if it came before it, and no title has come since. Unannounced work's came
  // after.
  const size_t room = std::min<size_t>(board.sizes().query_bytes, kMaxPastText);
  const auto statement = records_.read(slot, owner.pid, query_, room);
  if (!statement || statement->text.empty()) return key;
  if (glimpse.title.seq != 0 ? (statement->start > glimpse.title.since) != glimpse.is_unannounced() ||
                                   board.titles(slot).head() != glimpse.title.seq
                             : board.slot(slot).query_id.get() != glimpse.query_id ||
                                   (glimpse.query_id == 0 && owner.backend_type.view() == kClientBackend))
    return key;
  const std::string_view text = clipped(statement->text, owner);
  if (key.query == 0) {
    key.query = hash_shape(text);
    if (!store_->wants_text(key)) return key;
  }
  store_->add_text({key, owner.encoding, owner.charset.view(), text});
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
    if (glimpse.is_unannounced()) {
      const auto statement = records_.read(index, owner.pid, query_, 0);
      glimpse.has_later_statement = statement && statement->start > glimpse.title.since;
    }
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
  store_->add_growth(before, after, samples_);
  board.last_reading().store(after);
}

void PastSampler::finish_second() {
  Shared& shared = board.shared();
  const Timestamp end = (second_ + 1) * kMicrosPerSecond;
  // The rounds stand for all of their second, however few they were, but for none before the server's start.
  const double ms_of_a_round = static_cast<double>(end - std::max(second_ * kMicrosPerSecond, first_round_)) /
                               1e3 / static_cast<double>(rounds_);
  const auto to_ms = [&](uint64_t samples) {
    return std::llround(static_cast<double>(samples) * ms_of_a_round);
  };
  const Counts counts = raw_counts(board);
  const Frame totals = as_frame(counts);
  const Frame before = shared.counted_in_past.get();
  Frame frame{second_, 1, {}};
  for (size_t i = 0; i < kFrameValues; ++i)
    frame.values[i] = i < processes_.size() ? to_ms(processes_[i]) : totals.values[i] - before.values[i];
  frame.values[kFrameUncounted] = board.lock_tap_works() ? 0 : 1;
  store_->add_frame(frame, samples_, ms_of_a_round);
  shared.counted_in_past.store(totals);
  add_growth(counts, end);
  for (size_t i = 0; i < by_wait_type_.size(); ++i)
    shared.sampled_ms[i].set(shared.sampled_ms[i].get() + to_ms(by_wait_type_[i]));

  rounds_ = 0;
  processes_ = {};
  by_wait_type_ = {};
  samples_.clear();
}

// The open episodes go with the closed ones, or one could be in both.
void PastSampler::publish() {
  if (!settings.track_query_text) store_->wipe_texts();
  if (std::exchange(open_episodes_changed_, false))
    store_->set_open_episodes([&](auto add) {
      // There may not be room for all: the roots of queues come first, and then others that are in the way.
      const auto rank = [](const Episode& e) { return e.blocks == 0 ? 2 : e.waits_for.empty() ? 0 : 1; };
      for (int turn = 0; turn <= 2; ++turn)
        for (uint32_t slot = 0; slot < board.sizes().slots; ++slot)
          if (const std::optional<Episode> episode = trackers_[slot].open_episode();
              episode && rank(*episode) == turn)
            add(*episode);
    });
  store_->flush();
}

// A block that fills is written at once, so a reader can meet a change in any round.
void PastSampler::sample(Wait* waits, Timestamp now) {
  const int64_t second = now / kMicrosPerSecond;
  board.shared().past_moves.begin_move();
  if (!settings.track_query_text)
    for (uint32_t slot = 0; slot < board.sizes().slots; ++slot)
      open_episodes_changed_ |= trackers_[slot].forget_query();
  if (rounds_ != 0 && second != second_) finish_second();
  // After the clock has been set back, we wait for it to pass what has been written.
  if (now >= store_->end()) {
    second_ = second;
    ++rounds_;
    find_who_is_in_the_way(waits);
    for_each_fetched(
        board.sizes().slots, [&](uint32_t slot) { fetch(slot, waits); },
        [&](uint32_t slot) { see(slot, waits[slot], now); });
  }
  if (std::exchange(has_closed_, false) || rounds_ <= 1) publish();
  board.shared().past_moves.end_move();
}

}  // namespace fastpaths
