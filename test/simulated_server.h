// Simulates the parts of PostgreSQL that our code observes, so that unit tests need no server. The code under
// test is the class Backend, which holds our state in a server process.
//
// The simulated lock manager behaves as lock.c does, and keeps its own count of the outcome of each request.
// It tells the Backend only what the real lock tap (our callbacks in the LOCALLOCK hash table) would see. A
// test can then compare the Backend's counts with the lock manager's.
#pragma once

#include <functional>
#include <map>

#include "board/statistics.h"
#include "extension/core/backend.h"
#include "fixtures.h"

namespace fastpaths {

constexpr uint32_t kDatabase = 5;
constexpr uint32_t kLoginRole = 10;

// In the simulation, the relations below this OID are shared catalogs, which cannot use the fast path.
constexpr uint32_t kFirstUnsharedRelid = kFirstNormalOid;

// The fields of a LOCALLOCK.
struct SimulatedLocalLock {
  uint32_t relid = 0;
  int mode = 0;
  int times_held = 0;            // nLocks
  bool has_proclock = false;     // proclock != NULL
  bool has_shared_lock = false;  // lock != NULL
};

// The server's global variables. A test sets them, and SimulatedServer reads them.
struct ServerState {
  Timestamp clock = 1000;
  Timestamp statement_start = 0;
  Timestamp state_start = 0;           // as pg_stat_activity.state_change
  Timestamp transaction_start = 0;     // zero outside a transaction
  Timestamp last_lock_wait_start = 0;  // changes with each wait, which is all that matters
  uint64_t query_id = 0;
  uint32_t subtransaction = 1;
  uint32_t role = kLoginRole;
  const char* application_name = "psql";
  Activity process_title{};
  bool updates_process_title = true;
  bool has_query_string = false;
  bool query_string_has_password = false;
  bool is_in_function_call_message = false;
  bool logs_every_statement = false;
};

inline ServerState server;

// The template argument through which Backend reads the server's state. The version for a real server is in
// extension/core/postgres_server.h.
struct SimulatedServer {
  using LocalLock = SimulatedLocalLock;
  static constexpr bool kHasSlotGroups = true;

  static uint32_t relid(const LocalLock& lock) { return lock.relid; }
  static int mode(const LocalLock& lock) { return lock.mode; }
  static size_t lock_type(const LocalLock& /*lock*/) { return kRelationLock; }
  static bool has_shared_lock(const LocalLock& lock) { return lock.has_shared_lock; }
  static bool is_granted(const LocalLock& lock) { return lock.times_held != 0; }
  static bool has_proclock(const LocalLock& lock) { return lock.has_proclock; }
  static bool is_relation_of_own_database(const LocalLock& lock) { return lock.relid >= kFirstUnsharedRelid; }

  static Timestamp last_lock_wait_start() { return server.last_lock_wait_start; }
  static Timestamp now() { return server.clock; }
  static Timestamp statement_start() { return server.statement_start; }
  static Timestamp state_start() { return server.state_start; }
  static Timestamp transaction_start() { return server.transaction_start; }
  static bool has_query_string() { return server.has_query_string; }
  static std::string_view storable_query_string(size_t /*max_bytes*/) { return {}; }
  static bool is_in_function_call_message() { return server.is_in_function_call_message; }
  static bool is_in_transaction() { return server.transaction_start != 0; }
  static uint32_t subtransaction() { return server.subtransaction; }
  static uint64_t query_id() { return server.query_id; }
  static bool updates_process_title() { return server.updates_process_title; }
  static Activity process_title_activity() { return server.process_title; }
  static uint64_t parallel_leader_query_id() { return 0; }
  static bool is_exiting() { return false; }
  static bool query_string_may_reveal_password() { return server.query_string_has_password; }
  static uint32_t database() { return kDatabase; }
  static const char* application_name() { return server.application_name; }
  static uint32_t current_role() { return server.role; }
  static int spike_min_locks() { return 12; }  // the setting pg_fastpaths.spike_min_locks
  static bool logs_every_statement() { return server.logs_every_statement; }
};

// What happens to an entry of the LOCALLOCK hash table.
enum class LocalLockEvent { kInserted, kFound, kRemoved };

// What happens to a request if it has to go to the shared lock table.
enum class SharedTableResult {
  kGranted,
  kGrantedAfterWait,
  kRefused,        // the lock is not available, and the request was made with NOWAIT
  kWaitCancelled,  // this leaves an ungranted entry in the LOCALLOCK table
  kTableFull,
};

// The lock manager, as one backend sees it.
class SimulatedLockManager {
 public:
  explicit SimulatedLockManager(uint32_t group_count)
      : lock_bits_(group_count), relids_(group_count * kSlotsPerGroup), use_counts_(group_count) {}

  FastPathFields fast_path_fields() const {
    return {lock_bits_.data(), relids_.data(), static_cast<uint32_t>(lock_bits_.size())};
  }

  // Simulates LockAcquire(), and returns whether the lock was granted. `has_strong_locker` means that another
  // backend has a strong lock on the relation, which keeps the request off the fast path.
  bool acquire(uint32_t relid, int mode, SharedTableResult result = SharedTableResult::kGranted,
               bool has_strong_locker = false) {
    const auto [position, is_new] = local_locks_.try_emplace({relid, mode}, SimulatedLocalLock{relid, mode});
    SimulatedLocalLock& lock = position->second;
    on_event(is_new ? LocalLockEvent::kInserted : LocalLockEvent::kFound, lock);

    const bool is_granted = lock.times_held > 0 || acquire_by_fast_path(lock, has_strong_locker) ||
                            acquire_in_shared_table(lock, result);
    if (is_granted) ++lock.times_held;
    return is_granted;
  }

  // Simulates LockHeldByMe().
  void look_up(uint32_t relid, int mode) {
    const auto position = local_locks_.find({relid, mode});
    if (position != local_locks_.end()) on_event(LocalLockEvent::kFound, position->second);
  }

  // Simulates LockRelease().
  void release(uint32_t relid, int mode) {
    SimulatedLocalLock& lock = local_locks_.at({relid, mode});
    on_event(LocalLockEvent::kFound, lock);
    --lock.times_held;
    if (lock.times_held > 0) return;
    if (is_eligible_for_fast_path(lock) && use_counts_[group_index(relid)] > 0) ungrant_slot(lock);
    remove(lock);
  }

  // Simulates LockReleaseAll().
  void release_all() {
    while (!local_locks_.empty()) {
      const SimulatedLocalLock& lock = local_locks_.begin()->second;
      if (lock.times_held > 0 && !lock.has_proclock) ungrant_slot(lock);
      remove(lock);
    }
  }

  // Simulates another backend that takes a strong lock on the relation. That frees the slot, but changes
  // neither this backend's LOCALLOCK table nor its count of used slots.
  void transfer_to_shared_table(uint32_t relid) {
    const std::optional<uint32_t> slot = find_slot(relid);
    if (slot) lock_bits_[group_index(relid)] &= ~all_bits_of_slot(*slot);
  }

  // Simulates AtPrepare_Locks(), the first half of PREPARE TRANSACTION.
  void transfer_all_to_shared_table() {
    for (auto& [key, lock] : local_locks_) {
      transfer_to_shared_table(lock.relid);
      lock.has_proclock = true;
      lock.has_shared_lock = true;
    }
  }

  std::vector<SimulatedLocalLock> held_locks() const {
    std::vector<SimulatedLocalLock> held;
    for (const auto& [key, lock] : local_locks_)
      if (lock.times_held > 0) held.push_back(lock);
    return held;
  }

  // This is called where the server would call the lock tap.
  std::function<void(LocalLockEvent, const SimulatedLocalLock&)> on_event;

  // The true numbers of weak requests that got a slot (kFastPathGrants), found no free slot (kOverflows), or
  // met a strong lock (kStrongConflicts).
  Counts true_counts{};

 private:
  static constexpr uint32_t kBitsPerSlot = 3;  // one for each weak lock mode

  static uint64_t all_bits_of_slot(uint32_t slot) { return uint64_t{0b111} << (slot * kBitsPerSlot); }
  static uint64_t bit_of_mode(uint32_t slot, int mode) {
    return uint64_t{1} << (slot * kBitsPerSlot + mode - kAccessShare);
  }

  static bool is_eligible_for_fast_path(const SimulatedLocalLock& lock) {
    return lock.mode <= kRowExclusive && SimulatedServer::is_relation_of_own_database(lock);
  }

  // This is the server's FAST_PATH_REL_GROUP(), written independently of the code under test.
  uint32_t group_index(uint32_t relid) const { return uint64_t{relid} * 49157 % lock_bits_.size(); }

  bool is_slot_used(uint32_t group, uint32_t slot) const {
    return (lock_bits_[group] & all_bits_of_slot(slot)) != 0;
  }

  // Returns the position of the relation's slot within its group.
  std::optional<uint32_t> find_slot(uint32_t relid) const {
    const uint32_t group = group_index(relid);
    for (uint32_t slot = 0; slot < kSlotsPerGroup; ++slot)
      if (is_slot_used(group, slot) && relids_[group * kSlotsPerGroup + slot] == relid) return slot;
    return std::nullopt;
  }

  bool acquire_by_fast_path(SimulatedLocalLock& lock, bool has_strong_locker) {
    if (!is_eligible_for_fast_path(lock)) return false;
    if (use_counts_[group_index(lock.relid)] >= kSlotsPerGroup) {
      ++true_counts[kOverflows];
      return false;
    }
    if (has_strong_locker) {
      ++true_counts[kStrongConflicts];
      return false;
    }
    ++true_counts[kFastPathGrants];
    grant_slot(lock);
    lock.has_proclock = false;
    return true;
  }

  // If the request is refused or the table is full, this removes `lock`.
  bool acquire_in_shared_table(SimulatedLocalLock& lock, SharedTableResult result) {
    const bool has_room = result != SharedTableResult::kTableFull;
    lock.has_proclock = has_room;
    lock.has_shared_lock = has_room;
    switch (result) {
      case SharedTableResult::kGranted: return true;
      case SharedTableResult::kGrantedAfterWait: ++server.last_lock_wait_start; return true;
      case SharedTableResult::kWaitCancelled: ++server.last_lock_wait_start; return false;
      case SharedTableResult::kRefused:
      case SharedTableResult::kTableFull: remove(lock); break;
    }
    return false;
  }

  // Simulates FastPathGrantRelationLock(), which takes the last unused slot. The group must not be full.
  void grant_slot(const SimulatedLocalLock& lock) {
    const uint32_t group = group_index(lock.relid);
    std::optional<uint32_t> slot = find_slot(lock.relid);
    if (!slot) {
      slot = kSlotsPerGroup - 1;
      while (is_slot_used(group, *slot)) --*slot;
      relids_[group * kSlotsPerGroup + *slot] = lock.relid;
      ++use_counts_[group];
    }
    lock_bits_[group] |= bit_of_mode(*slot, lock.mode);
  }

  // Simulates FastPathUnGrantRelationLock(), which also recounts the used slots of the group.
  void ungrant_slot(const SimulatedLocalLock& lock) {
    const uint32_t group = group_index(lock.relid);
    const std::optional<uint32_t> own_slot = find_slot(lock.relid);
    if (own_slot) lock_bits_[group] &= ~bit_of_mode(*own_slot, lock.mode);
    use_counts_[group] = 0;
    for (uint32_t slot = 0; slot < kSlotsPerGroup; ++slot)
      if (is_slot_used(group, slot)) ++use_counts_[group];
  }

  void remove(const SimulatedLocalLock& lock) {
    on_event(LocalLockEvent::kRemoved, lock);
    local_locks_.erase({lock.relid, lock.mode});
  }

  std::map<std::pair<uint32_t, int>, SimulatedLocalLock> local_locks_;  // by relation and mode
  std::vector<uint64_t> lock_bits_;                                     // PGPROC.fpLockBits
  std::vector<uint32_t> relids_;                                        // PGPROC.fpRelId
  std::vector<uint32_t> use_counts_;                                    // FastPathLocalUseCounts
};

// A Backend that is attached to a board (our shared memory segment) of its own, and observes a
// SimulatedLockManager. Only the instance that was constructed last may be used, because the Backend's
// callbacks are plain functions.
class TestBackend {
 public:
  TestBackend(SimulatedLockManager& lock_manager, bool is_client) : test_board_(size_index_of(lock_manager)) {
    current_ = this;
    BackendIdentity identity{};
    identity.pid = 7;
    BackendCallbacks callbacks{};
    callbacks.report_statement = [](MessageEnd message_end) { current_->report_statement(message_end); };
    callbacks.on_lock_table_full = [] { ++current_->lock_table_full_count; };
    callbacks.remember_locking_statement = [](bool /*is_read*/) { return false; };
    callbacks.on_exit_noticed = [] {};
    backend_->attach(board(), kProcNumber, identity, is_client, callbacks);
    backend_->locks().start_counting(lock_manager.fast_path_fields());
    lock_manager.on_event = [this](LocalLockEvent event, const SimulatedLocalLock& lock) {
      pass_to_backend(event, lock);
    };
  }

  Backend<SimulatedServer>& backend() { return *backend_; }

  // ---- What the backend has written to the board ----

  const Board& board() const { return test_board_.board; }
  Counts counts() const { return total_counts_since_reset(board()); }

  // The process titles, oldest first.
  std::vector<Title> titles() const {
    constexpr uint64_t kFirstSequenceNumber = 1;
    std::vector<Title> result;
    board().titles(kProcNumber).for_each(kFirstSequenceNumber, [&](const Title& title) {
      result.push_back(title);
    });
    return result;
  }

  uint64_t overflows_in_relation_table() const {
    std::vector<RelationTable::Entry> entries;
    board().relations(board().epoch()).read_merged(entries);
    uint64_t sum = 0;
    for (const RelationTable::Entry& entry : entries)
      if (entry.key.kind == kOverflowedRelation) sum += entry.values[kRelationOverflows];
    return sum;
  }

  // The overflows for which the table of relations had no room.
  uint64_t unattributed_overflows() const {
    return board().global_state().unattributed_overflows.get(board().epoch());
  }

  // The sums of the overflows by statement and cause.
  std::vector<DiagnosisTable::Entry> diagnoses() const {
    std::vector<DiagnosisTable::Entry> entries;
    board().diagnoses(board().epoch()).read_merged(entries);
    return entries;
  }

  // ---- What the backend has passed to its callbacks ----

  uint64_t overflows_for_query_table = 0;  // a real server would add these to the board's table of queries
  int lock_table_full_count = 0;

 private:
  static constexpr uint32_t kProcNumber = 0;

  // An array with size index n has 2^n groups.
  static uint32_t size_index_of(const SimulatedLockManager& lock_manager) {
    return __builtin_ctz(lock_manager.fast_path_fields().group_count);
  }

  // Does what the lock tap in locks/server/lock_tap.cpp does.
  void pass_to_backend(LocalLockEvent event, const SimulatedLocalLock& lock) {
    switch (event) {
      case LocalLockEvent::kInserted: backend_->on_lock_inserted(lock); break;
      case LocalLockEvent::kFound: backend_->on_lock_found(lock); break;
      case LocalLockEvent::kRemoved: backend_->locks().on_removed(lock); break;
    }
  }

  // A simple version of locks/server/statement_report.cpp, in which all statements have the same key.
  void report_statement(MessageEnd message_end) {
    LockTracker<SimulatedServer>& tracker = backend_->locks();
    const QueryOverflows overflows = tracker.take_query_overflows();
    for (const uint64_t count : overflows.by_phase) overflows_for_query_table += count;
    // After a Parse or Bind the statement continues, so its causes are stored only at its end.
    if (message_end == MessageEnd::kParseOrBind) {
      tracker.mark_as_partly_reported();
      return;
    }
    QueryKey key{};
    key.datid = kDatabase;
    key.userid = kLoginRole;
    key.query_id = 1;
    const uint64_t worker_overflows = backend_->own().entry().workers_overflows.get_and_clear();
    if (worker_overflows != 0)
      tracker.finish_diagnosis().add_worker_overflows({worker_overflows, /*example_relid=*/kFirstNormalOid});
    // Give a cause to the remaining overflows, and add the sums by cause to the board.
    tracker.finish_diagnosis().flush(board().diagnoses(board().epoch()), key, kLoginRole,
                                     /*overflows_since_reset=*/UINT64_MAX, server.clock);
  }

  static inline TestBackend* current_;

  TestBoard test_board_;
  std::unique_ptr<Backend<SimulatedServer>> backend_ = std::make_unique<Backend<SimulatedServer>>();
};

}  // namespace fastpaths
