// See findings.h.
#include "advice/findings.h"

namespace fastpaths {
namespace {

constexpr uint64_t kRareOneIn = 100;

std::string_view or_empty(const char* name) { return name != nullptr ? name : ""; }
uint64_t overflows_of(const Finding& finding) { return finding.values[kDiagnosedOverflows]; }

uint64_t share(uint64_t amount, uint64_t part, uint64_t whole) {
  return whole == 0 ? amount : static_cast<uint64_t>(static_cast<__uint128_t>(amount) * part / whole);
}

auto statement_of(const Finding& f) {
  return std::tuple(f.query.datid, f.session_user, f.query.query_id, f.query.text_hash);
}

// The less, the better it explains its statement.
auto weight_of(const Finding& f) {
  return std::tuple(!f.rule->has(Rule::kIsFailure), f.evidence->is_catalog, ~overflows_of(f),
                    ~f.values[kDiagnosedCalls]);
}

// Statements without an id differ in every constant, so they share their rows.
auto row_of(const Finding& f) {
  const bool is_shared = f.rule->has(Rule::kIsShared);
  const bool is_anywhere = is_shared && f.rule->has(Rule::kIsFailure);
  return std::tuple(f.rule, is_anywhere ? 0 : f.query.datid, is_shared ? 0 : f.session_user,
                    is_shared ? 0 : f.query.query_id,
                    f.rule->has(Rule::kIsFailure) ? "" : or_empty(object_of(*f.evidence)),
                    or_empty(f.evidence->where.function));
}

// One call can have had both, and then only one of them led.
void absorb(Finding& into, const Finding& more, bool may_share_calls) {
  const uint64_t calls = std::max(into.values[kDiagnosedCalls], more.values[kDiagnosedCalls]);
  for (size_t i = 0; i < kDiagnosisSums; ++i) into.values[i] += more.values[i];
  if (may_share_calls) into.values[kDiagnosedCalls] = std::max(calls, into.values[kCallsAsMainCause]);
  for (const DiagnosisValue fact : {kMaxLocks, kWasReplanned, kHadWorkers})
    into.values[fact] = std::max(into.values[fact], more.values[fact]);
  into.waited_ms += more.waited_ms;
}

bool is_explained_by(const Finding& finding, const Finding& best) {
  const bool is_same_query =
      or_empty(finding.evidence->where.function) == or_empty(best.evidence->where.function);
  return finding.rule->has(Rule::kIsVague) &&
         (is_same_query || overflows_of(finding) * 4 <= overflows_of(best) || finding.evidence->is_catalog ||
          best.rule->has(Rule::kIsFailure));
}

void give_wait(Finding* first, Finding* end, StatementWait* waits, StatementWait* waits_end) {
  const auto key_of = [](const StatementWait& wait) {
    return std::tuple(wait.datid, wait.session_user, wait.query_id);
  };
  const std::tuple key(first->query.datid, first->session_user, first->query.query_id);
  StatementWait* wait =
      std::partition_point(waits, waits_end, [&](const StatementWait& w) { return key_of(w) < key; });
  if (first->query.query_id == 0 || wait == waits_end || key_of(*wait) != key) return;
  uint64_t overflows = 0;
  for (const Finding* finding = first; finding != end; ++finding) overflows += overflows_of(*finding);
  for (Finding* finding = first; finding != end; ++finding) {
    finding->waited_ms = share(wait->ms, overflows_of(*finding), overflows);
    wait->ms -= finding->waited_ms;
    overflows -= overflows_of(*finding);
  }
  wait->ms_beside_queue = 0;
}

// Keeps the first of each run of alike ones, with the others in it.
template <class Key>
size_t merge_alike(Finding* findings, size_t count, Key key, bool may_share_calls,
                   void (*check_interrupts)()) {
  std::sort(findings, findings + count, [&](const Finding& a, const Finding& b) {
    check_interrupts();
    return std::pair(key(a), weight_of(a)) < std::pair(key(b), weight_of(b));
  });
  size_t kept = 0;
  for (size_t i = 0; i < count; ++i) {
    if (kept > 0 && key(findings[kept - 1]) == key(findings[i]))
      absorb(findings[kept - 1], findings[i], may_share_calls);
    else
      findings[kept++] = findings[i];
  }
  return kept;
}

const char* what_was_measured(const Advice& advice, const Finding& finding, const Workload& w,
                              bool hides_waits) {
  const char* bound = w.is_exact ? "" : "at least ";
  const uint64_t calls = finding.values[kDiagnosedCalls];
  const char* followers =
      finding.values[kLaterOverflows] != 0 && finding.evidence->cause != kEarlierStatements
          ? w.format(", %llu of them later in its transaction", Count{finding.values[kLaterOverflows]})
          : "";
  const char* counts =
      w.format("Since %s: %s%s in %s%s", w.since, bound, counted(w.format, overflows_of(finding), "overflow"),
               counted(w.format, calls, "call"), followers);
  if (hides_waits) return w.format("%s.", counts);
  if (!advice.waited_ms) return w.format("%s. Its waits on LWLock:LockManager are not known.", counts);
  if (*advice.waited_ms != 0)
    return w.format("%s, and %s seen waiting on LWLock:LockManager.", counts,
                    duration_text(w.format, *advice.waited_ms));
  const uint64_t transactions = w.totals.transactions();
  if (w.is_exact && calls * kRareOneIn < transactions)
    return w.format(
        "%s, and no wait seen on LWLock:LockManager. That is rare among %llu transactions, and needs no "
        "action.",
        counts, Count{transactions});
  return w.format("%s, and no wait seen on LWLock:LockManager%s.", counts,
                  w.waited_ms == 0U ? ", so it needs no action now" : "");
}

}  // namespace

size_t merge_findings(Finding* findings, size_t count, StatementWait* waits, size_t wait_count,
                      void (*check_interrupts)()) {
  count = merge_alike(
      findings, count, [](const Finding& f) { return std::pair(statement_of(f), row_of(f)); }, true,
      check_interrupts);
  size_t kept = 0;
  for (Finding* first = findings; first != findings + count;) {
    Finding* const end = std::find_if(
        first, findings + count, [&](const Finding& f) { return statement_of(f) != statement_of(*first); });
    std::sort(first, end, [](const Finding& a, const Finding& b) { return weight_of(a) < weight_of(b); });
    Finding* const best = findings + kept++;
    *best = *first;
    while (++first != end) {
      if (is_explained_by(*first, *best))
        absorb(*best, *first, true);
      else
        findings[kept++] = *first;
    }
    give_wait(best, findings + kept, waits, waits + wait_count);
  }
  return merge_alike(findings, kept, row_of, false, check_interrupts);
}

uint64_t share_among_later_statements(Finding* findings, size_t count, uint64_t ms, uint64_t other_requests) {
  uint64_t requests = other_requests;
  for (size_t i = 0; i < count; ++i) requests += findings[i].values[kLaterOverflows];
  for (size_t i = 0; i < count; ++i) {
    const uint64_t followers = findings[i].values[kLaterOverflows];
    if (followers == 0) continue;
    const uint64_t theirs = share(ms, followers, requests);
    findings[i].waited_ms += theirs;
    ms -= theirs;
    requests -= followers;
  }
  return ms;
}

std::optional<Advice> advice_for(const Finding& finding, const Workload& workload, const IndexUse& index_use,
                                 bool hides_waits) {
  Evidence evidence = *finding.evidence;
  evidence.values = finding.values;
  const bool fails = finding.rule->has(Rule::kIsFailure);
  Advice advice{Severity::kFailing, finding.rule->kind, object_of(evidence), {nullptr}};
  if (workload.waited_ms &&
      (finding.query.query_id != 0 || finding.waited_ms != 0 || *workload.waited_ms == 0))
    advice.waited_ms = finding.waited_ms;
  if (!fails) advice.severity = severity_of(advice.waited_ms);
  if (advice.severity == Severity::kHarmless && (evidence.is_catalog || advice.object == nullptr))
    return std::nullopt;
  if (workload.is_exact) {
    advice.calls = finding.values[kDiagnosedCalls];
    advice.overflows = overflows_of(finding);
  }
  advice.words = words_for(evidence, workload, index_use);
  if (!fails)
    advice.words.advice = workload.format("%s %s", advice.words.advice,
                                          what_was_measured(advice, finding, workload, hides_waits));
  // Those that others made fail come after those others.
  advice.is_summary = fails && finding.rule->has(Rule::kIsShared);
  return advice;
}

}  // namespace fastpaths
