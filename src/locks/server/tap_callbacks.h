// The lock tap: callbacks for the backend's private LOCALLOCK table, which see every request and release.
// local_locks.h puts them in place.
//
// They run inside the lock manager, so they never allocate, lock or ereport.
#pragma once

#include <cstddef>

namespace fastpaths {

// In place of the table's key copy and its match.
void* on_new_entry(void* destination, const void* key, size_t size);
int on_match(const void* stored, const void* wanted, size_t size);

// A key copy that counts nothing, and only tells of a statement's first lock.
void* only_notice(void* destination, const void* key, size_t size);

}  // namespace fastpaths
