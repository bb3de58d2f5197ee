// Adds up samples by sample group, in a hash table of fixed size. A sample group is a combination of
// database, role, application, statement and wait event. The groups that do not fit are combined into one
// "other" group.
//
// A key is an opaque string: an encoded SampleGroup or, in a block of counter increases, the id of a counter.
// The empty key stands for the "other" group.
#pragma once

#include <cmath>

#include "board/history_area.h"

namespace fastpaths {

class SampleSet {
 public:
  void clear() {
    group_count_ = 0;
    used_key_bytes_ = 0;
    other_amount_ = 0;
    buckets_ = {};
  }

  void add(std::string_view key, uint64_t amount) {
    uint16_t& bucket = find_bucket(key);
    if (bucket != 0) {
      groups_[bucket - 1].amount += amount;
      return;
    }
    const bool has_room = group_count_ < groups_.size() && key.size() <= key_bytes_.size() - used_key_bytes_;
    if (key.empty() || !has_room) {
      other_amount_ += amount;
      return;
    }
    char* const key_copy = key_bytes_.data() + used_key_bytes_;
    used_key_bytes_ += key.copy(key_copy, key.size());
    groups_[group_count_] = {{key_copy, key.size()}, amount};
    ++group_count_;
    bucket = static_cast<uint16_t>(group_count_);
  }

  // Keeps as many of the largest groups as can be encoded in `max_bytes`, and moves the amounts of the
  // remaining groups to "other". After this, add() may not be called until clear().
  void keep_largest(size_t max_bytes) {
    std::sort(groups_.begin(), groups_.begin() + group_count_,
              [](const Group& a, const Group& b) { return a.amount > b.amount; });
    size_t fitting_groups = 0;
    size_t bytes = 0;
    for (; fitting_groups < group_count_; ++fitting_groups) {
      bytes += groups_[fitting_groups].key.size() + kMaxGroupOverhead;
      if (bytes > max_bytes) break;
    }
    for (size_t i = fitting_groups; i < group_count_; ++i) other_amount_ += groups_[i].amount;
    group_count_ = fitting_groups;
  }

  // Encodes the groups as a list of (amount, key) pairs, which follows a TimelineRow in a block. Each amount
  // is multiplied by `weight_per_sample`, for example to turn it into milliseconds.
  void write(BlockEncoder& encoder, double weight_per_sample = 1) const {
    const auto write_group = [&](std::string_view key, uint64_t amount) {
      const uint64_t weighted_amount = std::llround(static_cast<double>(amount) * weight_per_sample);
      // A zero marks the end of the list, so an amount must not be rounded down to zero.
      encoder.number(std::max<uint64_t>(weighted_amount, 1));
      encoder.text(key);
    };
    for (size_t i = 0; i < group_count_; ++i) write_group(groups_[i].key, groups_[i].amount);
    if (other_amount_ != 0) write_group(/*key=*/{}, other_amount_);
    encoder.number(0);  // the end of the list
  }

 private:
  struct Group {
    std::string_view key;  // points into key_bytes_
    uint64_t amount;
  };

  static constexpr size_t kMaxGroups = 2048;
  static constexpr size_t kAverageKeyBytes = 100;
  static constexpr size_t kMaxGroupOverhead = 12;  // the encoded amount, and the encoded length of the key

  // Returns the bucket that has this key, or else the empty bucket where the key belongs.
  uint16_t& find_bucket(std::string_view key) {
    size_t i = std::hash<std::string_view>{}(key) % buckets_.size();
    while (buckets_[i] != 0 && groups_[buckets_[i] - 1].key != key) i = (i + 1) % buckets_.size();
    return buckets_[i];
  }

  size_t group_count_ = 0;
  size_t used_key_bytes_ = 0;
  uint64_t other_amount_ = 0;
  std::array<uint16_t, 2 * kMaxGroups> buckets_{};  // n refers to groups_[n - 1]; zero is an empty bucket
  std::array<Group, kMaxGroups> groups_;
  std::array<char, kMaxGroups * kAverageKeyBytes> key_bytes_;
};

}  // namespace fastpaths
