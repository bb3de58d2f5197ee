// Describes in words what a blocked process waits for, such as "AccessExclusiveLock on orders" or "a row of
// orders". The pg_fastps program shows these descriptions, and pg_fast_episodes() returns them.
#pragma once

#include "board/relation_names.h"

namespace fastpaths {

using WaitDescription = FixedText<1024>;

// Returns the key of an advisory lock, such as "42" or "(1, 2)". The text is NUL-terminated.
FixedText<32> describe_advisory_key(const WaitTarget& target);

// If `relation_name` is empty, the relation is shown by its OID or its filenode.
WaitDescription describe_wait_target(const WaitTarget& target, std::string_view relation_name);

// Returns the name of the report's relation, as our naming worker has looked it up in the relation's
// database. The result is zeroed if the wait concerns no relation, or if the name is not known.
inline RelationName find_awaited_relation_name(const RelationNames& names, const BlockerReport& report) {
  if (!report.target.relation) return {};
  Timestamp wait_start = report.target_since;
  if (is_about_short_wait(report))
    wait_start = RelationNames::start_for_short_wait(wait_start, /*is_for_lookup=*/false);
  return names.find(report.target.relation, wait_start);
}

// `relation` is the result of find_awaited_relation_name(). `display_name` is that relation's name, which the
// caller has converted to the encoding that it needs.
inline WaitDescription describe_blocked_wait(const BlockerReport& report, const RelationName& relation,
                                             std::string_view display_name) {
  WaitTarget target = report.target;
  // The report of a wait for a buffer pin has only a filenode, but the naming worker may have found the OID.
  if (target.relation.relid == 0) target.relation.relid = relation.relid;
  return describe_wait_target(target, display_name);
}

}  // namespace fastpaths
