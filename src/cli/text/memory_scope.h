// Owns the temporary memory of pg_fastps, which the code that is shared with the server allocates. See
// history/temporary_memory.h.
#pragma once

#include <memory>

#include "history/temporary_memory.h"

namespace fastpaths {

// Frees the memory together with the temporary memory that is allocated now.
void adopt_as_temporary(std::unique_ptr<char[]> memory);

// Frees the temporary memory that is allocated during its lifetime. Memory that is allocated outside any
// scope stays until the program ends.
class TemporaryMemoryScope {
 public:
  TemporaryMemoryScope();
  TemporaryMemoryScope(const TemporaryMemoryScope&) = delete;
  TemporaryMemoryScope& operator=(const TemporaryMemoryScope&) = delete;
  ~TemporaryMemoryScope();

 private:
  size_t earlier_allocations_;
};

}  // namespace fastpaths
