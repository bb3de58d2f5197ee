// Defines pg_fastps's versions of the two functions that history/temporary_memory.h leaves to each program.
#include "cli/text/memory_scope.h"

namespace fastpaths {
namespace {

std::vector<std::unique_ptr<char[]>> temporary_allocations;

}  // namespace

void* allocate_temporary(size_t bytes) { return temporary_allocations.emplace_back(new char[bytes]).get(); }

void adopt_as_temporary(std::unique_ptr<char[]> memory) {
  temporary_allocations.push_back(std::move(memory));
}

void check_for_cancel() {}

TemporaryMemoryScope::TemporaryMemoryScope() : earlier_allocations_(temporary_allocations.size()) {}

TemporaryMemoryScope::~TemporaryMemoryScope() { temporary_allocations.resize(earlier_allocations_); }

}  // namespace fastpaths
