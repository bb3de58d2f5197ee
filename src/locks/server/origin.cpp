// See origin.h.
#include "locks/server/origin.h"

#include "locks/error_context.h"
#include "pg/containers.h"

namespace fastpaths {
namespace {

// A function's own entry is among the innermost: only that of its query can be inside it.
constexpr int kMostContexts = 3;

// As GET DIAGNOSTICS does, but one entry at a time, so that a query's text cannot pass for a function's line.
std::string_view line_of(const ErrorContextCallback* entry) {
  if (entry == nullptr || entry->callback == ParamsErrorCallback) return "";
  ErrorContextCallback alone{nullptr, entry->callback, entry->arg};
  ErrorContextCallback* const stack = std::exchange(error_context_stack, &alone);
  const char* line = GetErrorContextStack();
  error_context_stack = stack;
  return line != nullptr ? line : "";
}

Name innermost_function() {
  const ErrorContextCallback* entry = error_context_stack;
  for (int depth = 0; entry != nullptr && depth < kMostContexts; ++depth, entry = entry->previous)
    if (const Name name = function_in_context(line_of(entry)); !name.empty()) return name;
  return {};
}

// The triggers that a cascade fires run in that mode too. The server's own queries spell their operators out.
bool is_query_of_foreign_key() {
  return InNoForceRLSOperation() && line_of(error_context_stack).find(" OPERATOR(") != std::string_view::npos;
}

Oid table_being_written() {
  for (const auto* plan : Each<PlannedStmt>(ActivePortal != nullptr ? ActivePortal->stmts : NIL))
    if (const Oid target = first_target(plan)) return target;
  return InvalidOid;
}

}  // namespace

Origin origin_of_query() {
  Origin origin{};
  if (is_query_of_foreign_key())
    origin.is_foreign_key_check = 1;
  else
    origin.function = innermost_function();
  if (origin.is_foreign_key_check != 0 || !origin.function.empty()) origin.target = table_being_written();
  return origin;
}

}  // namespace fastpaths
