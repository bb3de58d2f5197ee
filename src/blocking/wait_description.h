// What a process waits for, in words.
#pragma once

#include "board/relation_names.h"

namespace fastpaths {

using AwaitedText = FixedText<1024>;

// `name` is that of the relation, or empty to show its OID.
AwaitedText describe_awaited(const Awaited& awaited, std::string_view name);

inline RelationName name_for(const RelationNames& names, const Holdup& holdup) {
  return holdup.awaited.relation ? names.find(holdup.awaited.relation, holdup.since) : RelationName{};
}

// `name` is that of `found`, in whatever encoding is wanted.
inline AwaitedText describe_holdup(const Holdup& holdup, const RelationName& found, std::string_view name) {
  Awaited awaited = holdup.awaited;
  if (awaited.relation.relid == 0) awaited.relation.relid = found.relid;
  return describe_awaited(awaited, name);
}

}  // namespace fastpaths
