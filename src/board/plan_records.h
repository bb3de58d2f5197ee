// Defines how backends pass samples of their plans to the collector (our sampling background worker), and the
// series in which the activity history keeps them. series_records.h explains series and groups.
//
// An "outline" is a plan on one line, without costs or constants, and a plan's id is the hash of its outline.
// The history stores an outline like a statement text, under the plan's id.
#pragma once

#include <boost/lockfree/spsc_queue.hpp>

#include "board/series_records.h"
#include "lockfree/atomic_counters.h"
#include "lockfree/cache_line.h"
#include "lockfree/ring.h"

namespace fastpaths {

enum PlanFlag : uint32_t {
  kIsGenericPlan = 1,     // of a prepared statement with parameters
  kChecksForeignKey = 2,  // it inserts into or updates a table that has a foreign key
  kSharesRowLocks = 4,    // it has FOR SHARE or FOR KEY SHARE
};

struct PlanKey {
  uint32_t userid;  // the role that logged in
  uint32_t datid;
  uint64_t query_id;
  uint64_t plan_id;

  TextKey statement_key() const { return {userid, datid, query_id}; }
  TextKey outline_key() const { return {userid, datid, plan_id}; }
};

// One sampled call of a statement.
struct PlanSample {
  PlanKey key;
  Timestamp started_at;
  int64_t micros;  // the time in the executor
  uint32_t flags;  // PlanFlag bits
  int32_t pid;
};

struct alignas(kCacheLine) PlanSampleQueue
    : boost::lockfree::spsc_queue<PlanSample, boost::lockfree::capacity<8>> {};

using OutlineText = FixedText<512>;

// A backend sends this along with a sample, unless the history already has both texts.
struct PlanTexts {
  uint64_t seq;  // the sequence number in the ring
  PlanKey key;
  uint64_t encoding;  // a pg_enc
  Charset charset;
  OutlineText outline;
  FixedText<kMaxStoredTextBytes> statement;  // always normalized
};

// The collector marks here the plans whose texts it has.
class KnownPlans {
 public:
  bool contains(const PlanKey& key) const { return tags_[index_of(key)].get() == tag_of(key); }
  void add(const PlanKey& key) { tags_[index_of(key)].set(tag_of(key)); }
  void remove(const PlanKey& key) { tags_[index_of(key)].set(0); }

 private:
  static constexpr size_t kSize = 4096;

  static size_t index_of(const PlanKey& key) { return AtomicWords<PlanKey>::hash(key) % kSize; }
  static uint32_t tag_of(const PlanKey& key) { return (AtomicWords<PlanKey>::hash(key) >> 32) | 1; }

  std::array<AtomicValue<uint32_t>, kSize> tags_;
};

struct PlanExchange {
  FixedRing<PlanTexts, 32> texts;
  KnownPlans known;
};

// ---- The series ----

// A call is "slow" if it took this many times as long as the calls with the statement's previous plan.
constexpr uint64_t kSlowCallFactor = 5;

// Fewer slow calls say too little about a plan.
constexpr uint64_t kMinSlowCalls = 3;

enum PlanValue : size_t {
  // These are sums.
  kPlanSamples,
  kPlanMicros,
  kSlowCalls,
  kSlowRunningCalls,  // calls that were slow before they had ended

  // These are maxima.
  kPlanLastSeen,           // a Timestamp
  kPlanFirstSeenInverted,  // kMaxTimestamp minus a Timestamp, so that the maximum is the earliest time
  kLongestRunningMicros,   // of the calls in kSlowRunningCalls
  kPlanValueCount,
};

// The collector remembers each statement's plans, so a window that begins after a change still has the facts
// from before that change.
struct PlanChange {
  Timestamp changed_at;  // zero unless the plan has replaced another
  uint64_t previous_plan_id;
  uint64_t previous_mean_micros;
  uint64_t previous_samples;
  uint32_t previous_flags;
};

struct PlanGroup {
  static constexpr BlockType kBlockType = kPlanBlock;
  static constexpr size_t kSumCount = kPlanLastSeen;
  static constexpr size_t kValueCount = kPlanValueCount;

  PlanKey key;
  uint32_t flags;  // PlanFlag bits
  PlanChange change;

  static constexpr MemberCounts kMembersAfterShortening{2, 2};

  template <class Self, class Visit>
  static void visit_members(Self& self, Visit visit) {
    visit(self.key.userid, self.key.datid, self.key.query_id, self.key.plan_id, self.flags,
          self.change.changed_at, self.change.previous_plan_id, self.change.previous_mean_micros,
          self.change.previous_samples, self.change.previous_flags);
  }
};

}  // namespace fastpaths
