// Follows each holder of the xmin horizon or of WAL through a window of the activity history, and describes
// it.
#pragma once

#include "advice/advice_context.h"

namespace fastpaths {

// One transaction, replication slot or standby.
struct Holder {
  const HolderGroup* group;  // of its latest sample
  SeriesValues latest;       // indexed by HolderValue
  SeriesValues maxima;
  Periods periods;

  Timestamp last_seen() const { return static_cast<Timestamp>(latest[kHolderSeenAt]); }
  Timestamp since() const { return static_cast<Timestamp>(latest[kHolderSince]); }
  uint64_t oldest_age() const { return std::max(maxima[kXminAge], maxima[kCatalogXminAge]); }
  Statement statement() const { return {group->userid, group->datid, group->statement}; }
};

// Returns the holders that the reader may see, the one with the oldest xmin first.
TempVector<Holder> find_holders_of_horizon(const AdviceContext& context);

// Whether the holder was still there at the end of the window.
bool has_lasted_to_end(const Holder& holder, const AdviceContext& context);

// Returns a text such as "pid 7 of the application web (role ann, database shop)" or "the replication slot
// s1".
const char* describe_holder(const Holder& holder);

// Returns the value for the column "object" that stands for the holder.
const char* holder_object(const Holder& holder);

// Returns SQL that ends the holder's session if that is still idle in the same transaction, or else null.
const char* sql_to_end_idle_holder(const Holder& holder, const AdviceContext& context);

}  // namespace fastpaths
