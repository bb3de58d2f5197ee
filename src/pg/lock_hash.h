// Hashes for the backend's private tables of locks and relations that are cheaper than the server's
// general-purpose one.
#pragma once

#include <cstdint>

namespace fastpaths {

// `low` and `high` are the halves of a lock tag. Dynahash picks a bucket by the low bits of the result, and a
// product is well mixed only in its high ones, hence the rotation and the shift.
inline uint32_t hash_lock(uint64_t low, uint64_t high, uint32_t mode) {
  const uint64_t folded = (low >> 32 | low << 32) + high * 0xff51afd7ed558ccd + (uint64_t{mode} << 24);
  return static_cast<uint32_t>(folded * 0x9e3779b97f4a7c15 >> 40);
}

inline uint32_t hash_oid(uint32_t oid) { return static_cast<uint32_t>(oid * 0x9e3779b97f4a7c15 >> 40); }

}  // namespace fastpaths
