// Merges the findings about statements so that each problem gets one row of advice, attributes the sampled
// waits to the findings, and adds the measured counts to the text of each row. A finding is one cause of a
// statement's fast-path overflows or failures, with the rule of advice for it.
#include "advice/findings.h"

#include "lockfree/sort_and_merge.h"

namespace fastpaths {
namespace {

uint64_t overflow_count(const Finding& finding) { return finding.values[kDiagnosedOverflows]; }

// Returns amount * part / whole, or the whole amount if `whole` is zero.
uint64_t proportional_share(uint64_t amount, uint64_t part, uint64_t whole) {
  if (whole == 0) return amount;
  return static_cast<uint64_t>(static_cast<__uint128_t>(amount) * part / whole);
}

// ---- Sort keys ----

auto statement_key_of(const Finding& finding) {
  return std::tuple(finding.query.datid, finding.session_user, finding.query.query_id,
                    finding.query.text_hash);
}

// Findings with equal keys belong in the same row of advice. The key leaves out the hash of the text, so
// statements without a query id share their rows. Otherwise each value of a constant would get its own row.
auto row_key_of(const Finding& finding) {
  const bool combines_statements = finding.rule->has(Rule::kCombinesStatements);
  const bool combines_databases = combines_statements && finding.is_failure();
  const uint32_t datid = combines_databases ? 0 : finding.query.datid;
  const uint32_t session_user = combines_statements ? 0 : finding.session_user;
  const uint64_t query_id = combines_statements ? 0 : finding.query.query_id;
  const char* object = finding.is_failure() ? nullptr : advice_object(*finding.evidence);
  return std::tuple(finding.rule, datid, session_user, query_id, empty_if_null(object),
                    empty_if_null(finding.evidence->context.function));
}

auto statement_and_row_key_of(const Finding& finding) {
  return std::pair(statement_key_of(finding), row_key_of(finding));
}

// The most important finding has the smallest key. Failures come first, and system catalogs come after users'
// tables.
auto importance_key_of(const Finding& finding) {
  return std::tuple(!finding.is_failure(), finding.evidence->is_catalog,
                    largest_first(overflow_count(finding)), largest_first(finding.values[kDiagnosedCalls]));
}

// ---- Merging ----

void add_counts(Finding& target, const Finding& source) {
  for (size_t i = 0; i < kDiagnosisSumCount; ++i) target.values[i] += source.values[i];
  for (const DiagnosisValue maximum : {kPeakTransactionLocks, kWasReplanned, kHadWorkers})
    target.values[maximum] = std::max(target.values[maximum], source.values[maximum]);
  target.waited_ms += source.waited_ms;
}

// One call of a statement can be counted in both findings, so their calls cannot be added up. Each call has
// only one main cause, though, so the sum of kCallsAsMainCause counts no call twice.
void add_counts_of_same_statement(Finding& target, const Finding& source) {
  const uint64_t larger_calls = std::max(target.values[kDiagnosedCalls], source.values[kDiagnosedCalls]);
  add_counts(target, source);
  target.values[kDiagnosedCalls] = std::max(larger_calls, target.values[kCallsAsMainCause]);
}

// Merges the findings that have the same key into the most important of them. Returns how many remain.
template <class KeyOf, class Merge>
size_t merge_by_key(Finding* findings, size_t count, KeyOf key_of, Merge merge) {
  const auto less = [&](const Finding& a, const Finding& b) {
    check_for_cancel();
    return std::pair(key_of(a), importance_key_of(a)) < std::pair(key_of(b), importance_key_of(b));
  };
  const auto has_same_key = [&](const Finding& a, const Finding& b) { return key_of(a) == key_of(b); };
  return sort_and_merge(findings, count, less, has_same_key, merge);
}

// Whether a finding is probably only a side effect of the same statement's most important finding.
bool is_side_effect_of(const Finding& finding, const Finding& main_finding) {
  if (!finding.rule->has(Rule::kIsUnspecific)) return false;
  const bool is_in_same_function = empty_if_null(finding.evidence->context.function) ==
                                   empty_if_null(main_finding.evidence->context.function);
  const bool is_at_most_a_quarter = overflow_count(finding) * 4 <= overflow_count(main_finding);
  return is_in_same_function || is_at_most_a_quarter || finding.evidence->is_catalog ||
         main_finding.is_failure();
}

// Merges side effects into the most important of one statement's findings, which are those from `begin` to
// `end`. Writes the remaining findings to `output`, which must not be after `begin`. Returns their number.
size_t merge_side_effects(Finding* begin, Finding* end, Finding* output) {
  std::sort(begin, end,
            [](const Finding& a, const Finding& b) { return importance_key_of(a) < importance_key_of(b); });
  Finding& main_finding = output[0];
  main_finding = *begin;
  size_t output_count = 1;
  for (const Finding* finding = begin + 1; finding != end; ++finding) {
    if (is_side_effect_of(*finding, main_finding)) {
      add_counts_of_same_statement(main_finding, *finding);
    } else {
      output[output_count] = *finding;
      ++output_count;
    }
  }
  return output_count;
}

// ---- Waits ----

// Returns the waits of the finding's statement, or null. Waits can be matched only by a query id.
StatementWait* find_statement_wait(const Finding& finding, StatementWait* waits, size_t wait_count) {
  if (finding.query.query_id == 0) return nullptr;
  const std::tuple key(finding.query.datid, finding.session_user, finding.query.query_id);
  StatementWait* const end = waits + wait_count;
  StatementWait* const found =
      std::partition_point(waits, end, [&](const StatementWait& wait) { return wait.key() < key; });
  return found != end && found->key() == key ? found : nullptr;
}

// Moves all of a statement's wait time to its findings, in proportion to their overflows.
void distribute_wait(StatementWait& wait, Finding* findings, size_t count) {
  uint64_t remaining_overflows = 0;
  for (size_t i = 0; i < count; ++i) remaining_overflows += overflow_count(findings[i]);
  for (size_t i = 0; i < count; ++i) {
    Finding& finding = findings[i];
    finding.waited_ms = proportional_share(wait.ms, overflow_count(finding), remaining_overflows);
    wait.ms -= finding.waited_ms;
    remaining_overflows -= overflow_count(finding);
  }
  // The findings have taken all of wait.ms, including the time during long lock queues. That time must not be
  // blamed on deadlock checks as well.
  wait.ms_during_long_queue = 0;
}

// ---- The measurements at the end of the text ----

// Returns a text such as "Since <time>: 700 overflows in 7 calls".
const char* describe_overflows(const Finding& finding, const Workload& workload) {
  const char* text = format("Since %s: %s%s in %s", workload.since, workload.is_exact ? "" : "at least ",
                            count_with_noun(overflow_count(finding), "overflow"),
                            count_with_noun(finding.values[kDiagnosedCalls], "call"));
  const uint64_t later_overflows = finding.values[kLaterOverflows];
  if (later_overflows == 0 || finding.evidence->cause == kEarlierStatements) return text;
  return format("%s (including %s in later statements of the same transaction)", text,
                count_with_noun(later_overflows, "overflow"));
}

// Returns the end of the sentence that describe_overflows() begins.
const char* describe_waits(const Finding& finding, const Workload& workload) {
  const std::optional<uint64_t> waited_ms = known_wait_ms(finding, workload);
  if (!waited_ms) return ". Its waits on LWLock:LockManager are not known.";
  if (*waited_ms != 0) {
    const bool is_serious_wait = *waited_ms >= workload.least_serious_wait_ms;
    return format(", and %s seen waiting on LWLock:LockManager%s.", duration_text(*waited_ms),
                  is_serious_wait ? "" : ", which is too little to need action now");
  }

  const uint64_t transactions = workload.totals.transactions();
  const bool is_under_one_percent = workload.is_exact && finding.values[kDiagnosedCalls] * 100 < transactions;
  if (is_under_one_percent) {
    return format(
        ", and no wait seen on LWLock:LockManager. Its calls are rare among %s transactions, so it needs no "
        "action.",
        number_text(transactions));
  }
  // If other statements have waited, do not say "needs no action": these overflows may have contributed.
  if (*workload.waited_ms != 0) return ", and no wait of its own seen on LWLock:LockManager.";
  return ", and no wait seen on LWLock:LockManager, so it needs no action now.";
}

}  // namespace

size_t merge_findings(Finding* findings, size_t count, StatementWait* waits, size_t wait_count) {
  // Merge the findings of each statement that belong in the same row. This also sorts them by statement.
  count = merge_by_key(findings, count, statement_and_row_key_of, add_counts_of_same_statement);

  // For each statement, merge the side effects into the main finding, and distribute the waits.
  Finding* const end = findings + count;
  size_t output_count = 0;
  for (Finding* begin = findings; begin != end;) {
    const auto statement = statement_key_of(*begin);
    Finding* const statement_end =
        std::find_if(begin, end, [&](const Finding& other) { return statement_key_of(other) != statement; });
    Finding* const merged = findings + output_count;
    const size_t merged_count = merge_side_effects(begin, statement_end, merged);
    StatementWait* const wait = find_statement_wait(merged[0], waits, wait_count);
    if (wait != nullptr) distribute_wait(*wait, merged, merged_count);
    output_count += merged_count;
    begin = statement_end;
  }

  // Merge the findings of different statements that share a row.
  return merge_by_key(findings, output_count, row_key_of, add_counts);
}

// Gives each finding a share of `unexplained_ms` for the overflows that it caused in later statements of the
// same transaction. Returns the time that is still unexplained.
uint64_t attribute_waits_of_later_statements(Finding* findings, size_t count, uint64_t unexplained_ms,
                                             uint64_t non_overflow_requests) {
  uint64_t remaining_requests = non_overflow_requests;
  for (size_t i = 0; i < count; ++i) remaining_requests += findings[i].values[kLaterOverflows];
  for (size_t i = 0; i < count; ++i) {
    const uint64_t later_overflows = findings[i].values[kLaterOverflows];
    if (later_overflows == 0) continue;
    const uint64_t share_ms = proportional_share(unexplained_ms, later_overflows, remaining_requests);
    findings[i].waited_ms += share_ms;
    unexplained_ms -= share_ms;
    remaining_requests -= later_overflows;
  }
  return unexplained_ms;
}

std::optional<uint64_t> known_wait_ms(const Finding& finding, const Workload& workload) {
  if (!workload.waited_ms) return std::nullopt;
  // Waits are matched to statements by query id. So without an id, a wait time of zero is certain only if no
  // statement at all has waited.
  const bool may_have_missed_waits =
      finding.query.query_id == 0 && finding.waited_ms == 0 && *workload.waited_ms != 0;
  if (may_have_missed_waits) return std::nullopt;
  return finding.waited_ms;
}

Finding make_finding_without_catalog(const DiagnosisKey& key, const DiagnosisTable::Values& values) {
  const Diagnosis& diagnosis = key.diagnosis;
  Evidence& evidence = *new (allocate_temporary(sizeof(Evidence))) Evidence{};
  evidence.cause = static_cast<OverflowCause>(diagnosis.cause);
  evidence.lock_user = static_cast<LockUser>(diagnosis.lock_user);
  evidence.values = values;
  evidence.lacks_catalog = true;
  for (const Condition& condition : diagnosis.conditions.list)
    evidence.column_tests |= condition.column_tests;
  evidence.context.is_foreign_key_check = diagnosis.origin.is_foreign_key_check != 0;
  if (!diagnosis.origin.function.empty())
    evidence.context.function = quote_name(diagnosis.origin.function.view());

  const uint64_t relation = diagnosis.root != 0 ? diagnosis.root : values[kExampleRelation];
  evidence.is_catalog = relation < kFirstNormalOid;
  evidence.table = !diagnosis.root_name.empty() ? quote_name(diagnosis.root_name.view())
                                                : format("relation %llu", Count{relation});
  evidence.parent_table = evidence.table;

  Finding finding{};
  finding.query = key.query;
  finding.session_user = static_cast<uint32_t>(key.session_user);
  finding.rule = &rule_for(evidence);
  finding.evidence = &evidence;
  finding.values = values;
  return finding;
}

std::optional<Advice> advise_on_finding(const Finding& finding, const Workload& workload,
                                        const IndexUsage& index_usage, bool hides_waits) {
  Evidence evidence = *finding.evidence;
  evidence.values = finding.values;
  const char* object = advice_object(evidence);
  const std::optional<uint64_t> waited_ms = known_wait_ms(finding, workload);
  const Severity severity = workload.severity_of_wait(waited_ms);
  if (severity == Severity::kHarmless && (evidence.is_catalog || object == nullptr)) return std::nullopt;

  AdviceText text = advice_text(evidence, workload, index_usage);
  const char* ending = hides_waits ? "." : describe_waits(finding, workload);
  text.remedy = text.advice;
  text.facts = format("%s%s", describe_overflows(finding, workload), ending);
  text.advice = join_sentences({text.remedy, text.facts});

  Advice advice{severity, finding.rule->kind, object, text};
  advice.waited_ms = waited_ms;
  if (workload.is_exact) {
    advice.calls = finding.values[kDiagnosedCalls];
    advice.overflows = overflow_count(finding);
  }
  return advice;
}

}  // namespace fastpaths
