// Learns the offsets of a few members of dynahash's private struct HTAB, and uses them to find the server's
// tables.
//
// hash_create() stores a table's name directly after the HTAB, and makes that copy of the name the identifier
// of the table's memory context. So the address of the HTAB can be computed from the context's identifier.
#include "pg/private_table.h"

namespace fastpaths {
namespace {

constexpr ptrdiff_t kUnknownOffset = -1;
constexpr ptrdiff_t kMaxPlausibleHtabSize = 1024;

// The size of struct HTAB, and the offsets of some of its members.
struct HtabLayout {
  ptrdiff_t size = kUnknownOffset;
  ptrdiff_t tabname = kUnknownOffset;
  ptrdiff_t keysize = kUnknownOffset;
  ptrdiff_t match = kUnknownOffset;
  ptrdiff_t keycopy = kUnknownOffset;

  bool is_complete() const {
    return size != kUnknownOffset && tabname != kUnknownOffset && keysize != kUnknownOffset &&
           match != kUnknownOffset && keycopy != kUnknownOffset;
  }
};

HtabLayout htab_layout;
DynahashCallbacks blob_callbacks;  // the standard callbacks of a HASH_BLOBS table

// Only the addresses of these two functions matter. They are never called, because the sample table in
// learn_table_layout() stays empty, so their results are arbitrary.
int sample_match(const void* /*a*/, const void* /*b*/, Size /*size*/) { return 2; }
void* sample_keycopy(void* destination, const void* /*source*/, Size /*size*/) { return destination; }

// Returns the table's own copy of its name, or null if no child of TopMemoryContext has this identifier.
const char* find_stored_name(const char* name) {
  for (MemoryContext child = TopMemoryContext->firstchild; child != nullptr; child = child->nextchild) {
    if (child->ident != nullptr && strcmp(child->ident, name) == 0) return child->ident;
  }
  return nullptr;
}

template <class T>
T& htab_member(HTAB* table, ptrdiff_t offset) {
  return *reinterpret_cast<T*>(reinterpret_cast<char*>(table) + offset);
}

// Returns the offset of the word in the HTAB that holds `value`. Returns kUnknownOffset if no word or several
// words hold it.
template <class T>
ptrdiff_t find_member_offset(HTAB* table, T value) {
  ptrdiff_t found = kUnknownOffset;
  for (ptrdiff_t offset = 0; offset < htab_layout.size; offset += sizeof(void*)) {
    if (htab_member<T>(table, offset) != value) continue;
    if (found != kUnknownOffset) return kUnknownOffset;
    found = offset;
  }
  return found;
}

}  // namespace

void learn_table_layout() {
  constexpr const char* kSampleName = "pg_fastpaths sample table";
  constexpr Size kDistinctiveKeySize = 136;  // no other member of the HTAB has this value
  HASHCTL control{};
  control.keysize = kDistinctiveKeySize;
  control.entrysize = kDistinctiveKeySize;
  control.match = sample_match;
  control.keycopy = sample_keycopy;
  HTAB* sample =
      hash_create(kSampleName, /*nelem=*/1, &control, HASH_ELEM | HASH_BLOBS | HASH_COMPARE | HASH_KEYCOPY);

  // The name is stored directly after the HTAB, so the distance between the two is the HTAB's size.
  const char* stored_name = find_stored_name(kSampleName);
  const intptr_t htab_size = reinterpret_cast<intptr_t>(stored_name) - reinterpret_cast<intptr_t>(sample);
  if (htab_size > 0 && htab_size <= kMaxPlausibleHtabSize) {
    htab_layout.size = htab_size;
    htab_layout.tabname = find_member_offset(sample, stored_name);
    htab_layout.keysize = find_member_offset(sample, control.keysize);
    htab_layout.match = find_member_offset(sample, control.match);
    htab_layout.keycopy = find_member_offset(sample, control.keycopy);
  }
  hash_destroy(sample);
  if (!htab_layout.is_complete()) return;

  // A second table, which is not given our callbacks, shows what the standard ones are.
  sample = hash_create(kSampleName, /*nelem=*/1, &control, HASH_ELEM | HASH_BLOBS);
  blob_callbacks.match = htab_member<HashCompareFunc>(sample, htab_layout.match);
  blob_callbacks.keycopy = htab_member<HashCopyFunc>(sample, htab_layout.keycopy);
  hash_destroy(sample);
}

[[gnu::cold]] PrivateTable find_private_table(const char* name, Size key_size) {
  if (!htab_layout.is_complete()) return {};
  const char* stored_name = find_stored_name(name);
  if (stored_name == nullptr) return {};

  auto* table = reinterpret_cast<HTAB*>(const_cast<char*>(stored_name - htab_layout.size));
  if (htab_member<const char*>(table, htab_layout.tabname) != stored_name) return {};
  if (htab_member<Size>(table, htab_layout.keysize) != key_size) return {};
  auto& match = htab_member<HashCompareFunc>(table, htab_layout.match);
  auto& keycopy = htab_member<HashCopyFunc>(table, htab_layout.keycopy);
  if (match != blob_callbacks.match || keycopy != blob_callbacks.keycopy) return {};
  return {table, &match, &keycopy};
}

[[gnu::cold]] const DynahashCallbacks& standard_callbacks() { return blob_callbacks; }

}  // namespace fastpaths
