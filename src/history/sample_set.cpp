// Adds up the groups of one row of the activity history, and decides which of them the row has room for.
#include "history/sample_set.h"

#include <cmath>

#include "lockfree/sort_and_merge.h"

namespace fastpaths {
namespace {

// The largest groups of each role are kept before the other groups of any role. So a role that produces
// thousands of groups cannot push out those of another role.
constexpr size_t kPreferredGroupsPerRole = 8;

// The first member of a group is its role.
uint64_t role_of_group(std::string_view key) { return Decoder(key).number(); }

size_t varint_bytes(uint64_t value) {
  size_t bytes = 1;
  for (; value >= kVarintContinues; value >>= kVarintBitsPerByte) ++bytes;
  return bytes;
}

}  // namespace

void SampleSet::clear(const SeriesFormat& format) {
  format_ = format;
  group_count_ = 0;
  used_key_bytes_ = 0;
  has_other_ = false;
  other_values_ = {};
  buckets_ = {};
}

// Returns the bucket that has this key, or else the empty bucket where the key belongs.
uint16_t& SampleSet::find_bucket(std::string_view key) {
  size_t i = std::hash<std::string_view>{}(key) % buckets_.size();
  while (buckets_[i] != 0 && groups_[buckets_[i] - 1].key != key) i = (i + 1) % buckets_.size();
  return buckets_[i];
}

void SampleSet::add_values(SeriesValues& total, const SeriesValues& values) const {
  for (size_t i = 0; i < format_.value_count; ++i)
    total[i] = i < format_.sum_count ? total[i] + values[i] : std::max(total[i], values[i]);
}

void SampleSet::add_to_other(const SeriesValues& values) {
  has_other_ = true;
  add_values(other_values_, values);
}

void SampleSet::add(std::string_view key, const SeriesValues& values) {
  uint16_t& bucket = find_bucket(key);
  if (bucket != 0) {
    add_values(groups_[bucket - 1].values, values);
    return;
  }
  const bool has_room = group_count_ < groups_.size() && key.size() <= key_bytes_.size() - used_key_bytes_;
  if (key.empty() || !has_room) {
    add_to_other(values);
    return;
  }
  char* const key_copy = key_bytes_.data() + used_key_bytes_;
  used_key_bytes_ += key.copy(key_copy, key.size());
  groups_[group_count_] = {{key_copy, key.size()}, values, /*is_preferred=*/false};
  ++group_count_;
  bucket = static_cast<uint16_t>(group_count_);
}

// ---- Making the groups fit ----

uint64_t SampleSet::size_of(const Group& group) const {
  uint64_t size = 0;
  for (size_t i = 0; i < format_.sum_count; ++i) size += group.values[i];
  return size;
}

size_t SampleSet::max_encoded_bytes(const Group& group) const {
  constexpr size_t kBytesForFirstValueAndKeyLength = 12;
  size_t bytes = group.key.size() + kBytesForFirstValueAndKeyLength;
  for (size_t i = 1; i < format_.value_count; ++i) bytes += varint_bytes(group.values[i]);
  return bytes;
}

// Returns how many of the first groups fit into `max_bytes`.
size_t SampleSet::count_fitting_groups(size_t max_bytes) const {
  size_t bytes = 0;
  for (size_t i = 0; i < group_count_; ++i) {
    bytes += max_encoded_bytes(groups_[i]);
    if (bytes > max_bytes) return i;
  }
  return group_count_;
}

void SampleSet::sort_by_importance() {
  Group* const groups = groups_.data();
  std::sort(groups, groups + group_count_, [&](const Group& a, const Group& b) {
    if (role_of_group(a.key) != role_of_group(b.key)) return role_of_group(a.key) < role_of_group(b.key);
    return size_of(a) > size_of(b);
  });
  size_t rank = 0;
  for (size_t i = 0; i < group_count_; ++i) {
    const bool has_same_role = i > 0 && role_of_group(groups[i].key) == role_of_group(groups[i - 1].key);
    rank = has_same_role ? rank + 1 : 0;
    groups[i].is_preferred = rank < kPreferredGroupsPerRole;
  }
  std::sort(groups, groups + group_count_, [&](const Group& a, const Group& b) {
    return std::pair(a.is_preferred, size_of(a)) > std::pair(b.is_preferred, size_of(b));
  });
}

// Shortens the groups from index `first` on, and adds up those that have become equal.
void SampleSet::shorten_groups_from(size_t first, size_t step) {
  for (size_t i = first; i < group_count_; ++i) groups_[i].key = format_.shorten(groups_[i].key, step);
  const auto has_lower_key = [](const Group& a, const Group& b) { return a.key < b.key; };
  const auto has_same_key = [](const Group& a, const Group& b) { return a.key == b.key; };
  const auto merge = [&](Group& total, const Group& other) { add_values(total.values, other.values); };
  group_count_ = sort_and_merge(groups_.data(), group_count_, has_lower_key, has_same_key, merge);
}

void SampleSet::keep_largest(size_t max_bytes) {
  if (count_fitting_groups(max_bytes) == group_count_) return;
  sort_by_importance();
  for (size_t step = 0; step < kShorteningSteps && format_.shorten != nullptr; ++step) {
    // The most important groups, which fill half of the room, stay as they are.
    shorten_groups_from(count_fitting_groups(max_bytes / 2), step);
    if (count_fitting_groups(max_bytes) == group_count_) return;
    sort_by_importance();
  }
  const size_t fitting_count = count_fitting_groups(max_bytes);
  for (size_t i = fitting_count; i < group_count_; ++i) add_to_other(groups_[i].values);
  group_count_ = fitting_count;
}

void SampleSet::write(BlockEncoder& encoder, double weight) const {
  const auto write_group = [&](std::string_view key, const SeriesValues& values) {
    const uint64_t weighted_value = std::llround(static_cast<double>(values[0]) * weight);
    // A zero marks the end of the list, so a sample must not be rounded down to zero.
    encoder.number(std::max<uint64_t>(weighted_value + first_value_offset(format_.value_count), 1));
    encoder.text(key);
    for (size_t i = 1; i < format_.value_count; ++i) encoder.number(values[i]);
  };
  for (size_t i = 0; i < group_count_; ++i) write_group(groups_[i].key, groups_[i].values);
  if (has_other_) write_group(/*key=*/{}, other_values_);
  encoder.number(0);  // the end of the list
}

}  // namespace fastpaths
