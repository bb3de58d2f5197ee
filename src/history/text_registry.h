// Decides which statement texts the activity history (our record of what all processes did) stores, and which
// it drops when it runs out of room.
//
// A flood of new statements must not evict the texts of the previous hour, and one database role must not
// evict the texts of another. So new texts are rate-limited for each role, and the texts of the roles that
// use the least space are protected from eviction.
#pragma once

#include "board/history_records.h"

namespace fastpaths {

// A TextRegistry is too large for the stack. Its tables have a fixed size, so it can forget that a text is
// stored. The only consequence is that the text is stored a second time.
class TextRegistry {
 public:
  // Counts one sample of a statement, and returns whether the statement's text should be stored now.
  // `has_constants` says that the text would keep its SQL literals. `total_sampled_micros` is how long the
  // history has been sampled, and is the clock of the rate limit.
  bool count_sample_and_check_needs_text(const TextKey& key, bool has_constants,
                                         int64_t total_sampled_micros);

  // Counts one sample of a statement, and returns true, if the history has a text for it.
  bool count_sample_if_stored(const TextKey& key);

  bool has_used_half_of_rate_limit(uint32_t userid, int64_t total_sampled_micros);

  void on_text_added(const StatementTextRecord& record);
  void on_text_inherited(const StatementTextRecord& record);  // the text was stored before a restart
  void on_text_removed(const StatementTextRecord& record);

  // Returns how often the statement has been sampled, and then halves that count, so that old samples matter
  // less than recent ones.
  double read_and_halve_samples(const StatementTextRecord& record);

  // Decides which texts are protected. It takes the roles in order of the space that their texts use,
  // smallest first, for as long as the total stays within `max_bytes`.
  void protect_roles_using_least_space(size_t max_bytes);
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
    int32_t recent_texts;       // for the rate limit: rises with each new text, and falls as time passes
    int64_t lowered_at_second;  // when recent_texts was last lowered, in seconds of sampled time
    size_t bytes;               // the total size of the role's stored texts
  };

  static constexpr size_t kMaxRoles = 1024;
  static constexpr size_t kHashBuckets = 4096;
  static constexpr size_t kCountsPerBucket = 4;

  SampleCount& find_entry_or_eviction_victim(uint64_t hash);
  Role& find_or_add_role(uint32_t userid);
  bool is_within_rate_limit(uint32_t userid, int64_t total_sampled_micros);
  bool count_rate_limited_sample(uint64_t hash);

  // Hash tables of the statements whose text is stored, and of the statements whose text the rate limit has
  // refused.
  std::array<std::array<SampleCount, kCountsPerBucket>, kHashBuckets> stored_{};
  std::array<SampleCount, kHashBuckets> rate_limited_{};

  std::array<Role, kMaxRoles> roles_{};
  size_t max_bytes_of_protected_role_ = 0;
};

}  // namespace fastpaths
