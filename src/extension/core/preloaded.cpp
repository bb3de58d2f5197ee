// See preloaded.h.
#include "extension/core/preloaded.h"

namespace fastpaths {
namespace {

bool is_preloaded_copy;

// As the server spelled it, which finds the loaded copy even when the file has gone. Copies of different
// versions meet here, so it stays a plain string.
char*& preloaded_path() {
  return *reinterpret_cast<char**>(find_rendezvous_variable("pg_fastpaths preloaded"));
}

}  // namespace

bool claim_preloading() {
  const char* path = platform::library_path(&is_preloaded_copy);
  if (preloaded_path() != nullptr) {
    if (!IsUnderPostmaster)
      ereport(
          WARNING,
          errmsg("pg_fastpaths is already loaded from \"%s\", so \"%s\" is ignored", preloaded_path(), path),
          errhint("List it only once in shared_preload_libraries."));
    return false;
  }
  preloaded_path() = MemoryContextStrdup(TopMemoryContext, path);
  is_preloaded_copy = true;
  return true;
}

bool is_preloaded() { return is_preloaded_copy; }

void* entry_in_other_copy(const char* name) {
  if (is_preloaded_copy || preloaded_path() == nullptr) return nullptr;
  return load_external_function(preloaded_path(), name, true, nullptr);
}

void name_library(BackgroundWorker& worker) {
  const bool fits = strlen(preloaded_path()) < sizeof worker.bgw_library_name;  // 96 bytes before 17
  snprintf(worker.bgw_library_name, sizeof worker.bgw_library_name, "%s",
           fits ? preloaded_path() : "pg_fastpaths");
}

}  // namespace fastpaths
