// See shortcuts.h.
#include "pg/shortcuts.h"

#include "pg/lock_hash.h"
#include "pg/private_table.h"

namespace fastpaths {
namespace {

// ---- Relations ----

struct Entry {
  Oid relid;
  Relation relation;
};

// At a login it has only the shared catalogs and their indexes.
constexpr long kMostEntries = 128;

Oid oid_at(const void* key) { return *static_cast<const Oid*>(key); }
[[gnu::hot]] uint32 hash_key(const void* key, Size /*size*/) { return hash_oid(oid_at(key)); }
[[gnu::hot]] int match_keys(const void* a, const void* b, Size /*size*/) {
  return static_cast<int>(oid_at(a) ^ oid_at(b));
}

// Entering them again takes the cells that removing them has freed, so nothing here can fail.
void speed_up_relation_cache() {
  const PrivateTable cache = find_private_table("Relcache by OID", sizeof(Oid));
  if (cache.table == nullptr || *cache.hash != standard_callbacks().hash_of_oid ||
      hash_get_num_entries(cache.table) > kMostEntries)
    return;
  std::array<Entry, kMostEntries> entries{};
  Entry* end = entries.data();
  HASH_SEQ_STATUS scan;
  hash_seq_init(&scan, cache.table);
  while (const auto* entry = static_cast<const Entry*>(hash_seq_search(&scan))) *end++ = *entry;
  std::for_each(entries.data(), end,
                [&](const Entry& entry) { hash_search(cache.table, &entry, HASH_REMOVE, nullptr); });
  *cache.hash = hash_key;
  *cache.match = match_keys;
  std::for_each(entries.data(), end, [&](const Entry& entry) {
    *static_cast<Entry*>(hash_search(cache.table, &entry, HASH_ENTER, nullptr)) = entry;
  });
}

// ---- Portals. Nearly all have no name, and get the server's own answers for that without the work. ----

HOT_DATA HashValueFunc servers_hash;
HOT_DATA HashCompareFunc servers_match;
HOT_DATA uint32 hash_of_no_name;

char first_of(const void* name) { return *static_cast<const char*>(name); }
[[gnu::hot]] uint32 hash_name(const void* name, Size size) {
  return first_of(name) == '\0' ? hash_of_no_name : servers_hash(name, size);
}
[[gnu::hot]] int match_names(const void* a, const void* b, Size size) {
  return first_of(a) == '\0' ? first_of(b) : servers_match(a, b, size);
}

void speed_up_portals() {
  const PrivateTable portals = find_any_private_table("Portal hash", NAMEDATALEN);
  if (portals.table == nullptr) return;
  hash_of_no_name = (*portals.hash)("", NAMEDATALEN);
  servers_hash = std::exchange(*portals.hash, hash_name);
  servers_match = std::exchange(*portals.match, match_names);
}

}  // namespace

void install_shortcuts() {
  speed_up_relation_cache();
  speed_up_portals();
}

}  // namespace fastpaths
