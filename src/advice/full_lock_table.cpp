// Explains why the shared lock table was full, and computes the max_locks_per_transaction to recommend.
#include "advice/full_lock_table.h"

#include "advice/capacity_advice.h"

namespace fastpaths {
namespace {

// A finding explains the failure if it is about the failed statement, or if its transaction took at least a
// twentieth of the table, and much more than its own share.
bool explains_failure(const Finding& finding, const Finding& failure, const Workload& workload) {
  const bool is_same_statement = finding.query.datid == failure.query.datid &&
                                 finding.query.query_id == failure.query.query_id &&
                                 finding.query.text_hash == failure.query.text_hash;
  const uint64_t locks = finding.values[kPeakTransactionLocks];
  const bool holds_many =
      locks * 20 >= workload.locks_when_full && locks > 2 * uint64_t{workload.settings.max_locks};
  return is_same_statement || holds_many;
}

bool is_about_tree(const Finding& finding) {
  const OverflowCause cause = finding.evidence->cause;
  return cause == kManyPartitions || cause == kManyInheritanceChildren || cause == kManyChunks;
}

// A failed statement was cut short, so the number of locks that it needed is usually unknown. The exception
// is a query on a partitioned table, whose locks can be counted in the catalogs.
bool is_lock_count_known(const Evidence& evidence) {
  return evidence.cause == kFilledLockTable && evidence.whole_tree_locks != 0;
}

// Returns the max_locks_per_transaction to recommend, a power of two above the current setting. The text in
// recommend_setting() states both margins in words, and must be changed with them.
uint64_t max_locks_after_failure(const Finding& failure, const Workload& workload) {
  constexpr uint64_t kMarginIfKnown = 2;
  constexpr uint64_t kMarginIfUnknown = 4;
  constexpr uint64_t kHighestSetting = 1 << 30;
  const Evidence& evidence = *failure.evidence;
  const uint64_t held_locks = std::max(failure.values[kPeakTransactionLocks], workload.locks_when_full);
  const uint64_t wanted_capacity = is_lock_count_known(evidence)
                                       ? kMarginIfKnown * std::max(evidence.whole_tree_locks, held_locks)
                                       : kMarginIfUnknown * held_locks;
  uint64_t max_locks = 1;
  const auto is_too_low = [&] {
    return max_locks <= workload.settings.max_locks ||
           max_locks * workload.settings.max_lock_holders < wanted_capacity;
  };
  while (is_too_low() && max_locks < kHighestSetting) max_locks *= 2;
  return max_locks;
}

bool is_caused_by_dump(const FullLockTable& full, const Workload& workload) {
  const Evidence& evidence = *full.failure.evidence;
  if (evidence.cause == kFilledLockTable) return evidence.lock_user == kDumpLockUser;
  const std::string_view largest_holder =
      workload.lock_holders.substr(0, workload.lock_holders.find(" held "));
  return largest_holder.find("(application pg_dump") != std::string_view::npos;
}

const char* describe_failures(const FullLockTable& full, const char* when, const Workload& workload) {
  const Finding& failure = full.failure;
  const Evidence& evidence = *failure.evidence;
  const char* times = count_with_noun(failure.values[kDiagnosedCalls], "time");
  const char* in_database =
      evidence.other_database != nullptr ? format(" in the database %s", evidence.other_database) : "";
  const Count own_locks = failure.values[kPeakTransactionLocks];
  const char* holders = nullptr;
  if (!workload.lock_holders.empty()) {
    holders = format("Of the %llu locks in the table, %s.", Count{workload.locks_when_full},
                     temporary_string(workload.lock_holders));
  }
  if (evidence.cause == kFilledLockTable) {
    const char* others = full.other_failures != 0 ? format("Other statements failed %s with the same error.",
                                                           count_with_noun(full.other_failures, "time"))
                                                  : "That can make other connections fail too.";
    return join_sentences({format("%s, this statement%s failed %s with \"out of shared memory\", because it "
                                  "filled the shared lock table.",
                                  when, in_database, times),
                           others,
                           format("Its session held %llu locks in the table when it failed, which is a lower "
                                  "bound of what it needs.",
                                  own_locks),
                           holders});
  }
  return join_sentences({format("%s, statements such as this one%s failed %s with \"out of shared memory\", "
                                "because others had filled the shared lock table.",
                                when, in_database, times),
                         holders,
                         format("The failed statements held up to %llu locks themselves, which is a lower "
                                "bound of what they need.",
                                own_locks)});
}

const char* how_to_hold_fewer_locks(const FullLockTable& full, const Workload& workload) {
  const Evidence& evidence = *full.failure.evidence;
  if (evidence.cause == kFilledLockTable && evidence.lock_user == kAdvisoryLockUser) {
    return "Hold fewer advisory locks at once, and release each before taking more. A commit releases only "
           "the locks that were taken with the pg_advisory_xact functions.";
  }
  if (full.cause && is_about_tree(*full.cause)) {
    Evidence cause = *full.cause->evidence;
    cause.values = full.cause->values;
    const bool is_failed_statement = full.cause->query.query_id == full.failure.query.query_id;
    return join_sentences(
        {is_failed_statement ? "The locks have this cause." : "Another statement took many of the locks.",
         advice_text(cause, workload, /*index_usage=*/{}, /*lists_indexes=*/false).advice});
  }
  if (evidence.whole_tree_locks != 0) {
    return format(
        "A query that reads all of %s takes %llu locks, on its partitions or children and their indexes. "
        "Filter on the partition key, or query a child itself, so that planning locks fewer of them.",
        evidence.table, Count{evidence.whole_tree_locks});
  }
  if (evidence.cause == kFilledLockTable) return "Do the work in batches, with a commit after each.";
  return "End those transactions sooner, or have them take fewer locks.";
}

AdviceText recommend_setting(const char* opening, const Finding& failure, const Workload& workload) {
  const uint64_t max_locks = max_locks_after_failure(failure, workload);
  const char* margin = is_lock_count_known(*failure.evidence) ? "enough for two such queries at once"
                                                              : "at least four times what was held";
  const char* text = format(
      "%s max_locks_per_transaction = %llu, on standbys first, and restart. That makes room for %llu locks, "
      "%s, and adds %s of shared memory. This works on every version, because fast-path slots are not the "
      "cause.",
      opening, Count{max_locks}, Count{max_locks * workload.settings.max_lock_holders}, margin,
      added_memory_text(workload.settings, max_locks, workload.settings.slots_follow_setting != 0));
  return {text, set_max_locks_sql(max_locks)};
}

}  // namespace

FullLockTable take_full_lock_table(TempVector<Finding>& findings, const Workload& workload) {
  const auto failure_key = [](const Finding& finding) {
    return std::tuple(!finding.is_failure(), finding.evidence->cause != kFilledLockTable,
                      largest_first(finding.values[kDiagnosedCalls]), finding.query.query_id);
  };
  const auto is_main_failure = [&](const Finding& a, const Finding& b) {
    return failure_key(a) < failure_key(b);
  };
  const auto main_failure = std::min_element(findings.begin(), findings.end(), is_main_failure);
  FullLockTable full{*main_failure, /*other_failures=*/0, /*cause=*/std::nullopt};
  findings.erase(main_failure);

  const auto cause_key = [](const Finding& finding) {
    return std::pair(is_about_tree(finding), finding.values[kPeakTransactionLocks]);
  };
  TempVector<Finding> remaining;
  for (const Finding& finding : findings) {
    if (finding.is_failure()) {
      full.other_failures += finding.values[kDiagnosedCalls];
    } else if (!explains_failure(finding, full.failure, workload)) {
      remaining.push_back(finding);
      continue;
    } else if (!full.cause || cause_key(finding) > cause_key(*full.cause)) {
      full.cause = finding;
    }
    full.failure.values[kDiagnosedOverflows] += finding.values[kDiagnosedOverflows];
    full.failure.waited_ms += finding.waited_ms;
  }
  findings = remaining;
  return full;
}

Advice advise_on_full_lock_table(const FullLockTable& full, const char* when, const Workload& workload) {
  const Finding& failure = full.failure;
  const bool is_dump = is_caused_by_dump(full, workload);
  const char* remedy = is_dump
                           ? "The cause is pg_dump. A dump must lock all the tables that it dumps at once."
                           : how_to_hold_fewer_locks(full, workload);
  const AdviceText setting = recommend_setting(is_dump ? "Set" : "Or set", failure, workload);
  const AdviceText text =
      explain({describe_failures(full, when, workload)}, {remedy, setting.advice}, setting.fix);

  const char* object = advice_object(*failure.evidence);
  if (full.cause && is_about_tree(*full.cause) && full.cause->evidence->table != nullptr)
    object = full.cause->evidence->table;
  if (is_dump) object = "pg_dump";
  Advice advice{Severity::kFailing, failure.rule->kind, object, text};
  if (failure.evidence->cause == kFilledLockTable) advice.culprit = is_dump ? "pg_dump" : "this statement";
  advice.waited_ms = known_wait_ms(failure, workload);
  if (workload.is_exact) {
    advice.calls = failure.values[kDiagnosedCalls] + full.other_failures;
    advice.overflows = failure.values[kDiagnosedOverflows];
  }
  return advice;
}

}  // namespace fastpaths
