// Adds up the values of one row of a series by group, in a hash table of fixed size. board/series_records.h
// explains series and groups. The groups for which the row has no room are shortened or, as a last resort,
// combined into one "other" group.
//
// A key is an encoded group. The empty key stands for the "other" group.
#pragma once

#include "board/series_format.h"

namespace fastpaths {

class SampleSet {
 public:
  // Empties the set, and says which series the next groups belong to.
  void clear(const SeriesFormat& format = kSampleFormat);

  void add(std::string_view key, const SeriesValues& values);
  void add(std::string_view key, uint64_t amount) { add(key, SeriesValues{amount}); }

  bool is_empty() const { return group_count_ == 0 && !has_other_; }

  // Makes the groups fit into `max_bytes` when they are encoded. After this, add() may not be called until
  // clear().
  void keep_largest(size_t max_bytes);

  // Encodes the groups as a list, which follows a TimelineRow in a block. The first value of each group is
  // multiplied by `weight`, for example to turn a number of samples into milliseconds.
  void write(BlockEncoder& encoder, double weight = 1) const;

 private:
  struct Group {
    std::string_view key;  // points into key_bytes_
    SeriesValues values;
    bool is_preferred;  // the group is one of the largest of its role
  };

  static constexpr size_t kMaxGroups = 2560;
  static constexpr size_t kAverageKeyBytes = 160;

  uint16_t& find_bucket(std::string_view key);
  void add_values(SeriesValues& total, const SeriesValues& values) const;
  void add_to_other(const SeriesValues& values);
  uint64_t size_of(const Group& group) const;
  size_t max_encoded_bytes(const Group& group) const;
  size_t count_fitting_groups(size_t max_bytes) const;
  void sort_by_importance();
  void shorten_groups_from(size_t first, size_t step);

  SeriesFormat format_ = kSampleFormat;
  size_t group_count_ = 0;
  size_t used_key_bytes_ = 0;
  bool has_other_ = false;
  SeriesValues other_values_{};
  std::array<uint16_t, 2 * kMaxGroups> buckets_{};  // n refers to groups_[n - 1]; zero is an empty bucket
  std::array<Group, kMaxGroups> groups_;
  std::array<char, kMaxGroups * kAverageKeyBytes> key_bytes_;
};

}  // namespace fastpaths
