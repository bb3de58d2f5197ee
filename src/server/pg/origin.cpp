// See origin.h.
#include "server/pg/origin.h"

#include "model/error_context.h"
#include "server/pg/lists.h"

namespace fastpaths {
namespace {

// A function's own entry is among the innermost: only that of its query can be inside it.
constexpr int kMostContexts = 3;

// As GET DIAGNOSTICS does, but one entry at a time, so that a query's text cannot pass for a function's line.
Name innermost_function() {
  ErrorContextCallback* const stack = error_context_stack;
  const ErrorContextCallback* entry = stack;
  for (int depth = 0; entry != nullptr && depth < kMostContexts; ++depth, entry = entry->previous) {
    if (entry->callback == ParamsErrorCallback) continue;
    ErrorContextCallback alone{nullptr, entry->callback, entry->arg};
    error_context_stack = &alone;
    const char* line = GetErrorContextStack();
    error_context_stack = stack;
    if (const Name name = function_in_context(line != nullptr ? line : ""); !name.empty()) return name;
  }
  return {};
}

Oid table_being_written() {
  for (const auto* plan : Each<PlannedStmt>(ActivePortal != nullptr ? ActivePortal->stmts : NIL))
    if (const Oid target = first_target(plan)) return target;
  return InvalidOid;
}

}  // namespace

Origin origin_of_query() {
  Origin origin{};
  // Only the queries of foreign keys run in that mode.
  if (InNoForceRLSOperation())
    origin.is_foreign_key_check = 1;
  else
    origin.function = innermost_function();
  if (origin.is_foreign_key_check != 0 || !origin.function.empty()) origin.target = table_being_written();
  return origin;
}

}  // namespace fastpaths
