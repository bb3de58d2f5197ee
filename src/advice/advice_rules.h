// Declares the rules that turn the evidence about one statement into a kind of advice, such as
// "generic_plan", and into the text for that kind. docs/locks.md lists the kinds.
#pragma once

#include "advice/evidence.h"

namespace fastpaths {

struct Rule {
  enum Flag : uint32_t {
    // The text ends with the table's unused indexes.
    kListsUnusedIndexes = 1,
    // The rule says little more than "the statement takes many locks". Another cause in the same statement
    // may be the real explanation, and the table is only one example of the tables that were locked.
    kIsUnspecific = 2,
    // The statement failed with an error.
    kIsFailure = 4,
    // All statements that match the rule share one row of advice.
    kCombinesStatements = 8,
  };

  const char* kind;
  bool (*applies)(const Evidence&);
  AdviceText (*advise)(const Evidence&, const Workload&);  // null for a failure; see full_lock_table.h
  uint32_t flags = 0;

  bool has(Flag flag) const { return (flags & flag) != 0; }
};

// Returns the first rule that applies. There always is one.
const Rule& rule_for(const Evidence& evidence);

// Returns the value of the "object" column, or null if the object has been dropped.
const char* advice_object(const Evidence& evidence);

// Returns the explanation and the recommendation, without the measured counts and wait times. `index_usage`
// is read only if the rule has the flag kListsUnusedIndexes, and `lists_indexes` is true.
AdviceText advice_text(const Evidence& evidence, const Workload& workload, const IndexUsage& index_usage,
                       bool lists_indexes = true);

}  // namespace fastpaths
