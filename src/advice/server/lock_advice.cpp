// See lock_advice.h.
#include "advice/server/lock_advice.h"

#include "advice/capacity_advice.h"
#include "advice/incident_advice.h"
#include "advice/server/evidence_gatherer.h"
#include "advice/server/query_context.h"
#include "board/statistics.h"
#include "extension/core/globals.h"
#include "history/server/query_texts.h"
#include "pg/encodings.h"

namespace fastpaths {
namespace {

// The time on LWLock:LockManager.
struct Waits {
  Vector<StatementWait> by_statement;
  std::optional<uint64_t> ms;
  uint64_t longest_queue = 0;
};

auto key_of(const StatementWait& wait) { return std::tie(wait.datid, wait.session_user, wait.query_id); }

void add_up(Vector<StatementWait>& waits) {
  waits.sort([](const StatementWait& a, const StatementWait& b) { return key_of(a) < key_of(b); });
  size_t kept = 0;
  for (const StatementWait& wait : waits) {
    if (kept == 0 || key_of(waits[kept - 1]) != key_of(wait)) {
      waits[kept++] = wait;
    } else {
      waits[kept - 1].ms += wait.ms;
      waits[kept - 1].ms_beside_queue += wait.ms_beside_queue;
    }
  }
  waits.resize(kept);
}

Waits read_waits(const WindowTotals& recent) {
  Waits waits;
  if (board.collector_is_fresh(recent.window().until)) waits.ms = 0;
  size_t first_of_frame = 0;
  uint64_t queued = 0;
  const auto end_frame = [&] {
    for (; first_of_frame < waits.by_statement.size(); ++first_of_frame) {
      StatementWait& wait = waits.by_statement[first_of_frame];
      waits.ms = waits.ms.value_or(0) + wait.ms;
      if (queued < kLongQueue * 1000) continue;
      wait.ms_beside_queue = wait.ms;
      waits.longest_queue = std::max(waits.longest_queue, queued / 1000);
    }
    queued = 0;
  };
  // One that began before the reset has waits that nothing else counts.
  const auto on_row = [&](const TimelineRow& frame) {
    CHECK_FOR_INTERRUPTS();
    end_frame();
    return frame.at() >= board.shared().stats_reset.get();
  };
  recent.history().for_each_timeline_row(
      on_row, [&](const TimelineRow& frame, std::string_view bytes, uint64_t ms) {
        const SampleGroup work = decode_sample_group(bytes);
        if (work.wait_event_type == "Lock") queued += ms / frame.seconds;
        if (is_on_lock_manager(work.wait_event_type, work.wait_event))
          waits.by_statement.push_back({work.key.datid, work.key.userid, work.query_id(), ms, 0});
      });
  end_frame();
  add_up(waits.by_statement);
  return waits;
}

const char* describe_holders(const LockTableUsage& census) {
  const char* text = psprintf(" Of the %llu locks in it", Count{census.holds});
  for (const LockHolder& holder : census.holders) {
    if (holder.locks < 2 || holder.locks * 10 < census.holders[0].locks) break;
    const char* role = role_name(holder.userid);
    text = psprintf("%s, %s%s held %llu", text,
                    holder.pid != 0 ? psprintf("pid %d", holder.pid) : "a prepared transaction",
                    role != nullptr ? psprintf(" (role %s)", role) : "", Count{holder.locks});
  }
  return census.holders[0].locks < 2 ? nullptr : psprintf("%s.", text);
}

Workload workload_of(const WindowTotals& recent, const Waits& waits) {
  Workload workload = blank_workload();
  workload.since = pstrdup(timestamptz_to_str(recent.counted_since() / kMicrosPerSecond * kMicrosPerSecond));
  workload.is_exact = recent.is_exact();
  workload.totals = recent.counts(total_counts(board));
  workload.waited_ms = waits.ms;
  const LockTableState& facts = board.shared().lock_table;
  workload.holds_when_full = facts.last_usage.get().holds;
  workload.holders = describe_holders(facts.last_usage_by_others.get());
  return workload;
}

Vector<Finding> find_causes(const WindowTotals& recent, EvidenceGatherer& gatherer) {
  Vector<Finding> findings;
  for (const DiagnosisTable::Entry& entry : read_entries(board.diagnoses(board.epoch()))) {
    CHECK_FOR_INTERRUPTS();
    if (static_cast<Timestamp>(entry.values[kLastDiagnosed]) < recent.window().since) continue;
    DiagnosisTable::Values values = entry.values;
    for (size_t i = 0; i < kDiagnosisSums; ++i) values[i] = recent.value(entry, i);
    const std::optional<Finding> finding = gatherer.finding_of(entry.key, values);
    if (finding && (board.lock_tap_works() || finding->rule->has(Rule::kIsFailure)))
      findings.push_back(*finding);
  }
  return findings;
}

// Reads the texts of the past only if one of them is needed, and then once.
class StatementTexts {
 public:
  explicit StatementTexts(const WindowTotals& recent) : recent_(recent) {}

  std::string_view sampled(const TextKey& key) {
    if (!sampled_) sampled_.emplace(recent_.history());
    return sampled_->of(key);
  }

  // Roles that have switched to the same role share a row of the table of queries. Its text is that of one
  // of them, and must not stand for the statement of another.
  std::string_view of(const Finding& finding) {
    const QueryTable::Table table = board.queries(board.epoch()).main();
    const QueryTable::CellRef place = table.find(finding.query);
    const QueryText kept = kept_text(finding.query, place ? table.index_of(place) : QueryTable::kNoCell);
    const std::string_view text = kept.text.view();
    if (text.empty()) return {};
    if (kept.session_user != finding.session_user)
      return sampled({finding.session_user, finding.query.datid, finding.query.query_id});
    return in_our_encoding({pnstrdup(text.data(), text.size()), text.size()}, kept.encoding);
  }

 private:
  const WindowTotals& recent_;
  std::optional<SampledTexts> sampled_;
};

void name_statement(const Finding& finding, StatementTexts& texts, Advice& advice) {
  if (finding.evidence->other_database != nullptr && advice.severity != Severity::kFailing) return;
  if (!may_read_statements_of(finding.session_user)) {
    advice.query = "<insufficient privilege>";
    advice.waited_ms.reset();
    return;
  }
  advice.query_id = finding.query.query_id;
  advice.query = texts.of(finding);
}

// Names the statement that has most of `part`.
template <class Part>
Advice with_statement(Advice advice, StatementTexts& texts, const Waits& waits, Part part) {
  const StatementWait& most =
      *std::max_element(waits.by_statement.begin(), waits.by_statement.end(),
                        [&](const StatementWait& a, const StatementWait& b) { return part(a) < part(b); });
  if (!may_read_statements_of(most.session_user)) return advice;
  advice.query_id = most.query_id;
  advice.query = texts.sampled({most.session_user, most.datid, most.query_id});
  return advice;
}

// For the time that no statement's own finding has taken.
void explain_other_waits(StatementTexts& texts, const Waits& waits, const Workload& workload,
                         Vector<Finding>& findings, Vector<Advice>& rows) {
  const auto beside_queue = [](const StatementWait& wait) { return wait.ms_beside_queue; };
  const auto elsewhere = [](const StatementWait& wait) { return wait.ms - wait.ms_beside_queue; };
  uint64_t by_checks = 0;
  uint64_t rest = 0;
  for (const StatementWait& wait : waits.by_statement) {
    by_checks += beside_queue(wait);
    rest += elsewhere(wait);
  }
  if (by_checks != 0)
    rows.push_back(with_statement(advise_on_deadlock_checks(by_checks, waits.longest_queue, psprintf), texts,
                                  waits, beside_queue));
  rest = share_among_later_statements(findings.data(), findings.size(), rest,
                                      other_shared_requests(workload.totals));
  if (rest != 0 && board.lock_tap_works())
    rows.push_back(with_statement(advise_on_shared_locks(rest, workload), texts, waits, elsewhere));
}

}  // namespace

void add_lock_advice(const WindowTotals& recent, Vector<Advice>& rows) {
  const Waits waits = read_waits(recent);
  const Workload workload = workload_of(recent, waits);
  EvidenceGatherer gatherer;
  Vector<Finding> findings = find_causes(recent, gatherer);
  findings.resize(merge_findings(findings.data(), findings.size(), waits.by_statement.data(),
                                 waits.by_statement.size(), [] { CHECK_FOR_INTERRUPTS(); }));
  StatementTexts texts(recent);
  explain_other_waits(texts, waits, workload, findings, rows);
  bool has_failed = false;
  for (const Finding& finding : findings) {
    CHECK_FOR_INTERRUPTS();
    has_failed |= finding.rule->has(Rule::kIsFailure);
    const bool hides_waits =
        finding.evidence->other_database == nullptr && !may_read_statements_of(finding.session_user);
    if (std::optional<Advice> advice =
            advice_for(finding, workload, gatherer.index_use_of(finding), hides_waits)) {
      name_statement(finding, texts, *advice);
      rows.push_back(*advice);
    }
  }
  if (!board.lock_tap_works()) return;
  // A transaction that was cut short does not show how many slots it needs.
  if (const std::optional<Advice> advice =
          !has_failed && recent.is_exact() ? advise_more_slots(workload) : std::nullopt)
    rows.push_back(*advice);
  if (const uint64_t lost = recent.unattributed(board.shared().unattributed.get(board.epoch())))
    rows.push_back(advise_on_unattributed(lost));
}

}  // namespace fastpaths
