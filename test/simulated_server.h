// A small PostgreSQL for the model to watch: a lock manager that behaves as lock.c does, and what the hooks
// read.
//
// It knows the truth about each request, and tells its watchers only what the real taps would see.
#pragma once

#include <functional>
#include <map>

#include "board/statistics.h"
#include "extension/core/backend.h"
#include "fixtures.h"

namespace fastpaths {

struct LocalLock {
  uint32_t relid;
  int mode;
  int count;
  bool in_shared_table;
  bool has_reached_shared_table = false;
};

constexpr uint32_t kDatabase = 5;
constexpr uint32_t kFirstOwnRelation = kFirstUserRelation;  // those below are shared catalogs

struct ServerState {
  Timestamp clock = 1000;
  Timestamp statement_start = 0;
  Timestamp state_start = 0;
  Timestamp transaction_start = 0;
  Timestamp last_wait = 0;
  uint64_t query_id = 0;
  uint32_t subtransaction = 1;
  uint32_t role = 10;
  const char* application = "psql";
  Activity title{};
  bool has_query_text = false;
  bool keeps_title = true;
  bool has_password = false;
  bool in_function_call = false;
  bool logs_every_statement = false;
};

inline ServerState server;

struct Simulated {
  using LocalLock = fastpaths::LocalLock;
  static constexpr bool kHasSlotGroups = true;

  static uint32_t relid(const LocalLock& entry) { return entry.relid; }
  static int mode(const LocalLock& entry) { return entry.mode; }
  static size_t lock_type(const LocalLock& /*entry*/) { return kRelationLock; }
  static bool has_shared_lock(const LocalLock& entry) { return entry.has_reached_shared_table; }
  static bool is_granted(const LocalLock& entry) { return entry.count != 0; }
  static bool has_proclock(const LocalLock& entry) { return entry.in_shared_table; }
  static bool is_relation_of_own_database(const LocalLock& entry) { return entry.relid >= kFirstOwnRelation; }
  static Timestamp last_lock_wait_start() { return server.last_wait; }
  static Timestamp now() { return server.clock; }
  static Timestamp statement_start() { return server.statement_start; }
  static Timestamp state_start() { return server.state_start; }
  static Timestamp transaction_start() { return server.transaction_start; }
  static bool has_query_string() { return server.has_query_text; }
  static bool is_in_function_call_message() { return server.in_function_call; }
  static bool is_in_transaction() { return server.transaction_start != 0; }
  static uint32_t subtransaction() { return server.subtransaction; }
  static uint64_t query_id() { return server.query_id; }
  static bool updates_process_title() { return server.keeps_title; }
  static Activity process_title_activity() { return server.title; }
  static uint64_t parallel_leader_query_id() { return 0; }
  static bool is_exiting() { return false; }
  static bool query_string_may_reveal_password() { return server.has_password; }
  static uint32_t database() { return kDatabase; }
  static const char* application_name() { return server.application; }
  static uint32_t current_role() { return server.role; }
  static int spike_min_locks() { return 12; }
  static bool logs_every_statement() { return server.logs_every_statement; }
};

// What happens in the private lock table.
enum class TableEvent { kEntered, kFound, kRemoved };

class LockManager {
 public:
  // Of a request that has to go to the shared table.
  enum class Fate { kGranted, kGrantedAfterWait, kRefused, kCancelled, kNoRoom };

  explicit LockManager(uint32_t groups) : bits_(groups), relids_(groups * kSlotsPerGroup), used_(groups) {}

  FastPathFields slots() const { return {bits_.data(), relids_.data(), static_cast<uint32_t>(bits_.size())}; }

  // Returns whether it is now held.
  bool acquire(uint32_t relid, int mode, Fate fate = Fate::kGranted, bool is_strongly_locked = false) {
    const auto [at, is_new] = table_.try_emplace({relid, mode}, LocalLock{relid, mode, 0, false});
    LocalLock& lock = at->second;
    tap(is_new ? TableEvent::kEntered : TableEvent::kFound, lock);
    if (lock.count > 0) return ++lock.count, true;
    if (is_eligible(lock)) {
      const bool is_full = used_[group(relid)] >= kSlotsPerGroup;
      const bool is_fast = !is_full && !is_strongly_locked && grant(lock);
      ++truth[is_fast ? kFastpath : is_full ? kOverflows : kStrongConflicts];
      if (is_fast) return lock.in_shared_table = false, ++lock.count, true;
    }
    if (fate == Fate::kNoRoom)
      return lock.in_shared_table = lock.has_reached_shared_table = false, remove(lock), false;
    lock.in_shared_table = lock.has_reached_shared_table = true;
    if (fate == Fate::kGrantedAfterWait || fate == Fate::kCancelled) ++server.last_wait;
    if (fate == Fate::kRefused) remove(lock);
    if (fate == Fate::kRefused || fate == Fate::kCancelled) return false;
    return ++lock.count, true;
  }

  // As LockHeldByMe does.
  void look_up(uint32_t relid, int mode) {
    if (const auto at = table_.find({relid, mode}); at != table_.end()) tap(TableEvent::kFound, at->second);
  }

  void release(uint32_t relid, int mode) {
    LocalLock& lock = table_.at({relid, mode});
    tap(TableEvent::kFound, lock);
    if (--lock.count > 0) return;
    if (is_eligible(lock) && used_[group(relid)] > 0) ungrant(lock);
    remove(lock);
  }

  // Another backend takes a strong lock. Our private table and our count do not hear of it.
  void move_out(uint32_t relid) {
    if (const int slot = slot_of(relid); slot >= 0) bits_[group(relid)] &= ~(uint64_t{7} << slot * 3);
  }

  // The first half of PREPARE TRANSACTION.
  void move_all_out() {
    for (auto& [key, lock] : table_) {
      move_out(lock.relid);
      lock.in_shared_table = lock.has_reached_shared_table = true;
    }
  }

  void release_all() {
    while (!table_.empty()) {
      LocalLock& lock = table_.begin()->second;
      if (lock.count > 0 && !lock.in_shared_table) ungrant(lock);
      remove(lock);
    }
  }

  std::vector<LocalLock> held() const {
    std::vector<LocalLock> locks;
    for (const auto& [key, lock] : table_)
      if (lock.count > 0) locks.push_back(lock);
    return locks;
  }

  static bool is_eligible(const LocalLock& lock) {
    return lock.mode <= kRowExclusive && Simulated::is_relation_of_own_database(lock);
  }

  std::function<void(TableEvent, const LocalLock&)> tap;
  Counts truth{};

 private:
  uint32_t group(uint32_t relid) const { return uint64_t{relid} * 49157 % bits_.size(); }
  bool is_used(uint32_t index, uint32_t slot) const { return (bits_[index] >> slot * 3 & 7) != 0; }

  int slot_of(uint32_t relid) const {
    for (int slot = 0; slot < 16; ++slot)
      if (is_used(group(relid), slot) && relids_[group(relid) * 16 + slot] == relid) return slot;
    return -1;
  }

  bool grant(const LocalLock& lock) {
    const uint32_t index = group(lock.relid);
    int slot = slot_of(lock.relid);
    for (int unused = 15; slot < 0 && unused >= 0; --unused) {
      if (is_used(index, unused)) continue;
      relids_[index * 16 + (slot = unused)] = lock.relid;
      ++used_[index];
    }
    if (slot >= 0) bits_[index] |= uint64_t{1} << (slot * 3 + lock.mode - 1);
    return slot >= 0;
  }

  void ungrant(const LocalLock& lock) {
    const uint32_t index = group(lock.relid);
    if (const int slot = slot_of(lock.relid); slot >= 0)
      bits_[index] &= ~(uint64_t{1} << (slot * 3 + lock.mode - 1));
    used_[index] = 0;
    for (uint32_t slot = 0; slot < 16; ++slot) used_[index] += is_used(index, slot) ? 1 : 0;
  }

  void remove(const LocalLock& lock) {
    tap(TableEvent::kRemoved, lock);
    table_.erase({lock.relid, lock.mode});
  }

  std::map<std::pair<uint32_t, int>, LocalLock> table_;
  std::vector<uint64_t> bits_;
  std::vector<uint32_t> relids_;
  std::vector<uint32_t> used_;
};

// A backend on a board of its own.
class Watcher {
 public:
  struct Report {
    MessageEnd ending;
    uint64_t query_id;
    std::array<uint64_t, kPhases> overflows;
    bool operator==(const Report& other) const {
      return ending == other.ending && query_id == other.query_id && overflows == other.overflows;
    }
  };

  Watcher(const FastPathFields& slots, bool is_client) : test(__builtin_ctz(slots.group_count)) {
    current = this;
    BackendIdentity who{};
    who.pid = 7;
    backend->attach(test.board, 0, who, is_client, {report, [] { ++current->exhaustions; }, [] {}});
    backend->locks().start_counting(slots);
  }

  void tap(TableEvent event, const LocalLock& lock) {
    switch (event) {
      case TableEvent::kEntered: backend->on_lock_inserted(lock); break;
      case TableEvent::kFound: backend->on_lock_found(lock); break;
      case TableEvent::kRemoved: backend->locks().on_removed(lock); break;
    }
  }

  Counts counts() const { return total_counts(test.board); }

  std::vector<Title> titles() const {
    std::vector<Title> all;
    test.board.titles(0).for_each(1, [&](const Title& title) { all.push_back(title); });
    return all;
  }

  // By relation.
  std::map<uint32_t, uint64_t> overflows() const {
    std::vector<RelationTable::Entry> entries;
    test.board.relations(test.board.epoch()).read(entries);
    std::map<uint32_t, uint64_t> all;
    for (const auto& entry : entries)
      if (entry.key.fact == kOverflowed) all[entry.key.relid] = entry.values[kRelationOverflows];
    return all;
  }

  // Overflows by the cause and the root of its tree.
  std::map<std::pair<int, uint32_t>, uint64_t> causes() const {
    std::vector<DiagnosisTable::Entry> entries;
    test.board.diagnoses(test.board.epoch()).read(entries);
    std::map<std::pair<int, uint32_t>, uint64_t> all;
    for (const auto& entry : entries)
      all[{entry.key.diagnosis.cause, entry.key.diagnosis.root}] += entry.values[kDiagnosedOverflows];
    return all;
  }

  TestBoard test;
  std::unique_ptr<Backend<Simulated>> backend = std::make_unique<Backend<Simulated>>();
  std::vector<Report> reports;
  int exhaustions = 0;

 private:
  static void report(MessageEnd ending) {
    auto& backend = *current->backend;
    current->reports.push_back(
        {ending, backend.statement().query_id(), backend.locks().take_overflows_for_query().overflows});
    if (ending == MessageEnd::kParseOrBind) return backend.locks().mark_as_partly_reported();
    const Board& board = current->test.board;
    backend.locks().finish_diagnosis().flush(board.diagnoses(board.epoch()), {kDatabase, 10, 1, 0}, 10,
                                             UINT64_MAX, server.clock);
  }

  static inline Watcher* current;
};

}  // namespace fastpaths
