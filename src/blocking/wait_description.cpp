// Describes in words what a blocked process waits for: a heavyweight lock of any type, a buffer pin, or the
// snapshots that conflict with recovery.
#include "blocking/wait_description.h"

#include <cinttypes>
#include <cstdio>

#include "board/lock_table.h"

namespace fastpaths {
namespace {

// A NUL-terminated text that is short enough to leave room for the rest of a WaitDescription.
using RelationLabel = std::array<char, 900>;

// The last field of an advisory lock's tag has this value if the key is one bigint, rather than two integers.
constexpr uint32_t kAdvisoryBigintKey = 1;

RelationLabel label_relation(const RelationRef& relation, std::string_view name) {
  RelationLabel label{};
  if (!name.empty()) {
    name.copy(label.data(), label.size() - 1);
  } else if (relation.relid != 0) {
    snprintf(label.data(), label.size(), "relation %u", relation.relid);
  } else {
    snprintf(label.data(), label.size(), "filenode %u", relation.relfilenode);
  }
  return label;
}

// The server's SET_LOCKTAG macros define what the fields of the lock tag mean for each type of lock.
WaitDescription describe_lock(const WaitTarget& target, const char* relation) {
  WaitDescription description{};
  char* const output = description.bytes.data();
  constexpr size_t kSize = sizeof description;

  // The mode comes from shared memory and need not be NUL-terminated, but this larger copy is.
  const auto terminated_mode = FixedText<32>::of(target.mode.view());
  const char* mode = terminated_mode.bytes.data();
  const auto [field1, field2, field3, field4] = target.lock_tag_fields;

  switch (target.lock_type) {
    case kRelationLock: snprintf(output, kSize, "%s on %s", mode, relation); break;
    case kExtendLock: snprintf(output, kSize, "the extension of %s", relation); break;
    case kPageLock: snprintf(output, kSize, "%s on %s, block %" PRId64, mode, relation, target.block); break;
    case kTupleLock: snprintf(output, kSize, "a row of %s", relation); break;
    case kTransactionLock:
      // A process that is blocked on a row waits for the holder's transaction. The relation is then known
      // from the tuple lock that the waiter holds.
      if (target.relation) {
        snprintf(output, kSize, "a row of %s", relation);
      } else {
        snprintf(output, kSize, "%s on transaction %u", mode, field1);
      }
      break;
    case kVirtualTransactionLock:
      snprintf(output, kSize, "%s on virtual transaction %u/%u", mode, field1, field2);
      break;
    case kSpeculativeTokenLock: snprintf(output, kSize, "an insertion by transaction %u", field1); break;
    case kObjectLock:
      if (is_notify_lock(target)) {
        description.assign("NOTIFY's commit lock");
      } else {
        snprintf(output, kSize, "%s on object %u of class %u", mode, field3, field2);
      }
      break;
    case kAdvisoryLock:
      snprintf(output, kSize, "%s on advisory key %s", mode, describe_advisory_key(target).bytes.data());
      break;
    default: {
      const char* type =
          target.lock_type < kLockTypeCount ? kLockTypeNames[target.lock_type].data() : "unknown";
      snprintf(output, kSize, "%s on %s", mode, type);
    }
  }
  return description;
}

}  // namespace

FixedText<32> describe_advisory_key(const WaitTarget& target) {
  const auto [database, high_part, low_part, key_form] = target.lock_tag_fields;
  FixedText<32> key{};
  if (key_form == kAdvisoryBigintKey) {
    snprintf(key.bytes.data(), key.bytes.size(), "%" PRId64,
             static_cast<int64_t>((uint64_t{high_part} << 32) | low_part));
  } else {
    snprintf(key.bytes.data(), key.bytes.size(), "(%d, %d)", static_cast<int32_t>(high_part),
             static_cast<int32_t>(low_part));
  }
  return key;
}

WaitDescription describe_wait_target(const WaitTarget& target, std::string_view relation_name) {
  if (target.kind == kRecoveryWait) return WaitDescription::of("the end of old snapshots");
  const RelationLabel relation = label_relation(target.relation, relation_name);
  if (target.kind != kPinWait) return describe_lock(target, relation.data());

  WaitDescription description{};
  snprintf(description.bytes.data(), description.bytes.size(), "a pin on %s, block %" PRId64, relation.data(),
           target.block);
  return description;
}

}  // namespace fastpaths
