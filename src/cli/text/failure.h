// How pg_fastps ends.
#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>
#include <vector>

namespace fastpaths {

enum ExitStatus : int { kSuccess = 0, kNothingMatched = 1, kFailure = 2 };

// Ends the program with kFailure. The message names the cause.
class Failure : public std::runtime_error {
 public:
  template <class... Args>
  explicit Failure(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}

  std::vector<std::string> reasons;  // printed before the message, each on its own line
};

template <class AnyFailure>
AnyFailure with_reasons(AnyFailure failure, const std::vector<std::string>& reasons) {
  failure.reasons = reasons;
  return failure;
}

}  // namespace fastpaths
