// What the rules of the advice go by. Every name is quoted as an identifier, and null if there is none.
#pragma once

#include "advice/advice.h"
#include "advice/partition_pruning.h"
#include "board/diagnoses.h"
#include "board/lock_table.h"

namespace fastpaths {

// What a query's author would know it by.
struct QueryContext {
  const char* role;  // that logged in
  const char* view;
  const char* function;
  const char* signature;        // if only one function has that name
  bool has_only_generic_plans;  // that function, whatever plan_cache_mode says
  const char* trigger;
  const char* trigger_table;
  bool is_foreign_key_check;
  const char* foreign_key;
  const char* referencing;
  const char* referenced;
  const char* target;  // the table that the client's statement writes to
};

struct Evidence {
  Cause cause;
  bool is_mostly_advisory;
  DiagnosisTable::Values values;  // its sums are those of the window
  const char* other_database;     // then there are no other names
  QueryContext where;

  // The top of the tree that the sample is in.
  const char* table;
  bool is_catalog;
  bool is_in_partition;  // or in an heir
  int indexes;           // of the sample's table, if the sample is one of them

  // For a plan that is mostly one tree.
  const char* tree;
  uint64_t partitions;
  KeyLevel level;  // the one that matters most

  // For a failure: what a query takes that reads all of `table`, if that is a tree.
  uint64_t tree_locks;
};

// Of the evidence's table.
struct IndexUse {
  bool is_standby;
  const char* counted_since;  // null if that is not known
  const char* lacking_age;    // the age that the counts have yet to reach; null if they have
  const char* unused;         // a list of names; null if there is none
  bool is_partitioned;
};

// The server, and what it has counted in the window.
struct Workload {
  Format format;
  const char* since;
  bool is_exact;  // otherwise the counts of statements are lower bounds
  Counts totals;
  std::optional<uint64_t> waited_ms;  // by all, on LWLock:LockManager

  uint32_t level;
  bool slots_follow_setting;
  uint64_t max_locks;
  uint64_t lock_table_shares;
  uint64_t (*lock_memory)(uint64_t max_locks, bool slots_follow_setting);

  // Of the last failures.
  uint64_t holds_when_full;
  const char* holders;  // a sentence; null if they are not known
};

}  // namespace fastpaths
