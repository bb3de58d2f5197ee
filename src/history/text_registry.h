// Decides which statement texts the past takes in, and which it gives up when its room is full.
//
// A flood of new statements must not drive out the texts of the hour before it, and one role must not cost
// another its texts. So each role has an allowance of its own for new texts, and the roles with the least
// text lose none of it.
#pragma once

#include "board/history_records.h"

namespace fastpaths {

// Large: it holds all its tables. It may forget that a text is stored, which is then merely stored again.
class TextRegistry {
 public:
  // Counts one sample of a statement, and returns whether its text should be stored now. `elapsed` is the
  // age of the history.
  bool count_sample(const TextKey& key, bool has_constants, int64_t elapsed);

  void added(const StatementTextRecord& text);
  void adopted(const StatementTextRecord& text);  // it was stored by an earlier collector
  void removed(const StatementTextRecord& text);

  // Returns how often the text has been sampled, and halves that number.
  double decay(const StatementTextRecord& text);

  // Protects the roles with the least text, as long as they take at most `bytes` together.
  void protect_smallest_roles(size_t bytes);
  bool is_protected(const StatementTextRecord& text) {
    return role_of(text.key.userid).bytes <= most_protected_bytes_;
  }

  // The most that a text can take in a block.
  static size_t bytes_of(const StatementTextRecord& text) { return text.text.size() + 40; }

 private:
  struct Counter {
    uint64_t hash;
    float samples;
  };

  struct Role {
    uint32_t userid;
    int32_t used_allowance;
    int64_t refilled_at;
    size_t bytes;
  };
  static constexpr size_t kMostRoles = 1024;

  Counter& place_of(uint64_t hash);
  Role& role_of(uint32_t userid);
  bool has_allowance(uint32_t userid, int64_t elapsed);
  bool is_sampled_often(uint64_t hash);

  std::array<std::array<Counter, 4>, 4096> stored_{};
  std::array<Counter, 4096> refused_{};
  std::array<Role, kMostRoles> roles_{};
  size_t most_protected_bytes_ = 0;
};

}  // namespace fastpaths
