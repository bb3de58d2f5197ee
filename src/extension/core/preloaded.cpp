// A process can load our library from more than one file. A rendezvous variable holds the path of the copy
// that was preloaded, so that any other copy can forward its calls there.
#include "extension/core/preloaded.h"

namespace fastpaths {
namespace {

bool this_copy_is_preloaded;

// The path is exactly the string under which the server loaded the library. Given that string, the server
// finds the loaded copy even if the file has been removed. Other versions of our library read this variable
// too, so it must stay a plain string.
char*& preloaded_path() {
  return *reinterpret_cast<char**>(find_rendezvous_variable("pg_fastpaths preloaded"));
}

}  // namespace

bool register_as_preloaded_copy() {
  // The address of any of our variables identifies this copy of the library.
  const char* own_path = platform::library_path(&this_copy_is_preloaded);
  if (preloaded_path() == nullptr) {
    preloaded_path() = MemoryContextStrdup(TopMemoryContext, own_path);
    this_copy_is_preloaded = true;
    return true;
  }

  // With EXEC_BACKEND, each child would repeat the postmaster's warning.
  if (!IsUnderPostmaster) {
    ereport(WARNING,
            errmsg("pg_fastpaths is already loaded from \"%s\", so \"%s\" is ignored", preloaded_path(),
                   own_path),
            errhint("List it only once in shared_preload_libraries."));
  }
  return false;
}

bool is_preloaded_copy() { return this_copy_is_preloaded; }

void* find_forwarding_target(const char* function_name) {
  if (this_copy_is_preloaded || preloaded_path() == nullptr) return nullptr;
  return load_external_function(preloaded_path(), function_name, /*signalNotFound=*/true,
                                /*filehandle=*/nullptr);
}

void set_worker_library_name(BackgroundWorker& worker) {
  // Before PostgreSQL 17, bgw_library_name has only 96 bytes. If the path does not fit, we use the bare name.
  // That may load a second copy, which forwards the call.
  const bool path_fits = strlen(preloaded_path()) < sizeof worker.bgw_library_name;
  const char* library = path_fits ? preloaded_path() : "pg_fastpaths";
  snprintf(worker.bgw_library_name, sizeof worker.bgw_library_name, "%s", library);
}

}  // namespace fastpaths
