// Gives each millisecond of the sampled blame to exactly one cause. The blame says which root blocker kept
// processes waiting for which object; board/series_records.h defines it.
#pragma once

#include "advice/advice_context.h"

namespace fastpaths {

// classify() in blame_causes.cpp says when each kind applies.
enum class BlameKind {
  kUnknownBlocker,
  kDeadlock,
  kSynchronousStandby,
  kNotify,
  kBlockedReplay,
  kHeldPin,
  kPreparedTransaction,
  kStrandedAdvisoryLock,
  kIdleTransaction,
  kBlockedDdl,
  kStrongLock,
  kBusyTransaction,
  kHotRow,
  kLockContention,
};

// One root blocker in one state, with the object for which it was waited for.
struct BlamedRoot {
  const BlameGroup* group;
  uint64_t ms;
  RowTime seen_during;                            // from its first sample to its last
  std::array<uint64_t, kBlameValueCount> maxima;  // indexed by BlameValue

  Timestamp last_seen() const { return static_cast<Timestamp>(maxima[kBlameSeenAt]); }
  Statement statement() const { return {group->userid, group->datid, group->statement}; }
  Statement waiter_statement() const {
    return {group->waiter_userid, group->waiter_datid, group->waiter_statement};
  }
};

// The waits that one row of advice explains.
struct BlameCause {
  BlameKind kind;
  LostTime lost;
  TempVector<BlamedRoot> roots;  // the one that cost most is first; empty only for kUnknownBlocker
  uint64_t longest_wait_ms = 0;
  uint64_t idle_periods = 0;  // how often a root was seen to begin an idle time or a statement
  Tally<uint64_t> rows;       // the awaited rows, as in kExampleRow
  Tally<Statement> waiting_statements;
};

// Returns the causes that the reader may see. Sampled waits without any such blame go to kUnknownBlocker.
TempVector<BlameCause> find_blame_causes(const AdviceContext& context);

// Returns the cause of a kind that has at most one, or null.
const BlameCause* find_cause(const TempVector<BlameCause>& causes, BlameKind kind);

bool is_idle_in_transaction(const BlameGroup& root);
bool blocks_ddl(const BlameGroup& root);

}  // namespace fastpaths
