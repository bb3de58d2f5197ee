// See awaited_text.h.
#include "blocking/wait_description.h"

#include <cinttypes>
#include <cstdio>

#include "board/lock_table.h"

namespace fastpaths {
namespace {

// NUL-terminated, for snprintf.
using Word = std::array<char, 900>;

Word word_of(std::string_view text) {
  Word word{};
  text.copy(word.data(), word.size() - 1);
  return word;
}

Word relation_word(const RelationRef& ref, std::string_view name) {
  Word word = word_of(name);
  if (name.empty())
    snprintf(word.data(), word.size(), ref.relid != 0 ? "relation %u" : "filenode %u",
             ref.relid != 0 ? ref.relid : ref.file);
  return word;
}

}  // namespace

WaitDescription describe_wait_target(const WaitTarget& awaited, std::string_view name) {
  WaitDescription text{};
  char* const out = text.bytes.data();
  constexpr size_t kRoom = sizeof text;
  const Word relation = relation_word(awaited.relation, name);
  const auto mode_text = FixedText<32>::of(awaited.mode.view());
  const char* mode = mode_text.bytes.data();
  const uint64_t type = awaited.lock_type;
  const auto& key = awaited.key;

  if (awaited.kind == kRecoveryWait)
    text.assign("the end of old snapshots");
  else if (awaited.kind == kPinWait)
    snprintf(out, kRoom, "a pin on %s, block %" PRId64, relation.data(), awaited.block);
  else if (type == kRelationLock)
    snprintf(out, kRoom, "%s on %s", mode, relation.data());
  else if (type == kTupleLock || (type == kTransactionLock && awaited.relation))
    snprintf(out, kRoom, "a row of %s", relation.data());
  else if (type == kExtendLock)
    snprintf(out, kRoom, "the extension of %s", relation.data());
  else if (type == kPageLock)
    snprintf(out, kRoom, "%s on %s, block %" PRId64, mode, relation.data(), awaited.block);
  else if (type == kTransactionLock)
    snprintf(out, kRoom, "%s on transaction %u", mode, key[0]);
  else if (type == kVirtualTransactionLock)
    snprintf(out, kRoom, "%s on virtual transaction %u/%u", mode, key[0], key[1]);
  else if (type == kSpeculativeTokenLock)
    snprintf(out, kRoom, "an insertion by transaction %u", key[0]);
  else if (type == kAdvisoryLock && key[3] == 1)  // the form with one bigint
    snprintf(out, kRoom, "%s on advisory key %" PRId64, mode,
             static_cast<int64_t>(uint64_t{key[1]} << 32 | key[2]));
  else if (type == kAdvisoryLock)
    snprintf(out, kRoom, "%s on advisory key (%d, %d)", mode, static_cast<int32_t>(key[1]),
             static_cast<int32_t>(key[2]));
  else if (type == kObjectLock)
    snprintf(out, kRoom, "%s on object %u of class %u", mode, key[2], key[1]);
  else
    snprintf(out, kRoom, "%s on %s", mode, type < kLockTypes ? kLockTypeNames[type].data() : "unknown");
  return text;
}

}  // namespace fastpaths
