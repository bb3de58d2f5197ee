// Declares the advice about errors: deadlocks, conflicts with WAL replay, and faults of the server.
#pragma once

#include "advice/blame_causes.h"

namespace fastpaths {

// The errors of one kind that the reader may see.
struct ErrorTotals {
  uint64_t count = 0;
  Periods periods;
  Tally<Statement> statements;
  Tally<std::tuple<std::string_view, std::string_view, std::string_view>>
      clients;  // application, role, database

  void add(const ErrorGroup& group, const Series<ErrorGroup>::Sample& sample);

  // Returns a sentence that names the client with the most errors, or null.
  const char* describe_clients() const;

  // Describes the client that got most of the errors. Returns null if none is known.
  const char* main_client() const;
};

ErrorTotals sum_errors(ErrorKind kind, const AdviceContext& context);

// Returns a row with the severity "failing", the number of errors and the statement that failed most often.
Advice advice_about_errors(const char* kind, const char* object, const AdviceText& text,
                           const ErrorTotals& errors, const AdviceContext& context);

// `causes` says who blocked the statements that failed.
void add_error_advice(const TempVector<BlameCause>& causes, const AdviceContext& context, AdviceRows& rows);

}  // namespace fastpaths
