// The rules of the advice: from evidence to a kind of finding, and from a finding to its words.
#pragma once

#include "board/overflow_tables.h"
#include "board/records.h"

namespace fastpaths {

// What some overflows have been counted under.
enum class Scope : uint8_t {
  kTree,      // plans that fanned out over a partitioned or inherited table
  kRelation,  // one table or index
  kServer,
  kOtherDatabase,
  kNothing,  // the table of relations was full
};

struct Evidence {
  Scope scope;
  Cause cause;
  uint64_t overflows;

  // For a tree.
  uint64_t locked_partitions;
  uint64_t partitions;

  // For a relation.
  bool is_in_partition;  // or in a child by inheritance
  bool tree_has_finding;
  int indexes;  // of the table, if the relation is one of them

  // For the server.
  bool would_more_slots_help;
};

// The server's counters since the last reset, and its slots.
struct Workload {
  Counts totals;
  uint32_t level;
  bool slots_follow_setting;
};

Evidence evidence_of(const Workload& workload);

struct Rule;

struct Finding {
  const Rule* rule;
  uint32_t object;  // the root table, or the other database
  uint32_t table;   // the table under that root that overflowed most
  Evidence evidence;
};

// Like psprintf. Nothing frees its results.
using Format __attribute__((format(printf, 1, 2))) = char* (*)(const char* format, ...);

// What the words may draw on. Every name is quoted as an identifier, so what they suggest can be run.
struct Subject {
  const Finding& finding;
  const Workload& workload;
  const char* name;  // of the object
  int indexes;       // of the finding's table
  Format format;
};

struct Rule {
  const char* kind;
  Scope scope;
  bool (*applies)(const Evidence&);
  const char* (*advise)(const Subject&);
  bool names_unused_indexes = false;
  const char* setting = nullptr;  // the object, if that is a setting
  const char* kind_before_18 = nullptr;
};

// The first that applies. Null if the overflows need no finding of their own.
const Rule* rule_for(const Evidence& evidence);

// Leaves one finding for each rule and object, worst first, and returns how many that is.
size_t rank_findings(Finding* findings, size_t count, void (*pause)());

// Of the finding's object.
struct IndexUse {
  bool is_standby;
  const char* counted_since;  // null if that is not known
  const char* lacking_age;    // the age that the counts have yet to reach; null if they have
  const char* unused;         // a list of names; null if there is none
  bool is_partitioned;
};

const char* kind_of(const Subject& subject);

// `index_use` is needed only if the rule names unused indexes.
const char* advice_for(const Subject& subject, const IndexUse& index_use);

}  // namespace fastpaths
