// Defines one row of pg_fast_advice() and the order of the rows.
#pragma once

#include <optional>
#include <tuple>

#include "advice/lost_time.h"
#include "advice/phrases.h"
#include "board/records.h"

namespace fastpaths {

enum class Severity {
  kFailing,   // statements or connections got errors
  kWaiting,   // processes were seen to lose much time
  kWarning,   // little or no time has been lost yet, but it will be if this goes on
  kHarmless,  // little or no time was lost
};

inline std::string_view severity_name(Severity severity) {
  constexpr std::array<std::string_view, 4> kNames{"failing", "waiting", "warning", "harmless"};
  return kNames[static_cast<size_t>(severity)];
}

inline Severity waiting_if(bool is_serious) { return is_serious ? Severity::kWaiting : Severity::kHarmless; }

// Every name in these texts is quoted as an identifier, so that a user can safely paste it into SQL.
struct AdviceText {
  const char* advice;         // what was measured, and what to do about it
  const char* fix = nullptr;  // an SQL command that carries out the advice, if there is such a command

  // The two parts of `advice`, which the HTML report shows apart. Both are null if the text has no such
  // parts.
  const char* facts = nullptr;
  const char* remedy = nullptr;
};

// Joins the sentences that say what happened and those that say what to do. Null sentences are left out.
inline AdviceText explain(std::initializer_list<const char*> facts, std::initializer_list<const char*> remedy,
                          const char* fix = nullptr) {
  AdviceText text{/*advice=*/nullptr, fix, join_sentences(facts), join_sentences(remedy)};
  text.advice = join_sentences({text.facts, text.remedy});
  return text;
}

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

  // ---- The remaining members are not columns ----

  Periods periods{};              // when it happened; empty if the row is about the whole window
  const char* culprit = nullptr;  // who caused it, such as "pid 7 of the application web (role ann)"

  // A secondary row adds up other rows or describes their consequences, and so it comes after the other rows
  // of its severity.
  bool is_secondary = false;

  // This orders the rows that have lost no time, for example by the age of an xmin.
  uint64_t size = 0;
};

using AdviceRows = TempVector<Advice>;

// Turns a number into a sort key that puts the largest numbers first.
constexpr uint64_t largest_first(uint64_t number) { return UINT64_MAX - number; }

// Orders the rows with the most harmful first. The kind and the object come last, because the catalog can
// make them more precise, and the order must be the same without a catalog.
inline bool is_worse(const Advice& a, const Advice& b) {
  const auto sort_key = [](const Advice& row) {
    return std::tuple(row.severity, row.is_secondary, largest_first(row.waited_ms.value_or(0)),
                      largest_first(row.overflows.value_or(0)), largest_first(row.size),
                      largest_first(row.calls.value_or(0)), row.query_id, std::string_view(row.kind),
                      empty_if_null(row.object));
  };
  return sort_key(a) < sort_key(b);
}

}  // namespace fastpaths
