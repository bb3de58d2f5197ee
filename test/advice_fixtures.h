// What the tests of the advice share.
#pragma once

#include <gtest/gtest.h>

#include "advice/evidence.h"
#include "cli/text/format.h"

namespace fastpaths {

inline testing::AssertionResult says(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos ? testing::AssertionSuccess()
                                              : testing::AssertionFailure() << text;
}

}  // namespace fastpaths
