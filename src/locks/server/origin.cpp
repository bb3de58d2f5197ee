// Finds the origin of the current query by reading error_context_stack, where each running function has a
// callback that produces its line of an error's CONTEXT.
#include "locks/server/origin.h"

#include "locks/error_context.h"
#include "pg/containers.h"

namespace fastpaths {
namespace {

// If a function runs the query, the function's callback is near the top of the stack, below only the few
// callbacks of the query itself. So the search stops after this many.
constexpr int kMaxContextCallbacks = 3;

// Returns the CONTEXT line of one callback, by the means that GET DIAGNOSTICS uses. The callbacks are run one
// at a time, because in their combined output a line of a query's text could look like a function's line.
[[gnu::hot]] std::string_view context_line_of(const ErrorContextCallback* callback) {
  if (callback == nullptr) return "";
  // This callback would only list the values of the client's parameters.
  if (callback->callback == ParamsErrorCallback) return "";

  ErrorContextCallback single_callback = *callback;
  single_callback.previous = nullptr;

  ErrorContextCallback* const saved_stack = error_context_stack;
  error_context_stack = &single_callback;
  const char* line = GetErrorContextStack();
  error_context_stack = saved_stack;
  return line != nullptr ? line : "";
}

// ---- Lines that lc_messages has translated ----

// One of the server's messages for a running function.
struct ContextMessage {
  const char* language;  // every translation of the message has this word
  const char* text_domain;
  FunctionNameForm form;
  const char* format;  // its arguments are the function, and then perhaps a number and a string
};

constexpr std::array<ContextMessage, 6> kContextMessages{{
    {"PL/pgSQL", PG_TEXTDOMAIN("plpgsql"), FunctionNameForm::kSignature,
     "PL/pgSQL function %s line %d at %s"},
    {"PL/pgSQL", PG_TEXTDOMAIN("plpgsql"), FunctionNameForm::kSignature, "PL/pgSQL function %s line %d %s"},
    {"SQL", PG_TEXTDOMAIN("postgres"), FunctionNameForm::kBareName, "SQL function \"%s\" statement %d"},
    {"SQL", PG_TEXTDOMAIN("postgres"), FunctionNameForm::kBareName, "SQL function \"%s\" during startup"},
    {"PL/Python", PG_TEXTDOMAIN("plpython"), FunctionNameForm::kBareName, "PL/Python function \"%s\""},
    {"PL/Perl", PG_TEXTDOMAIN("plperl"), FunctionNameForm::kBareName, "PL/Perl function \"%s\""},
}};

// An error context callback that writes an example of a ContextMessage.
void write_example_line(void* argument) {
  const auto& message = *static_cast<const ContextMessage*>(argument);
  set_errcontext_domain(message.text_domain);
  errcontext_msg(message.format, kExampleName.data(), 0, kExampleArgument.data());
}

[[gnu::noinline]] Name function_name_in_any_translation(std::string_view line) {
  for (ContextMessage message : kContextMessages) {
    if (line.find(message.language) == std::string_view::npos) continue;
    const ErrorContextCallback example{/*previous=*/nullptr, write_example_line, &message};
    const Name name = function_name_in_translated_line(line, context_line_of(&example), message.form);
    if (!name.empty()) return name;
  }
  return {};
}

// Looking up the translations is slow. So they are tried last, and not for the English line of a query.
Name function_name_in_line(std::string_view line) {
  if (line.empty() || starts_with(line, "SQL statement \"")) return {};
  const Name name = function_name_in_english_line(line);
  return name.empty() ? function_name_in_any_translation(line) : name;
}

// ---- The origin ----

Name innermost_function_name() {
  const ErrorContextCallback* callback = error_context_stack;
  for (int depth = 0; callback != nullptr && depth < kMaxContextCallbacks; ++depth) {
    const Name name = function_name_in_line(context_line_of(callback));
    if (!name.empty()) return name;
    callback = callback->previous;
  }
  return {};
}

// ri_triggers.c runs its queries with SECURITY_NOFORCE_RLS, but so do the user's triggers that a cascading
// action fires. The queries of ri_triggers.c differ in that they write each operator as OPERATOR(...).
bool is_foreign_key_query() {
  return InNoForceRLSOperation() &&
         context_line_of(error_context_stack).find(" OPERATOR(") != std::string_view::npos;
}

// Returns the first table that the client's statement writes to, or InvalidOid.
Oid top_level_target_table() {
  if (ActivePortal == nullptr) return InvalidOid;
  for (const auto* plan : ListElements<PlannedStmt>(ActivePortal->stmts)) {
    const Oid target = first_result_relation(plan);
    if (OidIsValid(target)) return target;
  }
  return InvalidOid;
}

}  // namespace

[[gnu::hot]] QueryOrigin origin_of_query() {
  QueryOrigin origin{};
  if (is_foreign_key_query()) {
    origin.is_foreign_key_check = 1;
  } else {
    origin.function = innermost_function_name();
  }
  const bool is_nested_query = origin.is_foreign_key_check != 0 || !origin.function.empty();
  if (is_nested_query) origin.written_table = top_level_target_table();
  return origin;
}

}  // namespace fastpaths
