// The rules of the advice about statements: from evidence to a kind of finding, and to its words.
#pragma once

#include "advice/evidence.h"

namespace fastpaths {

struct Rule {
  enum Trait : uint32_t {
    kNamesIndexes = 1,  // its words end with those that are unused
    kIsVague = 2,       // a statement's other findings explain it as well
    kIsFailure = 4,
    kIsShared = 8,  // all statements have one row
  };

  const char* kind;
  bool (*applies)(const Evidence&);
  Words (*advise)(const Evidence&, const Workload&);
  uint32_t traits = 0;

  bool has(Trait trait) const { return (traits & trait) != 0; }
};

// The first that applies.
const Rule& rule_for(const Evidence& evidence);

// What the row is about. Null if it has been dropped.
const char* object_of(const Evidence& evidence);

// Without what was measured. `index_use` is needed only if the rule names indexes.
Words words_for(const Evidence& evidence, const Workload& workload, const IndexUse& index_use);

}  // namespace fastpaths
