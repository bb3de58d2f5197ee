// What a process waits for, in words.
#pragma once

#include "board/holdups.h"

namespace fastpaths {

using AwaitedText = FixedText<1024>;

// `name` is that of the relation, or empty to show its OID.
AwaitedText describe_awaited(const Awaited& awaited, std::string_view name);

}  // namespace fastpaths
