// Declares the advice about problems other than the fast-path slots: long lock queues, sessions that block
// others, clients that connect too often, and large page tables. This advice needs no catalogs, so the
// pg_fastps program can also advise on lock queues and blockers, from the activity history (the stored
// samples and episodes) alone.
#pragma once

#include "advice/advice.h"
#include "board/history_records.h"

namespace fastpaths {

// ---- Long lock queues ----

// While at least this many processes wait for heavyweight locks, waits on LWLock:LockManager are attributed
// to deadlock checks. Each waiter runs one check, and each check walks the whole queue.
constexpr uint64_t kLongLockQueue = 32;

// `waited_ms` is the time spent on LWLock:LockManager while at least kLongLockQueue processes were queued.
Advice advise_on_deadlock_checks(uint64_t waited_ms, uint64_t longest_queue, Format format);

// ---- Sessions that block others ----
//
// An episode is a statement, wait or idle transaction that lasted at least a second, or that blocked others.
// There is advice about two kinds of blocker: idle transactions, and holders of a buffer pin.

// The time for which one episode blocked other processes, directly or through a chain of waiters.
struct BlockedTime {
  const Episode* blocker;
  bool is_pin_holder;  // the blocker held a buffer pin; otherwise it was idle in a transaction
  uint64_t ms;
};

// A client is one application that uses one role in one database. This struct sums up the client's episodes
// that blocked others in the same way.
struct BlockingClient {
  bool is_pin_holder;
  uint64_t episode_count;
  uint64_t blocked_ms;
  const Episode* worst;  // the episode that cost other processes the most time
  Timestamp window_end;
};

// Blocked times with equal keys are summed up in one row of advice.
inline auto client_key_of(const BlockedTime& time) {
  return std::tie(time.is_pin_holder, time.blocker->usename, time.blocker->datname,
                  time.blocker->application_name);
}

// Computes for how long each episode blocked others within the window, and returns the number of results.
// They are sorted by client, and then with the longest time first. `blocked_times` must have room for two
// elements for each episode. `episodes` is reordered.
size_t compute_blocked_times(Episode* episodes, size_t count, Window window, BlockedTime* blocked_times,
                             void (*check_interrupts)());

// Calls visit(client) for each client that blocked others. The arguments before `visit` are passed to
// compute_blocked_times().
template <class Visit>
void for_each_blocking_client(Episode* episodes, size_t count, Window window, BlockedTime* blocked_times,
                              void (*check_interrupts)(), Visit visit) {
  const size_t time_count = compute_blocked_times(episodes, count, window, blocked_times, check_interrupts);
  for (size_t i = 0; i < time_count;) {
    const BlockedTime& longest = blocked_times[i];
    BlockingClient client{};
    client.is_pin_holder = longest.is_pin_holder;
    client.worst = longest.blocker;
    client.window_end = window.until;
    for (; i < time_count && client_key_of(blocked_times[i]) == client_key_of(longest); ++i) {
      ++client.episode_count;
      client.blocked_ms += blocked_times[i].ms;
    }
    visit(client);
  }
}

// Returns a text such as "the role ann in the database shop". `application` may be null.
const char* describe_client(const char* role, const char* application, const char* database, Format format);

// `object` goes into the "object" column of pg_fast_advice(). It is the client's application name or, if
// there is none, its role. pg_fastps passes null. `description` comes from describe_client().
Advice advise_on_blocking_client(const BlockingClient& client, const char* object, const char* description,
                                 Format format);

// ---- Clients that connect too often ----

// The totals of one client's sessions that have ended.
struct ConnectionChurn {
  const char* object;       // for the "object" column of pg_fast_advice(): the application, or else the role
  const char* description;  // from describe_client()
  uint64_t connects;
  uint64_t transactions;
  uint64_t lost_ms;    // the time spent in connecting and exiting
  uint64_t window_ms;  // the length of the period that these totals cover
};

// Returns nothing unless the client connected often, and ran few transactions in each connection.
std::optional<Advice> advise_on_churn(const ConnectionChurn& churn, Format format);

// ---- Page tables ----

// What it costs to map the server's shared memory with normal pages rather than huge pages.
struct PageTableCost {
  uint64_t shared_memory_bytes;
  int64_t huge_pages_needed;  // shared_memory_size_in_huge_pages, which is -1 if it is not known
  bool are_huge_pages_off;    // the setting huge_pages is "off"

  uint64_t page_table_bytes;  // a lower bound for the live processes' page tables that map the shared memory

  uint64_t timed_exits;       // the exits at which the unmapping of the shared memory was timed
  uint64_t unmap_ms;          // their total time
  int64_t max_bytes_at_exit;  // the most shared memory that one of those processes had mapped

  // Adds one live process to page_table_bytes. The arguments are the shared memory that it has mapped, its
  // virtual size, and the size of all its page tables. shared_memory_bytes must have been set.
  void add_process(uint64_t mapped_bytes, uint64_t virtual_bytes, uint64_t total_table_bytes);
};

// Recommends huge pages if the page tables are large, or if unmapping makes exits slow.
std::optional<Advice> advise_on_page_tables(const PageTableCost& cost, Format format);

}  // namespace fastpaths
