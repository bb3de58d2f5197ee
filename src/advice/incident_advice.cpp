// Writes the advice about long lock queues, blocking sessions, frequent connections and page tables. Most of
// the code traces each recorded wait back to the session that caused it. It reads "episodes": statements,
// waits and idle transactions that lasted at least a second, or that blocked others.
#include "advice/incident_advice.h"

namespace fastpaths {
namespace {

// ---- Tracing waits to their blockers ----

// A wait is traced through at most this many waiters. The limit also ends the search in a deadlock.
constexpr int kMaxChainLength = 8;

// Returns the part of the window during which the episode lasted.
Window overlap_of(Window window, const Episode& episode) {
  const Timestamp ended = episode.ended != 0 ? episode.ended : kMaxTimestamp;
  return {std::max(window.since, episode.began), std::min(window.until, ended)};
}

// Returns zero or less if the episode is outside the window.
int64_t overlap_micros(Window window, const Episode& episode) {
  const Window overlap = overlap_of(window, episode);
  return overlap.until - overlap.since;
}

// Visits the episodes of one process that overlap the window. `episodes` is sorted by pid and start time.
template <class Visit>
void for_each_episode_of(int32_t pid, Span<Episode> episodes, Window window, Visit visit) {
  const auto comes_earlier = [&](const Episode& episode) {
    const bool ended_before_window = episode.ended != 0 && episode.ended <= window.since;
    return episode.pid < pid || (episode.pid == pid && ended_before_window);
  };
  const Episode* episode = std::partition_point(episodes.begin(), episodes.end(), comes_earlier);
  for (; episode != episodes.end() && episode->pid == pid && episode->began < window.until; ++episode)
    if (overlap_micros(window, *episode) > 0) visit(*episode);
}

// Each episode has two elements in the array of blocked times: one as an idle transaction, and one as the
// holder of a pin.
size_t blocked_time_index(size_t episode_index, bool is_pin_holder) {
  return 2 * episode_index + (is_pin_holder ? 1 : 0);
}

// Takes one step along a chain of blocked processes. A "root blocker" is an idle transaction or the holder of
// a buffer pin. If the waiter has root blockers, this divides its wait time within the window among them, and
// returns null. Otherwise it returns the next waiter of the chain, which is the earliest episode in which one
// of the waiter's blockers was itself blocked. If no blocker was blocked, it returns null.
const Episode* charge_root_blockers(const Episode& waiter, Span<Episode> episodes, Window window,
                                    BlockedTime* blocked_times) {
  const bool waits_for_pin = is_buffer_pin_wait(waiter.wait_event);
  const auto is_root = [&](const Episode& blocker) {
    return waits_for_pin || starts_with(blocker.activity, kIdleInTransaction);
  };

  int64_t root_processes = 0;
  const Episode* next_waiter = nullptr;
  waiter.for_each_blocker([&](int32_t pid) {
    bool has_root_episode = false;
    for_each_episode_of(pid, episodes, window, [&](const Episode& blocker) {
      if (is_root(blocker)) has_root_episode = true;
      const bool is_blocked = !blocker.packed_blocker_pids.empty();
      if (is_blocked && (next_waiter == nullptr || blocker.began < next_waiter->began))
        next_waiter = &blocker;
    });
    if (has_root_episode) ++root_processes;
  });
  if (root_processes == 0) return next_waiter;

  waiter.for_each_blocker([&](int32_t pid) {
    for_each_episode_of(pid, episodes, window, [&](const Episode& blocker) {
      if (!is_root(blocker)) return;
      const size_t index = blocked_time_index(&blocker - episodes.begin(), /*is_pin_holder=*/waits_for_pin);
      blocked_times[index].ms += overlap_micros(window, blocker) / 1000 / root_processes;
    });
  });
  return nullptr;
}

// Traces an episode's wait along the chain of blocked processes, and charges the root blockers for the time
// during which the whole chain existed. An episode that is not a wait has no blockers, and charges nothing.
void trace_wait(const Episode& episode, Span<Episode> episodes, Window window, BlockedTime* blocked_times) {
  const Episode* waiter = &episode;
  for (int step = 0; waiter != nullptr && step < kMaxChainLength; ++step) {
    window = overlap_of(window, *waiter);
    waiter = charge_root_blockers(*waiter, episodes, window, blocked_times);
  }
}

}  // namespace

// ---- Long lock queues ----

Advice advise_on_deadlock_checks(uint64_t waited_ms, uint64_t longest_queue, Format format) {
  const char* text = format(
      "Backends were seen waiting on LWLock:LockManager for %s while up to %llu were queued for heavyweight "
      "locks. That queue is the likely cause, and more slots would not help: each waiter that reaches "
      "deadlock_timeout locks the whole shared lock table while it checks for a deadlock. End the queue at "
      "its root blocker, which pg_fastps --blockers shows. With a lock_timeout below deadlock_timeout, a "
      "waiting statement fails before it runs the check.",
      duration_text(format, waited_ms), Count{longest_queue});
  Advice advice{Severity::kWaiting, "deadlock_checks", "deadlock_timeout", {text}};
  advice.waited_ms = waited_ms;
  return advice;
}

// ---- Sessions that block others ----

size_t compute_blocked_times(Episode* episodes, size_t count, Window window, BlockedTime* blocked_times,
                             void (*check_interrupts)()) {
  std::sort(episodes, episodes + count, [](const Episode& a, const Episode& b) {
    return std::tie(a.pid, a.began) < std::tie(b.pid, b.began);
  });
  for (size_t i = 0; i < count; ++i) {
    for (const bool is_pin_holder : {false, true})
      blocked_times[blocked_time_index(i, is_pin_holder)] = {&episodes[i], is_pin_holder, /*ms=*/0};
  }

  const Span<Episode> sorted_episodes{episodes, episodes + count};
  for (const Episode& episode : sorted_episodes) {
    check_interrupts();
    trace_wait(episode, sorted_episodes, window, blocked_times);
  }

  BlockedTime* const end = std::remove_if(blocked_times, blocked_times + 2 * count,
                                          [](const BlockedTime& time) { return time.ms == 0; });
  std::sort(blocked_times, end, [](const BlockedTime& a, const BlockedTime& b) {
    return std::pair(client_key_of(a), largest_first(a.ms)) <
           std::pair(client_key_of(b), largest_first(b.ms));
  });
  return end - blocked_times;
}

const char* describe_client(const char* role, const char* application, const char* database, Format format) {
  const char* login = format("the role %s in the database %s", role, database);
  return application != nullptr ? format("the application %s, as %s,", application, login) : login;
}

Advice advise_on_blocking_client(const BlockingClient& client, const char* object, const char* description,
                                 Format format) {
  const Episode& worst = *client.worst;
  const char* was_or_has_been = worst.ended != 0 ? "was" : "has been";
  const Window until_window_end{/*since=*/0, client.window_end};
  const char* worst_duration = duration_text(format, overlap_micros(until_window_end, worst) / 1000);
  const char* blocked_duration = duration_text(format, client.blocked_ms);

  const char* text = nullptr;
  if (client.is_pin_holder) {
    text = format(
        "Sessions of %s kept a buffer pinned. A vacuum or WAL replay, and the processes that it blocked, "
        "waited %s for the pin. The worst session, pid %d, %s in the same state for %s, during or after this "
        "statement. An open cursor or a stalled scan keeps its page pinned. Close it, or read it to the end, "
        "before doing other work.",
        description, blocked_duration, worst.pid, was_or_has_been, worst_duration);
  } else {
    text = format(
        "Sessions of %s were idle in a transaction, and others waited %s in all for their locks. The worst "
        "session, pid %d, %s idle for %s after this statement. Commit before the application turns to other "
        "work. idle_in_transaction_session_timeout would enforce that, but it ends the session and rolls "
        "back its transaction.",
        description, blocked_duration, worst.pid, was_or_has_been, worst_duration);
  }
  Advice advice{Severity::kWaiting, client.is_pin_holder ? "held_pin" : "idle_transaction", object, {text}};
  advice.calls = client.episode_count;
  advice.waited_ms = client.blocked_ms;
  return advice;
}

// ---- Clients that connect too often ----

std::optional<Advice> advise_on_churn(const ConnectionChurn& churn, Format format) {
  constexpr uint64_t kMinConnects = 50;
  constexpr uint64_t kMaxTransactionsPerConnect = 3;
  if (churn.connects < kMinConnects || churn.transactions > churn.connects * kMaxTransactionsPerConnect)
    return std::nullopt;

  // The lost time is harmless if it is under a second, and also under 1% of the window.
  const bool is_harmless = churn.lost_ms < 1000 && churn.lost_ms * 100 < churn.window_ms;
  const char* text = format(
      "Clients of %s connected %llu times for %s. Connecting and exiting took %s, and each new backend also "
      "starts with cold caches and no plans. Keep connections open, in the application's pool or in a "
      "pooler.",
      churn.description, Count{churn.connects}, count_with_noun(format, churn.transactions, "transaction"),
      duration_text(format, churn.lost_ms));
  Advice advice{
      is_harmless ? Severity::kHarmless : Severity::kWaiting, "connection_churn", churn.object, {text}};
  advice.calls = churn.connects;
  advice.waited_ms = churn.lost_ms;
  return advice;
}

// ---- Page tables ----

// The kernel reports only the total size of a process's page tables, so the part for the shared memory has to
// be estimated.
void PageTableCost::add_process(uint64_t mapped_bytes, uint64_t virtual_bytes, uint64_t total_table_bytes) {
  // An entry of 8 bytes maps a page of 4096 bytes.
  constexpr uint64_t kBytesMappedPerTableByte = 4096 / 8;
  // The program, its heap, its libraries and its stack each have partly used page tables at every level.
  constexpr uint64_t kPartlyUsedTableBytes = 64 << 10;

  // The larger of two estimates is used. The first is the total, minus the most that the process's other
  // memory can need.
  const uint64_t other_memory_bytes = virtual_bytes - std::min(virtual_bytes, shared_memory_bytes);
  const uint64_t other_table_bytes = other_memory_bytes / kBytesMappedPerTableByte + kPartlyUsedTableBytes;
  const uint64_t unaccounted_bytes = total_table_bytes - std::min(total_table_bytes, other_table_bytes);

  // The second estimate is one entry for each mapped page. Transparent huge pages need fewer entries, so the
  // result is limited to the reported total.
  const uint64_t estimate = std::max(unaccounted_bytes, mapped_bytes / kBytesMappedPerTableByte);
  const uint64_t bytes_if_fully_mapped = shared_memory_bytes / kBytesMappedPerTableByte;
  page_table_bytes += std::min({estimate, total_table_bytes, bytes_if_fully_mapped});
}

std::optional<Advice> advise_on_page_tables(const PageTableCost& cost, Format format) {
  constexpr uint64_t kMinPageTableBytes = 8 << 20;
  constexpr uint64_t kMinPercentOfSharedMemory = 2;
  const bool are_tables_large =
      cost.page_table_bytes >= kMinPageTableBytes &&
      cost.page_table_bytes * 100 >= cost.shared_memory_bytes * kMinPercentOfSharedMemory;

  constexpr uint64_t kMinTotalUnmapMs = 100;
  constexpr uint64_t kMinAverageUnmapMs = 2;
  constexpr int64_t kMinBytesAtExit = 64 << 20;  // if less was mapped, a slow exit has another cause
  const bool are_exits_slow = cost.unmap_ms >= kMinTotalUnmapMs &&
                              cost.unmap_ms >= cost.timed_exits * kMinAverageUnmapMs &&
                              cost.max_bytes_at_exit >= kMinBytesAtExit;

  if (cost.huge_pages_needed <= 0) return std::nullopt;
  if (!are_tables_large && !are_exits_slow) return std::nullopt;

  // size_text() would say "under 1 MB", which cannot follow "at least".
  const char* page_table_size = cost.page_table_bytes < (1 << 20)
                                    ? format("%llu kB", Count{cost.page_table_bytes / 1024})
                                    : size_text(format, cost.page_table_bytes);
  AdviceText text{};
  text.advice = format(
      "The server's %s of shared memory does not use huge pages. Live processes take at least %s of page "
      "tables to map it, and %s took %s to unmap it. Huge pages would reduce both costs. Reserve %lld of "
      "them for this server with vm.nr_hugepages, in addition to any that are in use,%s and restart. Reserve "
      "them while the server is stopped, because otherwise the machine needs room for its shared memory "
      "twice.",
      size_text(format, cost.shared_memory_bytes), page_table_size,
      count_with_noun(format, cost.timed_exits, "exit"), duration_text(format, cost.unmap_ms),
      static_cast<long long>(cost.huge_pages_needed),
      cost.are_huge_pages_off ? " set huge_pages = try," : "");
  if (cost.are_huge_pages_off) text.fix = "ALTER SYSTEM SET huge_pages = try;";
  Advice advice{are_exits_slow ? Severity::kWaiting : Severity::kHarmless, "huge_pages", "huge_pages", text};
  advice.calls = cost.timed_exits;
  advice.waited_ms = cost.unmap_ms;
  return advice;
}

}  // namespace fastpaths
