// Defines the input of the advice about locks. The files in advice/server fill these structs from our shared
// memory and the catalogs, so that the rules need no server and can be unit-tested.
//
// Every name in these structs is quoted as an identifier, and is null if it is unknown or does not apply.
#pragma once

#include "advice/advice.h"
#include "advice/partition_pruning.h"
#include "board/diagnoses.h"
#include "board/lock_table.h"
#include "board/series_records.h"

namespace fastpaths {

// Where a query came from. The query that overflowed the fast-path slots may be nested inside the client's
// statement.
struct QueryContext {
  const char* role;           // the role that logged in
  const char* written_table;  // the table that the client's statement writes to
  const char* view;           // the outermost view that the query reads

  const char* function;            // the function that contains the query
  const char* function_signature;  // for ALTER FUNCTION; set only if a single function has that name
  bool has_only_generic_plans;     // the function gets generic plans, whatever plan_cache_mode says
  const char* trigger;             // the trigger that called the function
  const char* trigger_table;

  bool is_foreign_key_check;
  const char* foreign_key;
  const char* referencing_table;
  const char* referenced_table;
};

// What is known about one diagnosis, which is one cause of a statement's overflows or failures.
struct Evidence {
  OverflowCause cause;
  DiagnosisTable::Values values;  // the counts in here cover only the time window of the advice

  // This is set if the statement ran in another database. We cannot read that database's catalogs, so all
  // other names are then null.
  const char* other_database;

  // The reader has no connection. Of the names, only the table and the function are then set, and the table
  // may be given by its OID. `column_tests` combines the ColumnTest bits of all conditions of the plan.
  bool lacks_catalog;
  uint16_t column_tests;

  QueryContext context;

  // The table on which locks overflowed or, for a partition or an inheritance child, its top-most parent.
  const char* table;

  // A diagnosis names one of the relations that overflowed as an example, and these describe that relation.
  // They are not set if the cause is a table with many partitions, inheritance children or chunks.
  bool is_catalog;
  bool is_in_partition;  // the relation belongs to a partition or an inheritance child
  int index_count;       // if the relation is an index, the number of indexes on its table; otherwise zero

  // These are set if the cause is a table with many partitions, inheritance children or chunks.
  const char* parent_table;    // the parent that the query names, which may be below `table`
  uint64_t partition_count;    // the partitions or inheritance children below that parent
  bool has_chunks;             // the children are the chunks of a hypertable of TimescaleDB
  PartitionLevel worst_level;  // the level of partitioning to advise on; only for kManyPartitions

  // These are set for a statement that failed because the shared lock table was full.
  LockUser lock_user;
  // The number of locks that a query on all partitions of `table` takes, including those on indexes. It is
  // zero unless those partitions filled the lock table.
  uint64_t whole_tree_locks;
};

// What the scan counts say about the indexes of a table.
struct IndexUsage {
  bool is_standby;                    // if this is set, the other members are left unset
  const char* counted_since;          // the time since which scans are known to have been counted, or null
  const char* required_age_if_unmet;  // the value of unused_index_age if counted_since is too recent; or null
  const char* unused_indexes;         // a comma-separated list, or null
  bool is_partitioned;
};

// The server's settings, and its totals for the time window of the advice.
struct Workload {
  LockSettings settings;

  const char* since;  // the start of the window, as text
  bool is_exact;      // if this is false, the counts are lower bounds
  Counts totals;
  std::optional<uint64_t> waited_ms;  // all waits on LWLock:LockManager; unset if they were not sampled
  uint64_t least_serious_wait_ms;     // a row with less of these waits is harmless

  // These are from the times at which the shared lock table was full.
  uint64_t locks_when_full;       // the entries that all backends together had in the table
  std::string_view lock_holders;  // a list of the main holders, as in DiagnosisGroup

  Severity severity_of_wait(std::optional<uint64_t> ms) const {
    return waiting_if(ms.value_or(0) >= least_serious_wait_ms);
  }
};

}  // namespace fastpaths
