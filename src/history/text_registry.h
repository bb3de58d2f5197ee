// Decides which statement texts the activity history stores, and which it drops when it runs out of room.
//
// A flood of new statements must not evict the texts of the previous hour, and one role must not evict the
// texts of another. So new texts are rate-limited for each role, and the roles with the least text are
// protected from eviction.
#pragma once

#include "board/history_records.h"

namespace fastpaths {

// This is too large for the stack. Its tables have a fixed size, so it can forget that a text is stored. The
// only consequence is that the text is stored a second time.
class TextRegistry {
 public:
  // Counts one sample of a statement, and returns whether the statement's text should be stored now.
  // `total_sampled_micros` is how long the history has been sampled.
  bool count_sample(const TextKey& key, bool has_constants, int64_t total_sampled_micros);

  void on_text_added(const StatementTextRecord& record);
  void on_text_inherited(const StatementTextRecord& record);  // an earlier collector stored this text
  void on_text_removed(const StatementTextRecord& record);

  // Returns how often the statement has been sampled, and then halves that count, so that old samples matter
  // less than recent ones.
  double read_and_halve_samples(const StatementTextRecord& record);

  // Protects the roles with the least text, as far as their texts take at most `max_bytes` together.
  void protect_smallest_roles(size_t max_bytes);
  bool is_protected(const StatementTextRecord& record) {
    return find_or_add_role(record.key.userid).bytes <= max_bytes_of_protected_role_;
  }

  // An upper bound on the size of the record in a block.
  static size_t max_encoded_size(const StatementTextRecord& record) {
    constexpr size_t kMaxBytesBesideText = 40;
    return record.text.size() + kMaxBytesBesideText;
  }

 private:
  // How often one statement has been sampled.
  struct SampleCount {
    uint64_t hash;  // identifies the statement; zero in an unused entry
    float samples;
  };

  struct Role {
    uint32_t userid;
    int32_t used_allowance;  // rises by one for each new text, and falls as time passes
    int64_t refill_second;   // when used_allowance was last lowered, in seconds of sampled time
    size_t bytes;            // the total size of the role's stored texts
  };

  static constexpr size_t kMaxRoles = 1024;
  static constexpr size_t kHashBuckets = 4096;
  static constexpr size_t kCountsPerBucket = 4;

  SampleCount& find_count_or_victim(uint64_t hash);
  Role& find_or_add_role(uint32_t userid);
  bool has_allowance(uint32_t userid, int64_t total_sampled_micros);
  bool count_rate_limited_sample(uint64_t hash);

  // The statements whose text is stored, and the statements whose text the rate limit has kept out.
  std::array<std::array<SampleCount, kCountsPerBucket>, kHashBuckets> stored_{};
  std::array<SampleCount, kHashBuckets> rate_limited_{};

  std::array<Role, kMaxRoles> roles_{};
  size_t max_bytes_of_protected_role_ = 0;
};

}  // namespace fastpaths
