// The buckets of the exit-time histogram, and percentiles estimated from them.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

namespace fastpaths {

// Upper bounds, inclusive, in microseconds: six to a decade from 10 us to 70 s.
constexpr auto kBucketBounds = [] {
  constexpr std::array<uint64_t, 6> kSteps{10, 15, 20, 30, 50, 70};
  std::array<uint64_t, 7 * kSteps.size()> bounds{};
  for (size_t i = 0; i < bounds.size(); ++i)
    bounds[i] = i < kSteps.size() ? kSteps[i] : bounds[i - kSteps.size()] * 10;
  return bounds;
}();

constexpr size_t kBuckets = kBucketBounds.size() + 1;  // the last has no bound

inline size_t bucket_of(uint64_t micros) {
  return std::lower_bound(kBucketBounds.begin(), kBucketBounds.end(), micros) - kBucketBounds.begin();
}

// Interpolates within the bucket that holds the percentile. `max` is the greatest value counted.
inline double percentile(const uint64_t* buckets, double fraction, uint64_t max) {
  double rank = 0;
  for (size_t i = 0; i < kBuckets; ++i) rank += fraction * static_cast<double>(buckets[i]);
  for (size_t i = 0; i < kBuckets; ++i) {
    const auto count = static_cast<double>(buckets[i]);
    if (count > 0 && rank <= count) {
      const auto high = static_cast<double>(i < kBucketBounds.size() ? std::min(kBucketBounds[i], max) : max);
      const double low = std::min(high, i == 0 ? 0 : static_cast<double>(kBucketBounds[i - 1]));
      return low + (high - low) * rank / count;
    }
    rank -= count;
  }
  return static_cast<double>(max);
}

}  // namespace fastpaths
