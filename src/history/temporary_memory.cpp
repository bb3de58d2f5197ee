// Builds texts in the memory that allocate_temporary() provides.
#include "history/temporary_memory.h"

#include <algorithm>
#include <cstdarg>
#include <cstdio>

namespace fastpaths {

const char* temporary_string(std::string_view text) {
  auto* copy = static_cast<char*>(allocate_temporary(text.size() + 1));
  copy[text.copy(copy, text.size())] = '\0';
  return copy;
}

// NOLINTBEGIN(clang-analyzer-*alist*): the analyzer does not see that va_start() initializes the list
const char* format(const char* pattern, ...) {
  va_list arguments;
  va_start(arguments, pattern);
  const size_t length = std::max(vsnprintf(nullptr, 0, pattern, arguments), 0);
  va_end(arguments);

  auto* text = static_cast<char*>(allocate_temporary(length + 1));
  text[0] = '\0';
  va_start(arguments, pattern);
  vsnprintf(text, length + 1, pattern, arguments);
  va_end(arguments);
  return text;
}
// NOLINTEND(clang-analyzer-*alist*)

}  // namespace fastpaths
