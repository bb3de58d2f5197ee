// Turns the roots of a scan's waiters into BlameGroups: one for each root blocker and each object for which
// the root is waited for directly.
#include "blame/server/scan_blame.h"

#include "blame/root_shares.h"
#include "blocking/wait_description.h"
#include "extension/core/globals.h"
#include "pg/waits.h"

namespace fastpaths {
namespace {

// All waits that one root causes through one object.
struct Charge {
  uint32_t root;
  RootRole role;
  size_t first_waiter;  // of the waiters that the root blocks directly, the one that has waited longest
  uint64_t blame = 0;
  uint64_t waiters = 0;
  uint64_t longest_wait_ms = 0;
  size_t first_waiters_root_count = 0;
  size_t last_blocking_ddl = 0;  // the latest waiter for which is_blocking_ddl() is true, or zero
};

// Waits for different rows of one table, or for different transactions, count as waits for the same object.
auto object_key_of(const WaitTarget& target) {
  const bool is_named_by_tag = target.lock_type == kAdvisoryLock || target.lock_type == kObjectLock;
  const auto tag = is_named_by_tag ? target.lock_tag_fields : decltype(target.lock_tag_fields){};
  return std::tuple(target.kind, target.lock_type, target.mode_number, target.datid, target.relation.relid,
                    target.relation.relfilenode, tag);
}

class BlameBuilder {
 public:
  BlameBuilder(const BlockerScan& scan, ScannedProcesses& processes) : scan_(scan), processes_(processes) {}

  void add_to(SampleSet& blame) {
    GroupEncoder encode_group;
    for (const Charge& charge : sum_charges()) {
      BlameGroup group{};
      SeriesValues values{};
      values[kBlamedMs] = charge.blame;
      values[kBlameSeenAt] = scan_.scanned_at();
      values[kLongestWaitMs] = charge.longest_wait_ms;
      values[kMostWaiters] = charge.waiters;
      describe_object(waiter_at(charge.first_waiter), group, values);
      describe_root(charge, group, values);
      if (charge.first_waiters_root_count > 1) group.flags |= kIsOneOfSeveralRoots;
      if (charge.last_blocking_ddl > charge.first_waiter) group.flags |= kHasDdlFurtherBack;
      group.is_complete = 1;
      blame.add(encode_group(group), values);
    }
  }

 private:
  const BlockerScan::Waiter& waiter_at(size_t index) const { return scan_.waiters().begin()[index]; }

  bool is_blocking_ddl(const BlockerScan::Waiter& waiter) const {
    const WaitTarget& target = waiter.report.target;
    return target.kind == kLockWait && target.lock_type == kRelationLock && target.mode_number >= kShare &&
           scan_.blocked_count_of(waiter.proc_number) != 0;
  }

  void add_share(const RootShare& share, Charge& charge) const {
    const BlockerScan::Waiter& waiter = waiter_at(share.waiter);
    charge.first_waiter = std::min(charge.first_waiter, share.first_waiter);
    if (share.waiter == charge.first_waiter) charge.first_waiters_root_count = share.root_count;
    if (is_blocking_ddl(waiter)) charge.last_blocking_ddl = std::max(charge.last_blocking_ddl, share.waiter);
    charge.blame += std::max<uint64_t>(kBlamePerWaiter / share.root_count, 1);
    ++charge.waiters;
    charge.longest_wait_ms = std::max(charge.longest_wait_ms, age_in_ms(waiter.report.target_since, scan_));
  }

  TempVector<Charge> sum_charges() const {
    using ChargeKey = std::pair<uint32_t, decltype(object_key_of({}))>;
    TempVector<Charge> charges;
    TempMap<ChargeKey, size_t> charge_indexes;
    // Consecutive shares usually have the same key, which saves the search.
    auto entry = charge_indexes.end();
    RootShares(scan_.graph()).for_each([&](const RootShare& share) {
      if (!waiter_at(share.waiter).waits_itself) return;
      const ChargeKey key(share.root, object_key_of(waiter_at(share.first_waiter).report.target));
      if (entry == charge_indexes.end() || entry->first != key)
        entry = charge_indexes.try_emplace(key, charges.size()).first;
      if (entry->second == charges.size()) charges.push_back({share.root, share.role, share.first_waiter});
      add_share(share, charges[entry->second]);
    });
    return charges;
  }

  // A parallel worker has no statement of its own, so its leader stands for it.
  const ScannedProcess& read_waiting_process(const BlockerScan::Waiter& waiter) {
    const uint32_t leader = lock_group_leader_of(waiter.proc_number);
    return processes_.read(scan_.wait_of(leader).kind != kNoWait ? leader : waiter.proc_number);
  }

  void describe_object(const BlockerScan::Waiter& waiter, BlameGroup& group, SeriesValues& values) {
    const WaitTarget& target = waiter.report.target;
    group.wait_kind = target.kind;
    if (waiter.has_report) {
      const RelationName relation =
          find_awaited_relation_name(board.global_state().relation_names, waiter.report);
      group.lock_type = target.lock_type;
      group.lock_mode = target.mode_number;
      group.object_datid = target.datid;
      group.encoding = relation.encoding;
      group.charset = temporary_copy(relation.charset.view());
      group.object = name_object(target, relation);
      group.waits_for = describe_without_changing_numbers(waiter.report, relation);
    }
    if (target.row_offset != 0) values[kExampleRow] = (target.block << 16) | target.row_offset;
    if (is_notify_lock(target)) group.flags |= kIsNotifyLock;

    const ScannedProcess& process = read_waiting_process(waiter);
    group.waiter_userid = process.identity.userid;
    group.waiter_datid = process.identity.datid;
    group.waiter_application_name = process.identity.application_name.view();
    group.waiter_statement = process.statement;
    if (process.identity.backend_type.view() == kStartupProcess) group.flags |= kWaiterIsReplay;
    if (target.lock_type == kRelationLock && target.mode_number >= kShareUpdateExclusive)
      group.waiter_pid = process.pid;
  }

  static std::string_view name_object(const WaitTarget& target, const RelationName& relation) {
    if (target.lock_type == kAdvisoryLock) return temporary_copy(describe_advisory_key(target).view());
    if (!relation.name.empty()) return temporary_copy(relation.name.view());
    return target.relation.relid != 0 ? format("relation %u", target.relation.relid) : "";
  }

  // The id of the awaited transaction would make a new group for each transaction of the root.
  static std::string_view describe_without_changing_numbers(const BlockerReport& report,
                                                            const RelationName& relation) {
    const WaitTarget& target = report.target;
    if (target.lock_type == kTransactionLock && !target.relation)
      return "a row that the blocker has written or locked";
    if (target.lock_type == kVirtualTransactionLock) return "the end of the blocker's transaction";
    if (target.lock_type == kSpeculativeTokenLock) return "an insertion by the blocker";
    return temporary_copy(describe_blocked_wait(report, relation, relation.name.view()).view());
  }

  bool is_still_in_same_wait(const BlockerScan::Waiter& waiter) const {
    const Wait& wait = scan_.wait_of(waiter.proc_number);
    if (wait.kind != kLockWait || !waiter.waits_itself) return true;
    volatile PGPROC& proc = ProcGlobal->allProcs[waiter.proc_number];
    const auto wait_start = static_cast<Timestamp>(pg_atomic_read_u64(&proc.waitStart));
    return wait_start != 0 && wait_start == wait.since;
  }

  // The partitions of the lock table are copied at different moments, which can make a moving queue look like
  // a cycle. In a real cycle, every member is still in the same wait afterwards.
  bool is_in_real_cycle(const Charge& charge) const {
    const WaitGraph& graph = scan_.graph();
    size_t roots_own_wait = 0;
    while (graph.process_of(roots_own_wait) != charge.root) ++roots_own_wait;
    for (size_t waiter = 0; waiter < graph.waiter_count(); ++waiter) {
      const bool is_member = graph.is_blocked_by(waiter, charge.root) &&
                             graph.is_blocked_by(roots_own_wait, graph.process_of(waiter));
      if (is_member && !is_still_in_same_wait(waiter_at(waiter))) return false;
    }
    return true;
  }

  // Replay waits for the snapshots of one database that existed when its wait began.
  bool has_candidate_in_other_database(const BlockerReport& report, uint32_t datid) const {
    for (uint32_t proc_number = 0; proc_number < proc_count(); ++proc_number) {
      const volatile PGPROC& proc = proc_at(proc_number);
      if (proc.databaseId == datid || proc.databaseId == InvalidOid) continue;
      const bool is_newer = board.backend_entry(proc_number).transaction_start.get() > report.target_since;
      if (TransactionIdIsValid(proc.xmin) && !is_newer) return true;
    }
    return false;
  }

  // Another prepared transaction can have taken over the PGPROC since the scan.
  void describe_prepared_transaction(uint32_t proc_number, BlameGroup& group) const {
    const volatile PGPROC& prepared = proc_at(proc_number);
    BlameGroup described = group;
    described.root_kind = kPreparedRoot;
    described.state = kPreparedState;
    described.userid = prepared.roleId;
    described.datid = prepared.databaseId;
    described.prepared_xid = prepared.xid;
    if (local_transaction_id(prepared) == scan_.lock_blocker(proc_number)->local_transaction_id)
      group = described;
  }

  // Replay waits at least for the oldest snapshot, unless that is in another database. If only one process
  // can have a pin, it has the pin.
  std::optional<uint32_t> find_likely_blocker(const BlockerReport& report) const {
    const bool has_likely_blocker =
        report.target.kind == kRecoveryWait ? report.candidate_count != 0 : report.candidate_count == 1;
    if (!has_likely_blocker || report.holder_count != 0) return std::nullopt;
    return scan_.find_proc_number(report.pids[0]);
  }

  void describe_root(const Charge& charge, BlameGroup& group, SeriesValues& values) {
    const BlockerScan::Waiter& first_waiter = waiter_at(charge.first_waiter);
    if (charge.role == RootRole::kUnexplainedWaiter) {
      const std::optional<uint32_t> likely_blocker = find_likely_blocker(first_waiter.report);
      if (!likely_blocker) return;
      group.root_kind = kLikelyRoot;
      describe_process(*likely_blocker, first_waiter, group, values);
      if (group.wait_kind == kRecoveryWait &&
          has_candidate_in_other_database(first_waiter.report, group.datid))
        group.flags |= kIsOneOfSeveralRoots;
    } else if (charge.role == RootRole::kInCycle) {
      if (!is_in_real_cycle(charge)) return;
      group.root_kind = kDeadlockRoot;
      describe_process(charge.root, first_waiter, group, values);
      group.state = kDeadlockState;
    } else if (charge.root >= proc_count()) {
      describe_prepared_transaction(charge.root, group);
    } else {
      group.root_kind = kProcessRoot;
      describe_process(charge.root, first_waiter, group, values);
    }
  }

  void describe_process(uint32_t proc_number, const BlockerScan::Waiter& first_waiter, BlameGroup& group,
                        SeriesValues& values) {
    const ScannedProcess& root = processes_.read(proc_number);
    group.pid = root.pid;
    group.userid = root.identity.userid;
    group.datid = root.identity.datid;
    group.datname = root.identity.datname.view();
    group.usename = root.identity.usename.view();
    group.application_name = root.identity.application_name.view();
    group.backend_type = root.identity.backend_type.view();
    group.state = root.state;
    group.statement = root.statement;
    values[kRootTransactionStart] = std::max<Timestamp>(root.transaction_start, 0);
    values[kRootActivityStart] = std::max<Timestamp>(root.title.since, 0);
    values[kRootTransactionMs] = age_in_ms(root.transaction_start, scan_);
    values[kRootActivityMs] = age_in_ms(root.title.since, scan_);

    if (root.prevents_wraparound) group.flags |= kRootPreventsWraparound;
    if (is_standby_wait(root.wait.event_type.view(), root.wait.event.view()))
      group.flags |= kRootWaitsForStandby;
    if (root.state == kActive && is_waiting_for_client(root.wait)) group.flags |= kRootWaitsForClient;
    if (has_run(root, group.waiter_statement.query_id())) group.flags |= kRootRanWaitersStatement;

    // Short transactions come and go too quickly for a group of their own with each list of statements.
    if (values[kRootTransactionMs] * 1000 < kLongWaitTime) return;
    const bool includes_reads = first_waiter.report.target.mode_number == kAccessExclusive;
    group.locking_statements = processes_.add_locking_texts(
        root, earlier_locking_statements(root.locking_statements, root.statement.query_id(), includes_reads));
  }

  static bool has_run(const ScannedProcess& process, uint64_t query_id) {
    const auto has_id = [&](const LockingStatement& statement) { return statement.query_id == query_id; };
    const LockingStatementList& earlier = process.locking_statements;
    return query_id != 0 &&
           (process.statement.query_id() == query_id || std::any_of(earlier.begin(), earlier.end(), has_id));
  }

  const BlockerScan& scan_;
  ScannedProcesses& processes_;
};

}  // namespace

void add_blame_of_scan(const BlockerScan& scan, ScannedProcesses& processes, SampleSet& blame) {
  BlameBuilder(scan, processes).add_to(blame);
}

}  // namespace fastpaths
