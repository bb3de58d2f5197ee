// Defines one row of pg_fast_advice() and the order of the rows, and formats the numbers in their text.
#pragma once

#include <optional>
#include <tuple>

#include "board/records.h"

namespace fastpaths {

// The function that builds every text: psprintf in the server, and a substitute in pg_fastps. The callers
// never free its results.
using Format __attribute__((format(printf, 1, 2))) = char* (*)(const char* format, ...);

// The type that %llu expects, which is not uint64_t on every platform.
using Count = unsigned long long;

enum class Severity {
  kFailing,   // statements got errors
  kWaiting,   // processes were seen to lose time
  kHarmless,  // neither errors nor lost time were seen
};
constexpr std::array<std::string_view, 3> kSeverityNames{"failing", "waiting", "harmless"};

// Every name in these texts is quoted as an identifier, so that a user can safely paste it into SQL.
struct AdviceText {
  const char* advice;         // what was measured, and what to do about it
  const char* fix = nullptr;  // an SQL command that carries out the advice, if there is such a command
};

// The members are the columns of pg_fast_advice(). A member that is null, empty or unset is shown as NULL.
struct Advice {
  Severity severity;
  const char* kind;
  const char* object;  // the table, setting, application or other thing that the row is about
  AdviceText text;
  std::optional<uint64_t> calls{};
  std::optional<uint64_t> overflows{};  // weak lock requests that found no free fast-path slot
  std::optional<uint64_t> waited_ms{};
  uint64_t query_id = 0;
  std::string_view query{};

  // This is not a column. A secondary row adds up other rows or describes their consequences, and so it comes
  // after the other rows of its severity.
  bool is_secondary = false;
};

inline Severity severity_of_wait(std::optional<uint64_t> waited_ms) {
  return waited_ms.value_or(0) != 0 ? Severity::kWaiting : Severity::kHarmless;
}

// Turns a number into a sort key that puts the largest numbers first.
constexpr uint64_t largest_first(uint64_t number) { return UINT64_MAX - number; }

inline std::string_view empty_if_null(const char* text) { return text != nullptr ? text : ""; }

// Orders the rows of pg_fast_advice(), with the most harmful first.
inline bool is_worse(const Advice& a, const Advice& b) {
  const auto sort_key = [](const Advice& row) {
    return std::tuple(row.severity, row.is_secondary, largest_first(row.waited_ms.value_or(0)),
                      largest_first(row.overflows.value_or(0)), largest_first(row.calls.value_or(0)),
                      std::string_view(row.kind), empty_if_null(row.object), row.query_id);
  };
  return sort_key(a) < sort_key(b);
}

// Returns a text such as "1 call" or "2 calls".
inline const char* count_with_noun(Format format, uint64_t count, const char* noun,
                                   const char* plural_ending = "s") {
  return format("%llu %s%s", Count{count}, noun, count == 1 ? "" : plural_ending);
}

// Returns a text such as "4100 ms" or "53 s".
inline const char* duration_text(Format format, uint64_t ms) {
  if (ms < 10'000) return format("%llu ms", Count{ms});
  return format("%llu s", Count{(ms + 500) / 1000});
}

// Returns a text such as "48 MB".
inline const char* size_text(Format format, uint64_t bytes) {
  constexpr uint64_t kMegabyte = 1 << 20;
  if (bytes < kMegabyte) return "under 1 MB";
  return format("%llu MB", Count{(bytes + kMegabyte / 2) / kMegabyte});
}

}  // namespace fastpaths
