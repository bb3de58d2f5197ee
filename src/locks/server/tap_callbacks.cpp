// See lock_tap.h.
#include "locks/server/tap_callbacks.h"

#include "extension/core/globals.h"

namespace fastpaths {
namespace {

[[gnu::hot, gnu::noinline]] void* notice_and_return(void* entry) {
  backend.notice_work();
  return entry;
}

void* noticed(void* entry) { return backend.statement().awaits_work() ? notice_and_return(entry) : entry; }

[[gnu::noinline]] void* on_new_entry_slow(LOCALLOCK* entry) {
  backend.lock_entered<Path::kSlow>(*entry);
  return noticed(entry);
}

[[gnu::noinline]] int on_found_slow(const LOCALLOCK& entry) {
  backend.lock_found<Path::kSlow>(entry);
  return 0;
}

[[gnu::noinline]] int on_removal_slow(const LOCALLOCK& entry) {
  backend.lock_removed<Path::kSlow>(entry);
  return 0;
}

}  // namespace

// Dynahash copies a key only into a new entry.
[[gnu::hot]] void* on_new_entry(void* destination, const void* key, size_t /*size*/) {
  auto* entry = static_cast<LOCALLOCK*>(destination);
  memcpy(&entry->tag, key, sizeof entry->tag);
  return backend.lock_entered<Path::kFast>(*entry) ? noticed(entry) : on_new_entry_slow(entry);
}

[[gnu::hot]] int on_match(const void* stored, const void* wanted, size_t /*size*/) {
  const auto& entry = *static_cast<const LOCALLOCK*>(stored);
  // RemoveLocalLock looks an entry up by the entry's own key.
  if (stored == wanted) return backend.lock_removed<Path::kFast>(entry) ? 0 : on_removal_slow(entry);
  if (memcmp(stored, wanted, sizeof entry.tag) != 0) return 1;
  return backend.lock_found<Path::kFast>(entry) ? 0 : on_found_slow(entry);
}

void* only_notice(void* destination, const void* key, size_t size) {
  backend.notice_work();
  return memcpy(destination, key, size);
}

}  // namespace fastpaths
