// A row of advice, and the order of rows.
#pragma once

#include <optional>
#include <tuple>

#include "board/records.h"

namespace fastpaths {

// Like psprintf. Nothing frees its results.
using Format __attribute__((format(printf, 1, 2))) = char* (*)(const char* format, ...);
using Count = unsigned long long;  // for %llu

enum class Severity { kFailing, kWaiting, kHarmless };
constexpr std::array<std::string_view, 3> kSeverityNames{"failing", "waiting", "harmless"};

// Every name in them is quoted as an identifier, so what they suggest can be run.
struct Words {
  const char* advice;
  const char* fix = nullptr;
};

struct Advice {
  Severity severity;
  const char* kind;
  const char* object;  // null if it has no name
  Words words;
  std::optional<uint64_t> calls{}, overflows{}, waited_ms{};
  uint64_t query_id = 0;
  std::string_view query{};
  bool is_summary = false;  // it counts what other rows do, and comes after them
};

inline Severity severity_of(std::optional<uint64_t> waited_ms) {
  return waited_ms.value_or(0) != 0 ? Severity::kWaiting : Severity::kHarmless;
}

inline bool is_worse(const Advice& a, const Advice& b) {
  const auto rank = [](const Advice& row) {
    return std::tuple(row.severity, row.is_summary, ~row.waited_ms.value_or(0), ~row.overflows.value_or(0),
                      ~row.calls.value_or(0), std::string_view(row.kind),
                      std::string_view(row.object != nullptr ? row.object : ""), row.query_id);
  };
  return rank(a) < rank(b);
}

// Such as "1 call" and "2 calls".
inline const char* counted(Format format, uint64_t count, const char* noun, const char* ending = "s") {
  return format("%llu %s%s", Count{count}, noun, count == 1 ? "" : ending);
}

inline const char* duration_text(Format format, uint64_t ms) {
  return ms < 10'000 ? format("%llu ms", Count{ms}) : format("%llu s", Count{(ms + 500) / 1000});
}

inline const char* size_text(Format format, uint64_t bytes) {
  constexpr uint64_t kMegabyte = 1 << 20;
  return bytes < kMegabyte ? "under 1 MB" : format("%llu MB", Count{(bytes + kMegabyte / 2) / kMegabyte});
}

}  // namespace fastpaths
