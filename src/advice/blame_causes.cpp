// Classifies the samples of the blame, and adds them up by cause.
//
// One sample cannot be classified alone. A session that has been idle for 200 ms may be about to run its next
// statement, or may stay idle for an hour. So a first pass finds out how long each idle time and each
// transaction lasted in the end.
#include "advice/blame_causes.h"

namespace fastpaths {
namespace {

using BlameSample = Series<BlameGroup>::Sample;

bool is_row_wait(const BlameGroup& group) {
  return group.wait_kind == kLockWait &&
         (group.lock_type == kTupleLock || group.lock_type == kTransactionLock);
}

bool is_wait_for(const BlameGroup& group, LockType lock_type) {
  return group.wait_kind == kLockWait && group.lock_type == lock_type && !group.waits_for.empty();
}

TextKey waiter_key_of(const BlameGroup& group) {
  return {group.waiter_userid, group.waiter_datid, group.waiter_statement.query_id_or_hash};
}

// What the whole window says about the roots.
class RootHistories {
 public:
  explicit RootHistories(const Series<BlameGroup>& blame) {
    for (const BlameSample& sample : blame.samples) {
      check_for_cancel();
      add(blame.group_of(sample), sample);
    }
  }

  // These two return the greatest age at which the sample's idle time, statement or transaction was seen.
  uint64_t activity_ms(const BlameGroup& group, const BlameSample& sample) const {
    return final_age(activity_ms_, {group.pid, sample.values[kRootActivityStart]},
                     sample.values[kRootActivityMs]);
  }
  uint64_t transaction_ms(const BlameGroup& group, const BlameSample& sample) const {
    return final_age(transaction_ms_, {group.pid, sample.values[kRootTransactionStart]},
                     sample.values[kRootTransactionMs]);
  }

  bool held_key_while_idle(const BlameGroup& group) const {
    return idle_key_holders_.count({group.pid, group.object}) != 0;
  }

  // Whether several sessions took turns at the row, by running the same statement as their waiters.
  bool do_sessions_take_turns(const BlameGroup& group) const {
    constexpr size_t kMinTurns = 3;
    const auto found = turns_.find(waiter_key_of(group));
    return group.has(kRootRanWaitersStatement) && found != turns_.end() && found->second.size() >= kMinTurns;
  }

  // A process that waits for a transaction does not always say for which row. Other waits of the same
  // statement may have named the table.
  std::string_view table_of(const BlameGroup& group) const {
    const auto found = tables_.find(waiter_key_of(group));
    return found != tables_.end() && !is_named(group.object) ? found->second : group.object;
  }

 private:
  using PidAndStart = std::pair<int32_t, uint64_t>;
  using Ages = TempMap<PidAndStart, uint64_t>;

  // A relation whose name had not been looked up yet is called by its OID.
  static bool is_named(std::string_view object) {
    return !object.empty() && !starts_with(object, "relation ");
  }

  static uint64_t final_age(const Ages& ages, PidAndStart key, uint64_t sampled_age) {
    const auto found = ages.find(key);
    return found != ages.end() ? found->second : sampled_age;
  }

  // Most transactions are short, and storing only the long ones keeps the maps small.
  static void note_age(Ages& ages, PidAndStart key, uint64_t age) {
    if (key.first != 0 && key.second != 0 && age >= kLongMs) ages[key] = std::max(ages[key], age);
  }

  void add(const BlameGroup& group, const BlameSample& sample) {
    const PidAndStart transaction{group.pid, sample.values[kRootTransactionStart]};
    note_age(activity_ms_, {group.pid, sample.values[kRootActivityStart]}, sample.values[kRootActivityMs]);
    note_age(transaction_ms_, transaction, sample.values[kRootTransactionMs]);
    if (is_wait_for(group, kAdvisoryLock) && group.state == kIdle && sample.values[kLongestWaitMs] >= kLongMs)
      idle_key_holders_.insert({group.pid, group.object});
    if (!is_row_wait(group) || group.waiter_statement.query_id_or_hash == 0) return;

    if (!group.object.empty()) {
      std::string_view& table = tables_[waiter_key_of(group)];
      if (!is_named(table)) table = group.object;
    }
    if (group.has(kRootRanWaitersStatement) && sample.values[kRootTransactionMs] >= kLongMs)
      turns_[waiter_key_of(group)].insert(transaction);
  }

  Ages activity_ms_;
  Ages transaction_ms_;
  TempSet<std::pair<int32_t, std::string_view>> idle_key_holders_;
  TempMap<TextKey, TempSet<PidAndStart>> turns_;
  TempMap<TextKey, std::string_view> tables_;
};

BlameKind classify(const BlameGroup& group, const BlameSample& sample, const RootHistories& histories) {
  if (group.has(kIsNotifyLock) && !group.has(kRootWaitsForStandby)) return BlameKind::kNotify;
  if (group.has(kWaiterIsReplay)) return BlameKind::kBlockedReplay;
  if (group.root_kind == kUnknownRoot) {
    // The holder of a row can be gone before the scan has read it. A short wait for a row still has its
    // cause.
    const bool is_short_row_wait = is_row_wait(group) && sample.values[kLongestWaitMs] < kLongMs;
    return is_short_row_wait ? BlameKind::kHotRow : BlameKind::kUnknownBlocker;
  }
  if (group.root_kind == kDeadlockRoot) return BlameKind::kDeadlock;
  if (group.has(kRootWaitsForStandby)) return BlameKind::kSynchronousStandby;
  if (group.wait_kind == kPinWait) return BlameKind::kHeldPin;
  if (group.root_kind == kPreparedRoot) return BlameKind::kPreparedTransaction;
  if (is_wait_for(group, kAdvisoryLock) && histories.held_key_while_idle(group))
    return BlameKind::kStrandedAdvisoryLock;
  if (is_row_wait(group) && histories.do_sessions_take_turns(group)) return BlameKind::kHotRow;
  if (is_idle_in_transaction(group) && histories.activity_ms(group, sample) >= kLongMs)
    return BlameKind::kIdleTransaction;
  if (blocks_ddl(group)) return BlameKind::kBlockedDdl;
  if (is_wait_for(group, kRelationLock)) return BlameKind::kStrongLock;

  // These locks are held only for a moment, however long the holder's transaction is.
  const bool is_brief_lock = is_wait_for(group, kExtendLock) || is_wait_for(group, kPageLock);
  if (!is_brief_lock && histories.transaction_ms(group, sample) >= kLongMs)
    return BlameKind::kBusyTransaction;
  return is_row_wait(group) ? BlameKind::kHotRow : BlameKind::kLockContention;
}

// Samples with equal keys go into the same row of advice.
struct CauseKey {
  BlameKind kind;
  uint32_t datid = 0;
  uint32_t userid = 0;
  std::string_view application_name{};
  std::string_view backend_type{};
  std::string_view object{};
  uint64_t number = 0;  // a statement or a lock type

  auto tie() const { return std::tie(kind, datid, userid, application_name, backend_type, object, number); }
  bool operator<(const CauseKey& other) const { return tie() < other.tie(); }
};

CauseKey cause_key_of(BlameKind kind, const BlameGroup& group, const RootHistories& histories) {
  CauseKey key{kind};
  switch (kind) {
    case BlameKind::kUnknownBlocker:
    case BlameKind::kDeadlock:
    case BlameKind::kSynchronousStandby:
    case BlameKind::kNotify:
    case BlameKind::kBlockedReplay: break;
    case BlameKind::kHotRow:
      key.datid = group.waiter_datid;
      key.object = histories.table_of(group);
      if (key.object.empty()) key.number = group.waiter_statement.query_id_or_hash;
      break;
    case BlameKind::kLockContention:
      key.datid = group.object_datid;
      key.object = group.object;
      key.number = group.lock_type;
      break;
    default:
      key.datid = group.datid;
      key.userid = group.userid;
      key.application_name = group.application_name;
      key.backend_type = group.backend_type;
      if (kind == BlameKind::kStrandedAdvisoryLock) key.object = group.object;
  }
  return key;
}

class CauseBuilder {
 public:
  void add(const BlameGroup& group, const BlameSample& sample) {
    const uint64_t ms = sample.values[kBlamedMs];
    cause_.lost.add(sample, ms);
    cause_.longest_wait_ms = std::max(cause_.longest_wait_ms, sample.values[kLongestWaitMs]);
    if (sample.values[kExampleRow] != 0) cause_.rows.add(sample.values[kExampleRow], ms);
    if (is_idle_in_transaction(group) && sample.values[kRootActivityMs] >= kLongMs)
      idle_periods_.insert({group.pid, sample.values[kRootActivityStart]});

    const auto [entry, is_new] = root_indexes_.try_emplace(sample.group_index, cause_.roots.size());
    if (is_new) cause_.roots.push_back({&group, /*ms=*/0, /*seen_during=*/sample, /*maxima=*/{}});
    BlamedRoot& root = cause_.roots[entry->second];
    root.ms += ms;
    const int64_t seconds_since_first =
        sample.start_second + sample.duration_seconds - root.seen_during.start_second;
    root.seen_during.duration_seconds = std::max(root.seen_during.duration_seconds, seconds_since_first);
    for (size_t i = BlameGroup::kSumCount; i < kBlameValueCount; ++i)
      root.maxima[i] = std::max(root.maxima[i], sample.values[i]);
  }

  void add_wait_without_blame(const SampleGroup& group, RowTime time, uint64_t ms) {
    cause_.lost.add(time, ms);
    add_if_known(cause_.waiting_statements, statement_of(group), ms);
  }

  BlameCause finish(BlameKind kind) {
    cause_.kind = kind;
    cause_.idle_periods = idle_periods_.size();
    for (const BlamedRoot& root : cause_.roots)
      add_if_known(cause_.waiting_statements, root.waiter_statement(), root.ms);
    const auto sort_key = [](const BlamedRoot& root) {
      return std::tuple(largest_first(root.ms), root.last_seen(), root.group->pid);
    };
    std::sort(cause_.roots.begin(), cause_.roots.end(),
              [&](const BlamedRoot& a, const BlamedRoot& b) { return sort_key(a) < sort_key(b); });
    if (kind == BlameKind::kHotRow && is_behind_one_transaction()) cause_.kind = BlameKind::kBusyTransaction;
    return std::move(cause_);
  }

 private:
  bool is_behind_one_transaction() const {
    const auto transaction_of = [](const BlamedRoot& root) {
      return std::pair(root.group->pid, root.maxima[kRootTransactionStart]);
    };
    const BlamedRoot& worst = cause_.roots.front();
    // A transaction that has just ended can be seen without its start.
    uint64_t ms = 0;
    for (const BlamedRoot& root : cause_.roots) {
      if (transaction_of(root) == transaction_of(worst)) ms += root.ms;
    }
    // A shorter transaction is sampled at most once, so the sample may stand for many transactions.
    constexpr uint64_t kMinTransactionMs = 200;
    const uint64_t transaction_ms = worst.maxima[kRootTransactionMs];
    const bool can_explain_waits =
        transaction_ms >= std::max(worst.maxima[kLongestWaitMs], kMinTransactionMs);
    return can_explain_waits && ms * 10 >= cause_.lost.ms * 7 && cause_.lost.periods.total_seconds() <= 2;
  }

  BlameCause cause_{};
  TempMap<uint32_t, size_t> root_indexes_;
  TempSet<std::pair<int32_t, uint64_t>> idle_periods_;
};

}  // namespace

bool is_idle_in_transaction(const BlameGroup& root) { return starts_with(root.state, kIdleInTransaction); }

bool blocks_ddl(const BlameGroup& root) {
  return is_wait_for(root, kRelationLock) && root.lock_mode >= kShareUpdateExclusive;
}

TempVector<BlameCause> find_blame_causes(const AdviceContext& context) {
  const Series<BlameGroup>& blame = context.data.blame;
  const RootHistories histories(blame);
  TempMap<CauseKey, CauseBuilder> builders;
  Periods periods_with_blame;
  TempMap<TextKey, Periods> periods_behind_hidden_root;  // by the waiter's statement
  for (const BlameSample& sample : blame.samples) {
    check_for_cancel();
    const BlameGroup& group = blame.group_of(sample);
    const bool may_see_waiter = context.reader.may_see_activity_of(group.waiter_userid);
    if (!context.reader.may_see_activity_of(group.userid)) {
      if (may_see_waiter) periods_behind_hidden_root[waiter_key_of(group)].add(sample);
      continue;
    }
    if (may_see_waiter) periods_with_blame.add(sample);
    builders[cause_key_of(classify(group, sample, histories), group, histories)].add(group, sample);
  }

  // An earlier version sampled no blame, and an ordinary role may not see the blockers of its own sessions.
  const Series<SampleGroup>& samples = context.data.samples;
  for (const Series<SampleGroup>::Sample& sample : samples.samples) {
    check_for_cancel();
    const SampleGroup& group = samples.group_of(sample);
    if (!is_blocked_wait(group.wait_event_type, group.wait_event)) continue;
    const auto hidden = periods_behind_hidden_root.find(group.key);
    const bool has_hidden_root =
        hidden != periods_behind_hidden_root.end() && hidden->second.overlaps(sample);
    if (periods_with_blame.overlaps(sample) && !has_hidden_root) continue;
    if (context.reader.may_see_activity_of(group.key.userid))
      builders[{BlameKind::kUnknownBlocker}].add_wait_without_blame(group, sample, sample.values[0]);
  }

  TempVector<BlameCause> causes;
  for (auto& [key, builder] : builders) causes.push_back(builder.finish(key.kind));
  return causes;
}

const BlameCause* find_cause(const TempVector<BlameCause>& causes, BlameKind kind) {
  const auto has_kind = [&](const BlameCause& cause) { return cause.kind == kind; };
  const auto found = std::find_if(causes.begin(), causes.end(), has_kind);
  return found != causes.end() ? &*found : nullptr;
}

}  // namespace fastpaths
