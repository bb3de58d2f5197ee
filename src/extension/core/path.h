// An event that happens in every statement is handled by one template with two instances.
//
// The fast path makes no call, so its hook needs no stack frame. Where it would have to, it returns false,
// having done nothing that the slow path will not do alike, and the hook gives the same event to the slow
// path. That always returns true. test/paths_test.cpp holds the two to the same results.
#pragma once

namespace fastpaths {

enum class Path { kFast, kSlow };

}  // namespace fastpaths
