// Turns the server's wrapping counters of MultiXacts into totals, and adds their increases to the activity
// history.
#include "limits/server/multixacts.h"

#include "extension/core/globals.h"
#include "history/server/history_feed.h"

namespace fastpaths {
namespace {

void sample_multixacts(const HistoryWriter& writer) {
  static MultiXactSummary previous;
  const MultiXactSummary current = board.global_state().limits.multixacts.get();
  if (!is_fresh(current.measured_at, writer.now)) return;
  // After a pause in the measuring, it is not known in which seconds the MultiXacts were created.
  const bool follows_previous =
      previous.measured_at != 0 && is_fresh(previous.measured_at, current.measured_at);
  if (follows_previous && current.created > previous.created) {
    writer.rows.add_counter(kCreatedMultiXacts, current.created - previous.created, /*maximum=*/0);
    writer.rows.add_counter(kCreatedMultiXactMembers, current.created_members - previous.created_members,
                            /*maximum=*/0);
  }
  previous = current;
  if (is_time_to_record_age(current.oldest_age, writer.now))
    writer.rows.add_counter(kOldestMultiXactAge, /*sum=*/0, current.oldest_age);
}

}  // namespace

std::optional<MultiXactCounters> read_multixact_counters() {
  MultiXactCounters counters{};
  MultiXactId oldest = InvalidMultiXactId;
  Oid oldest_database = InvalidOid;
  MultiXactGetCheckptMulti(/*is_shutdown=*/false, &counters.next, &counters.next_member, &oldest,
                           &oldest_database);
  if (!MultiXactIdIsValid(oldest)) return std::nullopt;
  counters.oldest_age = age_of_xid(oldest, counters.next);
  return counters;
}

void measure_multixacts() {
  static std::optional<MultiXactCounters> previous;
  const std::optional<MultiXactCounters> current = read_multixact_counters();
  if (!current) return;
  Seqlock<MultiXactSummary>& published = board.global_state().limits.multixacts;
  MultiXactSummary summary = published.get();
  summary.measured_at = GetCurrentTimestamp();
  summary.oldest_age = current->oldest_age;
  if (previous) {
    // The unsigned differences are right even if a counter has wrapped around.
    summary.created += current->next - previous->next;
    summary.created_members += current->next_member - previous->next_member;
  }
  previous = current;
  published.store(summary);
}

extern const HistoryFeed kMultiXactFeed{/*after_cycle=*/nullptr, sample_multixacts};

}  // namespace fastpaths
