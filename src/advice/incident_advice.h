// The advice about what is not an overflow: queues, those who hold others up, connections and page tables.
// pg_fastps has these rules too, so they need no catalog.
#pragma once

#include "advice/advice.h"
#include "board/history_records.h"

namespace fastpaths {

// ---- Queues ----

// Each waiter checks for a deadlock once, and each check walks the whole queue.
constexpr uint64_t kLongQueue = 32;

// `waited_ms` is the time on LWLock:LockManager while at least that many were queued.
Advice advise_on_deadlock_checks(uint64_t waited_ms, uint64_t longest_queue, Format format);

// ---- Those in the way ----

// What others lost to one episode, also those that were queued behind others.
struct Blame {
  const Episode* holder;
  bool is_for_pin;  // otherwise it is an idle transaction
  uint64_t ms;
};

// All such episodes of one role and application in one database.
struct Culprit {
  bool is_for_pin;
  uint64_t episodes;
  uint64_t waited_ms;
  const Episode* worst;
  Timestamp known_until;
};

// Sorts the episodes. `blames` has room for two of each. Returns how many it has filled: those of one culprit
// stand together, with the worst first.
size_t blame_holders(Episode* episodes, size_t count, Window window, Blame* blames,
                     void (*check_interrupts)());

inline auto culprit_of(const Blame& blame) {
  return std::tie(blame.is_for_pin, blame.holder->usename, blame.holder->datname,
                  blame.holder->application_name);
}

template <class Visit>
void for_each_culprit(Episode* episodes, size_t count, Window window, Blame* blames,
                      void (*check_interrupts)(), Visit visit) {
  const Blame* const end = blames + blame_holders(episodes, count, window, blames, check_interrupts);
  for (const Blame* at = blames; at != end;) {
    Culprit culprit{at->is_for_pin, 0, 0, at->holder, window.until};
    for (const Blame* first = at; at != end && culprit_of(*at) == culprit_of(*first); ++at) {
      ++culprit.episodes;
      culprit.waited_ms += at->ms;
    }
    visit(culprit);
  }
}

// In words. `application` may be null.
const char* describe_client(const char* role, const char* application, const char* database, Format format);

// `who` is from describe_client().
Advice advise_on_culprit(const Culprit& culprit, const char* object, const char* who, Format format);

// ---- Connections ----

// Sessions that have ended.
struct Churn {
  const char* who;
  const char* object;
  uint64_t connects;
  uint64_t transactions;
  uint64_t lost_ms;  // in connecting and exiting
  uint64_t window_ms;
};

std::optional<Advice> advise_on_churn(const Churn& churn, Format format);

// ---- Page tables ----

struct PageTables {
  uint64_t shared_bytes;  // the server's
  uint64_t table_bytes;   // that live processes have for it, at least
  uint64_t exits;         // whose unmapping was timed
  uint64_t unmap_ms;
  int64_t most_mapped_at_exit;
  int64_t huge_pages;  // that the server would need; not above zero if that is not known
  bool are_huge_pages_off;

  void add_process(uint64_t mapped_bytes, uint64_t virtual_bytes, uint64_t all_its_table_bytes);
};

std::optional<Advice> advise_on_page_tables(const PageTables& tables, Format format);

}  // namespace fastpaths
