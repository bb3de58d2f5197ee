// See private_table.h.
#include "pg/private_table.h"

namespace fastpaths {
namespace {

constexpr ptrdiff_t kNowhere = -1;
constexpr ptrdiff_t kMaxHeaderSize = 1024;

// Offsets into an HTAB. The table's name follows the struct, and is also the identifier of its memory
// context.
struct Layout {
  ptrdiff_t name = kNowhere;
  ptrdiff_t name_pointer = kNowhere;
  ptrdiff_t key_size = kNowhere;
  ptrdiff_t match = kNowhere;
  ptrdiff_t keycopy = kNowhere;

  bool is_complete() const {
    return name != kNowhere && name_pointer != kNowhere && key_size != kNowhere && match != kNowhere &&
           keycopy != kNowhere;
  }
} layout;

Callbacks usual;

// Only their addresses matter: the sample table never gets an entry.
int sample_match(const void* /*a*/, const void* /*b*/, Size /*size*/) { return 2; }
void* sample_keycopy(void* destination, const void* /*source*/, Size /*size*/) { return destination; }

const char* find_name(const char* name) {
  for (MemoryContext context = TopMemoryContext->firstchild; context != nullptr; context = context->nextchild)
    if (context->ident != nullptr && strcmp(context->ident, name) == 0) return context->ident;
  return nullptr;
}

template <class T>
T& field(HTAB* table, ptrdiff_t offset) {
  return *reinterpret_cast<T*>(reinterpret_cast<char*>(table) + offset);
}

// The offset of the one word of the struct that holds `value`.
template <class T>
ptrdiff_t find_field(HTAB* table, T value) {
  ptrdiff_t found = kNowhere;
  for (ptrdiff_t offset = 0; offset < layout.name; offset += sizeof(void*)) {
    if (field<T>(table, offset) != value) continue;
    if (found != kNowhere) return kNowhere;
    found = offset;
  }
  return found;
}

}  // namespace

void learn_table_layout() {
  constexpr const char* kSampleName = "pg_fastpaths sample table";
  HASHCTL sample{};
  sample.keysize = sample.entrysize = 136;  // unlike any other number in the struct
  sample.match = sample_match;
  sample.keycopy = sample_keycopy;
  HTAB* table = hash_create(kSampleName, 1, &sample, HASH_ELEM | HASH_BLOBS | HASH_COMPARE | HASH_KEYCOPY);

  const char* name = find_name(kSampleName);
  const auto header_size = reinterpret_cast<intptr_t>(name) - reinterpret_cast<intptr_t>(table);
  if (header_size > 0 && header_size <= kMaxHeaderSize) {
    layout.name = header_size;
    layout.name_pointer = find_field(table, name);
    layout.key_size = find_field(table, sample.keysize);
    layout.match = find_field(table, sample.match);
    layout.keycopy = find_field(table, sample.keycopy);
  }
  hash_destroy(table);
  if (!layout.is_complete()) return;

  table = hash_create(kSampleName, 1, &sample, HASH_ELEM | HASH_BLOBS);
  usual = {field<HashCompareFunc>(table, layout.match), field<HashCopyFunc>(table, layout.keycopy)};
  hash_destroy(table);
}

const Callbacks& standard_callbacks() { return usual; }

PrivateTable find_private_table(const char* name, Size key_size) {
  const char* found = layout.is_complete() ? find_name(name) : nullptr;
  if (found == nullptr) return {};
  auto* table = reinterpret_cast<HTAB*>(const_cast<char*>(found - layout.name));
  if (field<const char*>(table, layout.name_pointer) != found ||
      field<Size>(table, layout.key_size) != key_size)
    return {};
  auto& match = field<HashCompareFunc>(table, layout.match);
  auto& keycopy = field<HashCopyFunc>(table, layout.keycopy);
  if (match != usual.match || keycopy != usual.keycopy) return {};
  return {table, &match, &keycopy};
}

}  // namespace fastpaths
