// What a process waits for, in words.
#pragma once

#include "board/relation_names.h"

namespace fastpaths {

using WaitDescription = FixedText<1024>;

// `name` is that of the relation, or empty to show its OID.
WaitDescription describe_wait_target(const WaitTarget& awaited, std::string_view name);

inline RelationName relation_name_for(const RelationNames& names, const BlockerReport& blocker_report) {
  return blocker_report.awaited.relation ? names.find(blocker_report.awaited.relation, blocker_report.since)
                                         : RelationName{};
}

// `name` is that of `found`, in whatever encoding is wanted.
inline WaitDescription describe_blocked_wait(const BlockerReport& blocker_report, const RelationName& found,
                                             std::string_view name) {
  WaitTarget awaited = blocker_report.awaited;
  if (awaited.relation.relid == 0) awaited.relation.relid = found.relid;
  return describe_wait_target(awaited, name);
}

}  // namespace fastpaths
