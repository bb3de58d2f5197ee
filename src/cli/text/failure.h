// How pg_fastps ends.
#pragma once

#include <fmt/core.h>

#include <stdexcept>

namespace fastpaths {

enum ExitStatus : int { kSuccess = 0, kNothingMatched = 1, kFailure = 2 };

// Ends the program with kFailure. The message names the cause.
class Failure : public std::runtime_error {
 public:
  template <class... Args>
  explicit Failure(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

}  // namespace fastpaths
