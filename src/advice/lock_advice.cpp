// Produces the advice about locks from two series of the activity history. The diagnoses say why statements
// overflowed the fast-path slots, or failed. The samples say how long statements waited on
// LWLock:LockManager.
#include "advice/lock_advice.h"

#include "advice/capacity_advice.h"
#include "advice/full_lock_table.h"
#include "history/counter_increases.h"

namespace fastpaths {
namespace {

// ---- Waits on LWLock:LockManager ----

struct LockManagerWaits {
  TempVector<StatementWait> by_statement;  // sorted by key
  LostTime lost;
  uint64_t longest_queue = 0;  // the most processes in a long lock queue during any of these waits
};

LockManagerWaits sum_lock_manager_waits(const Series<SampleGroup>& samples) {
  TempMap<int64_t, uint64_t> queued_ms_by_row;
  for (const Series<SampleGroup>::Sample& sample : samples.samples) {
    const SampleGroup& group = samples.group_of(sample);
    if (is_lock_manager_wait(group.wait_event_type, group.wait_event))
      queued_ms_by_row[sample.start_second] = 0;
  }
  for (const Series<SampleGroup>::Sample& sample : samples.samples) {
    check_for_cancel();
    if (samples.group_of(sample).wait_event_type != "Lock") continue;
    const auto row = queued_ms_by_row.find(sample.start_second);
    if (row != queued_ms_by_row.end()) row->second += sample.values[0];
  }

  LockManagerWaits waits;
  TempMap<decltype(StatementWait{}.key()), StatementWait> by_key;
  for (const Series<SampleGroup>::Sample& sample : samples.samples) {
    check_for_cancel();
    const SampleGroup& group = samples.group_of(sample);
    if (!is_lock_manager_wait(group.wait_event_type, group.wait_event)) continue;
    const StatementWait no_wait{group.key.datid, group.key.userid, group.query_id(), /*ms=*/0,
                                /*ms_during_long_queue=*/0};
    StatementWait& wait = by_key.try_emplace(no_wait.key(), no_wait).first->second;
    wait.ms += sample.values[0];
    waits.lost.add(sample, sample.values[0]);
    const uint64_t queue_length = queued_ms_by_row[sample.start_second] / (sample.duration_seconds * 1000);
    if (queue_length < kLongLockQueue) continue;
    wait.ms_during_long_queue += sample.values[0];
    waits.longest_queue = std::max(waits.longest_queue, queue_length);
  }
  for (const auto& [key, wait] : by_key) waits.by_statement.push_back(wait);
  return waits;
}

// Returns the least wait that makes a row serious. That is a tenth of all waits on LWLock:LockManager, if
// those took at least a second, and a tenth of the active time of their seconds.
uint64_t least_serious_wait_ms(const LostTime& lost, const AdviceContext& context) {
  constexpr double kMinShare = 0.1;
  if (lost.ms < kLongMs || share_of_active_time(lost.ms, context.load.during(lost.periods)) < kMinShare)
    return UINT64_MAX;
  return lost.ms / 10;
}

// ---- The workload and the findings ----

struct CounterTotals {
  Counts counts{};
  uint64_t unattributed_overflows = 0;
};

CounterTotals sum_counters(const Series<CounterGroup>& counters) {
  CounterTotals totals;
  for (const Series<CounterGroup>::Sample& sample : counters.samples) {
    const CounterGroup& group = counters.group_of(sample);
    const uint64_t sum = sample.values[kCounterSum];
    if (group.counter == kOverflowRequests) totals.counts[kOverflows] += sum;
    if (group.counter == kStrongConflictRequests) totals.counts[kStrongConflicts] += sum;
    if (group.counter == kUnattributedOverflows) totals.unattributed_overflows += sum;
    if (group.counter == kIneligibleRequests && group.index < kLockTypeCount)
      totals.counts[kIneligibleRequestsByType + group.index] += sum;
    if (group.counter == kTransactionsNeedingSize && group.index <= kFastPathSizeCount)
      totals.counts[kTransactionsBySlotsNeeded + group.index] += sum;
  }
  return totals;
}

// Returns the settings of the running server, or else those of the latest diagnosis.
std::optional<LockSettings> find_lock_settings(const AdviceContext& context) {
  const Series<DiagnosisGroup>& diagnoses = context.data.diagnoses;
  for (auto sample = diagnoses.samples.rbegin(); sample != diagnoses.samples.rend(); ++sample) {
    const LockSettings& settings = diagnoses.group_of(*sample).settings;
    if (settings.max_lock_holders != 0 && settings.size_index < kFastPathSizeCount) return settings;
  }
  if (context.running) return context.running->lock_settings;
  return std::nullopt;
}

// Returns the text that follows the word "since".
const char* describe_counted_period(const AdviceContext& context) {
  Timestamp first = kMaxTimestamp;
  Timestamp last = 0;
  for (const Series<CounterGroup>::Sample& sample : context.data.counters.samples) {
    first = std::min(first, sample.start());
    last = std::max(last, sample.end());
  }
  if (last == 0)
    return context.reader.time_text(std::clamp<Timestamp>(context.data.window.since, 0, kMaxTimestamp));
  if (context.running) return context.reader.time_text(first);
  return format("%s and before %s", context.reader.time_text(first), context.reader.time_text(last));
}

// The diagnoses of the window, with one entry for each key.
struct DiagnosisTotals {
  struct Entry {
    DiagnosisKey key;
    DiagnosisTable::Values values;
  };
  TempMap<uint64_t, Entry> entries;  // by the hash of the key

  // The history had no room for some diagnoses of these roles. Zero stands for all roles.
  TempSet<uint32_t> incomplete_roles;

  uint64_t locks_when_full = 0;
  std::string_view lock_holders;
  Periods failures;
  TempMap<Statement, Periods> periods_by_statement;
};

DiagnosisTotals sum_diagnoses(const Series<DiagnosisGroup>& diagnoses) {
  DiagnosisTotals totals;
  TempVector<DiagnosisTotals::Entry*> entry_of_group(diagnoses.groups.size());
  for (const Series<DiagnosisGroup>::Sample& sample : diagnoses.samples) {
    check_for_cancel();
    const DiagnosisGroup& group = diagnoses.group_of(sample);
    if (group.is_complete == 0) {
      totals.incomplete_roles.insert(group.session_user);
      continue;
    }
    DiagnosisTotals::Entry*& entry = entry_of_group[sample.group_index];
    if (entry == nullptr) {
      const DiagnosisKey key = diagnosis_of_group(group);
      entry = &totals.entries[AtomicWords<DiagnosisKey>::hash(key)];
      entry->key = key;
    }
    for (size_t i = 0; i < DiagnosisGroup::kValueCount; ++i) {
      uint64_t& value = entry->values[i];
      value = i < kDiagnosisSumCount ? value + sample.values[i] : std::max(value, sample.values[i]);
    }
    totals.periods_by_statement[{group.session_user, group.datid, group.statement}].add(sample);
    if (!is_lock_table_failure(group.cause)) continue;
    totals.locks_when_full = std::max(totals.locks_when_full, group.locks_when_full);
    if (!group.lock_holders.empty()) totals.lock_holders = group.lock_holders;
    totals.failures.add({static_cast<int64_t>(sample.values[kLastDiagnosed] / kMicrosPerSecond), 1});
  }
  return totals;
}

class LockAdviser {
 public:
  LockAdviser(const AdviceContext& context, AdviceRows& rows)
      : context_(context),
        rows_(rows),
        waits_(sum_lock_manager_waits(context.data.samples)),
        counters_(sum_counters(context.data.counters)),
        diagnoses_(sum_diagnoses(context.data.diagnoses)),
        are_requests_counted_(were_lock_requests_counted(context)),
        settings_(find_lock_settings(context)) {
    workload_.settings = settings_.value_or(LockSettings{});
    workload_.since = describe_counted_period(context);
    workload_.is_exact = !context.data.lacks_latest_counts;
    workload_.totals = counters_.counts;
    const bool is_sampled =
        context.running ? context.running->is_collector_running : !context.data.timeline.empty();
    if (is_sampled || waits_.lost.ms != 0) workload_.waited_ms = waits_.lost.ms;
    workload_.least_serious_wait_ms = least_serious_wait_ms(waits_.lost, context);
    workload_.locks_when_full = diagnoses_.locks_when_full;
    if (context.reader.may_see_all()) workload_.lock_holders = diagnoses_.lock_holders;
  }

  void add_rows() {
    if (settings_) read_findings();
    findings_.resize(merge_findings(findings_.data(), findings_.size(), waits_.by_statement.data(),
                                    waits_.by_statement.size()));
    if (are_requests_counted_) explain_remaining_waits();

    const auto is_failure = [](const Finding& finding) { return finding.is_failure(); };
    const bool has_failures = std::any_of(findings_.begin(), findings_.end(), is_failure);
    if (has_failures) add_full_lock_table_row();
    for (const Finding& finding : findings_) {
      check_for_cancel();
      add_row_for_finding(finding);
    }
    if (!are_requests_counted_) return;

    // A failed transaction was cut short, so it does not show how many slots it needs.
    if (!has_failures && workload_.is_exact && settings_) {
      const std::optional<Advice> more_slots = advise_more_slots(workload_);
      if (more_slots) rows_.push_back(*more_slots);
    }
    if (counters_.unattributed_overflows != 0)
      rows_.push_back(advise_on_unattributed(counters_.unattributed_overflows));
  }

 private:
  void read_findings() {
    // Overflows are counted by the lock tap, our callbacks in the LOCALLOCK table, so their counts cannot be
    // trusted if the tap has failed its self-test. Failures are also seen without the tap.
    const bool trusts_overflows = !context_.running || context_.running->lock_tap_works;
    for (const auto& [hash, entry] : diagnoses_.entries) {
      check_for_cancel();
      const std::optional<Finding> finding = context_.reader.make_finding(entry.key, entry.values);
      if (finding && (trusts_overflows || finding->is_failure())) findings_.push_back(*finding);
    }
  }

  static Statement statement_of_finding(const Finding& finding) {
    const QueryKey& query = finding.query;
    const bool has_query_id = query.query_id != 0;
    return {
        finding.session_user, query.datid, {has_query_id ? query.query_id : query.text_hash, has_query_id}};
  }

  Workload workload_for(const Finding& finding) const {
    Workload workload = workload_;
    const TempSet<uint32_t>& roles = diagnoses_.incomplete_roles;
    if (roles.count(0) != 0 || roles.count(finding.session_user) != 0) workload.is_exact = false;
    return workload;
  }

  void add_row(Advice advice, const Finding& finding) {
    // The overflows of another database are all in one row, which names no statement.
    const bool names_statement = finding.evidence->other_database == nullptr || finding.is_failure();
    if (names_statement && context_.reader.may_read_statements_of(finding.session_user)) {
      context_.set_statement(statement_of_finding(finding), advice);
    } else if (names_statement) {
      advice.query = "<insufficient privilege>";
      advice.waited_ms.reset();
    }
    rows_.push_back(advice);
  }

  void add_row_for_finding(const Finding& finding) {
    const bool hides_waits = finding.evidence->other_database == nullptr &&
                             !context_.reader.may_read_statements_of(finding.session_user);
    std::optional<Advice> advice =
        advise_on_finding(finding, workload_for(finding), context_.reader.index_usage(finding), hides_waits);
    if (!advice) return;
    advice->culprit = "this statement";
    advice->periods = advice->severity == Severity::kHarmless
                          ? diagnoses_.periods_by_statement[statement_of_finding(finding)]
                          : waits_.lost.periods;
    add_row(*advice, finding);
  }

  // Takes the failures and their cause out of the findings, and writes one row for them.
  void add_full_lock_table_row() {
    const FullLockTable full = take_full_lock_table(findings_, workload_);
    const char* when = context_.when(diagnoses_.failures);
    Advice advice = advise_on_full_lock_table(full, when, workload_for(full.failure));
    advice.periods = diagnoses_.failures;
    add_row(advice, full.failure);
  }

  void set_query_to_longest_waiter(Advice& advice, bool is_during_queue) const {
    Tally<Statement> statements;
    for (const StatementWait& wait : waits_.by_statement) {
      const uint64_t ms = is_during_queue ? wait.ms_during_long_queue : wait.ms - wait.ms_during_long_queue;
      statements.add({wait.session_user, wait.datid, {wait.query_id, /*has_query_id=*/1}}, ms);
    }
    context_.set_top_statement(statements, advice);
  }

  // Explains the waits that merge_findings() has not moved to a finding. Waits during a long queue for
  // heavyweight locks are attributed to deadlock checks. Some of the other waits are added to the findings,
  // and the remainder gets a row of the kind "shared_locks". A stray sample gets no row.
  void explain_remaining_waits() {
    constexpr uint64_t kMinWaitOfOwnRowMs = 500;
    uint64_t deadlock_check_ms = 0;
    uint64_t unexplained_ms = 0;
    for (const StatementWait& wait : waits_.by_statement) {
      deadlock_check_ms += wait.ms_during_long_queue;
      unexplained_ms += wait.ms - wait.ms_during_long_queue;
    }

    if (deadlock_check_ms >= kMinWaitOfOwnRowMs) {
      Advice advice = advise_on_deadlock_checks(deadlock_check_ms, waits_.longest_queue, workload_);
      set_query_to_longest_waiter(advice, /*is_during_queue=*/true);
      advice.periods = waits_.lost.periods;
      rows_.push_back(advice);
    }

    unexplained_ms = attribute_waits_of_later_statements(findings_.data(), findings_.size(), unexplained_ms,
                                                         non_overflow_shared_requests(workload_.totals));
    if (unexplained_ms >= kMinWaitOfOwnRowMs) {
      Advice advice = advise_on_shared_locks(unexplained_ms, workload_);
      set_query_to_longest_waiter(advice, /*is_during_queue=*/false);
      advice.periods = waits_.lost.periods;
      rows_.push_back(advice);
    }
  }

  const AdviceContext& context_;
  AdviceRows& rows_;
  LockManagerWaits waits_;
  CounterTotals counters_;
  DiagnosisTotals diagnoses_;
  bool are_requests_counted_;
  std::optional<LockSettings> settings_;
  Workload workload_{};
  TempVector<Finding> findings_;
};

}  // namespace

bool were_lock_requests_counted(const AdviceContext& context) {
  if (context.running && !context.running->lock_tap_works) return false;
  // A history from an earlier version has the timeline's counts, but not the series of counters.
  const Series<CounterGroup>& counters = context.data.counters;
  return std::any_of(counters.samples.begin(), counters.samples.end(),
                     [&](const Series<CounterGroup>::Sample& sample) {
                       return counters.group_of(sample).counter == kTransactionsNeedingSize;
                     });
}

void add_lock_advice(const AdviceContext& context, AdviceRows& rows) {
  LockAdviser(context, rows).add_rows();
}

}  // namespace fastpaths
