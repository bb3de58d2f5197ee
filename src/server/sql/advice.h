// From the board's evidence to findings that a DBA can act on. advice_text.cpp words them.
#pragma once

#include "server/backend/attach.h"
#include "server/pg/containers.h"

namespace fastpaths {

enum class Kind : uint8_t {
  // About a table.
  kUnprunedPartitions,
  kPartitionRange,
  kGenericPlan,
  kPartitionRouting,
  kPlannerIndexes,
  kWrittenIndexes,
  kLongTransaction,
  kStaleSlots,
  kSlotGroup,
  kManyTables,
  // About more than that.
  kSetting,
  kOtherDatabase,
  kUnattributed,
};

struct Finding {
  Kind kind;
  Oid object;  // the root table, or the other database
  Oid table;   // the table under that root that overflowed most
  uint64_t overflows;
  uint64_t locked_partitions;
  uint64_t partitions;
};

using Findings = Vector<Finding>;

// Worst first.
Findings find_causes(const Counts& totals);

struct Advice {
  const char* kind;
  const char* object;  // null if it has been dropped meanwhile
  const char* text;
};

Advice advise(const Finding& finding, const Counts& totals);

}  // namespace fastpaths
