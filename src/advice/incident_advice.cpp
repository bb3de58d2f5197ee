// See incident_advice.h.
#include "advice/incident_advice.h"

namespace fastpaths {
namespace {

constexpr int kLongestChain = 8;

constexpr uint64_t kLeastConnects = 50;
constexpr uint64_t kMostTransactionsEach = 3;

constexpr uint64_t kBytesForEntry = 4096 / 8;
constexpr uint64_t kPartlyUsedTables = 64 << 10;  // of all levels, for the program, heap, libraries and stack
constexpr uint64_t kLeastPageTables = 8 << 20;
constexpr uint64_t kPageTablesOneIn = 50;  // of the shared memory
constexpr uint64_t kLeastUnmapMs = 100;
constexpr uint64_t kSlowUnmapMs = 2;
constexpr int64_t kLeastMappedAtExit = 64 << 20;  // with less, a slow exit has another cause

Window common(Window window, const Episode& episode) {
  return {std::max(window.since, episode.began),
          std::min(window.until, episode.ended != 0 ? episode.ended : kLatestTime)};
}

int64_t length(Window window) { return window.until - window.since; }

template <class Visit>
void for_each_meanwhile(Span<Episode> episodes, int32_t pid, Window window, Visit visit) {
  const Episode* at = std::partition_point(episodes.begin(), episodes.end(), [&](const Episode& e) {
    return e.pid < pid || (e.pid == pid && e.ended != 0 && e.ended <= window.since);
  });
  for (; at != episodes.end() && at->pid == pid && at->began < window.until; ++at)
    if (length(common(window, *at)) > 0) visit(*at);
}

// Shares a wait among those of its holders that are to blame. If none is, returns one that waits in turn.
const Episode* blame_for(const Episode& waiter, Span<Episode> episodes, Window window, Blame* blames) {
  const bool is_for_pin = is_wait_for_pins(waiter.wait_event);
  const auto is_to_blame = [&](const Episode& e) {
    return is_for_pin || starts_with(e.activity, kIdleInTransaction);
  };
  const Episode* next = nullptr;
  int64_t culprits = 0;
  waiter.for_each_holder([&](int32_t pid) {
    bool is_culprit = false;
    for_each_meanwhile(episodes, pid, window, [&](const Episode& holder) {
      is_culprit |= is_to_blame(holder);
      if (!holder.holders.empty() && (next == nullptr || holder.began < next->began)) next = &holder;
    });
    culprits += is_culprit ? 1 : 0;
  });
  if (culprits == 0) return next;
  waiter.for_each_holder([&](int32_t pid) {
    for_each_meanwhile(episodes, pid, window, [&](const Episode& holder) {
      if (is_to_blame(holder))
        blames[2 * (&holder - episodes.begin()) + (is_for_pin ? 1 : 0)].ms +=
            length(common(window, holder)) / 1000 / culprits;
    });
  });
  return nullptr;
}

// A little time in a long window is no harm.
Severity severity_of_loss(uint64_t lost_ms, uint64_t window_ms) {
  return lost_ms >= 1000 || lost_ms * 100 >= window_ms ? Severity::kWaiting : Severity::kHarmless;
}

}  // namespace

Advice advise_on_deadlock_checks(uint64_t waited_ms, uint64_t longest_queue, Format format) {
  Advice advice{Severity::kWaiting, "deadlock_checks", "deadlock_timeout", {nullptr}};
  advice.words.advice = format(
      "Backends were seen waiting on LWLock:LockManager for %s while up to %llu were queued for heavyweight "
      "locks. That queue is the likely cause, which more slots would not help: each waiter that reaches "
      "deadlock_timeout holds the whole shared lock table while it checks for a deadlock. End the queue at "
      "its root, which pg_fastps --blockers shows. A lock_timeout below deadlock_timeout keeps a waiter from "
      "checking, and fails its statement instead.",
      duration_text(format, waited_ms), Count{longest_queue});
  advice.waited_ms = waited_ms;
  return advice;
}

size_t blame_holders(Episode* episodes, size_t count, Window window, Blame* blames,
                     void (*check_interrupts)()) {
  std::sort(episodes, episodes + count, [](const Episode& a, const Episode& b) {
    return std::tie(a.pid, a.began) < std::tie(b.pid, b.began);
  });
  for (size_t i = 0; i < 2 * count; ++i) blames[i] = {&episodes[i / 2], i % 2 != 0, 0};
  const Span<Episode> all{episodes, episodes + count};
  for (const Episode& first : all) {
    check_interrupts();
    Window wait = window;
    const Episode* waiter = &first;
    for (int step = 0; waiter != nullptr && step < kLongestChain; ++step) {
      wait = common(wait, *waiter);
      waiter = blame_for(*waiter, all, wait, blames);
    }
  }
  Blame* const end =
      std::remove_if(blames, blames + 2 * count, [](const Blame& blame) { return blame.ms == 0; });
  std::sort(blames, end, [](const Blame& a, const Blame& b) {
    return std::pair(culprit_of(a), b.ms) < std::pair(culprit_of(b), a.ms);
  });
  return end - blames;
}

const char* describe_client(const char* role, const char* application, const char* database, Format format) {
  const char* login = format("the role %s in the database %s", role, database);
  return application != nullptr ? format("the application %s, as %s,", application, login) : login;
}

Advice advise_on_culprit(const Culprit& culprit, const char* object, const char* who, Format format) {
  Advice advice{Severity::kWaiting, culprit.is_for_pin ? "held_pin" : "idle_transaction", object, {nullptr}};
  const char* worst = format(
      "The worst, pid %d, %s for %s", culprit.worst->pid, culprit.worst->ended == 0 ? "has stood" : "stood",
      duration_text(format, length(common({0, culprit.known_until}, *culprit.worst)) / 1000));
  const char* lost = duration_text(format, culprit.waited_ms);
  advice.words.advice =
      culprit.is_for_pin
          ? format(
                "Sessions of %s kept a buffer pinned, for which a vacuum or replay, and those behind it, "
                "waited %s. %s, in or after this statement. An open cursor, or a scan that is held up, keeps "
                "its page pinned: close it, or read it to its end, before other work.",
                who, lost, worst)
          : format(
                "Sessions of %s were idle in a transaction, and others waited %s in all for their locks. %s, "
                "after this statement. Commit before the application turns to other work. "
                "idle_in_transaction_session_timeout would enforce that, by ending the session and losing "
                "its transaction.",
                who, lost, worst);
  advice.calls = culprit.episodes;
  advice.waited_ms = culprit.waited_ms;
  return advice;
}

std::optional<Advice> advise_on_churn(const Churn& c, Format format) {
  if (c.connects < kLeastConnects || c.transactions > c.connects * kMostTransactionsEach) return std::nullopt;
  Advice advice{severity_of_loss(c.lost_ms, c.window_ms), "connection_churn", c.object, {nullptr}};
  advice.words.advice = format(
      "Clients of %s connected %llu times for %s. Connecting and exiting took %s, and each new backend also "
      "starts with cold caches and no plans. Keep connections open, in the application's pool or in a "
      "pooler.",
      c.who, Count{c.connects}, counted(format, c.transactions, "transaction"),
      duration_text(format, c.lost_ms));
  advice.calls = c.connects;
  advice.waited_ms = c.lost_ms;
  return advice;
}

// The kernel tells only the size of all its tables. Those for shared memory are what its other memory cannot
// account for, and hold what it has mapped, unless that is in transparent huge pages.
void PageTables::add_process(uint64_t mapped_bytes, uint64_t virtual_bytes, uint64_t all_its_table_bytes) {
  const uint64_t others =
      (virtual_bytes - std::min(virtual_bytes, shared_bytes)) / kBytesForEntry + kPartlyUsedTables;
  const uint64_t rest = all_its_table_bytes - std::min(all_its_table_bytes, others);
  table_bytes += std::min(
      {std::max(rest, mapped_bytes / kBytesForEntry), all_its_table_bytes, shared_bytes / kBytesForEntry});
}

std::optional<Advice> advise_on_page_tables(const PageTables& t, Format format) {
  const uint64_t bytes = t.table_bytes;
  const bool are_large = bytes >= kLeastPageTables && bytes * kPageTablesOneIn >= t.shared_bytes;
  const bool are_slow = t.unmap_ms >= kLeastUnmapMs && t.unmap_ms >= t.exits * kSlowUnmapMs &&
                        t.most_mapped_at_exit >= kLeastMappedAtExit;
  if (t.huge_pages <= 0 || (!are_large && !are_slow)) return std::nullopt;
  Advice advice{are_slow ? Severity::kWaiting : Severity::kHarmless, "huge_pages", "huge_pages", {nullptr}};
  advice.words.advice = format(
      "The server's %s of shared memory is in small pages. Live processes take at least %s of page tables "
      "for it, and %s took %s to unmap it. Huge pages would shrink both. Reserve %lld of them for this "
      "server, beside any that are in use (vm.nr_hugepages),%s and restart. Nothing else can use that "
      "memory, so reserve them while the server is down.",
      size_text(format, t.shared_bytes), size_text(format, bytes), counted(format, t.exits, "exit"),
      duration_text(format, t.unmap_ms), static_cast<long long>(t.huge_pages),
      t.are_huge_pages_off ? " set huge_pages = try," : "");
  if (t.are_huge_pages_off) advice.words.fix = "ALTER SYSTEM SET huge_pages = try;";
  advice.calls = t.exits;
  advice.waited_ms = t.unmap_ms;
  return advice;
}

}  // namespace fastpaths
