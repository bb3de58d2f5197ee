// Defines the buckets of the histogram of process exit times, and estimates percentiles from the histogram.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

namespace fastpaths {

// The inclusive upper bound of each bucket, in microseconds. The bounds run from 10 us to 70 s, with six for
// each power of ten.
constexpr auto kExitBucketBounds = [] {
  constexpr std::array<uint64_t, 6> kFirstDecade{10, 15, 20, 30, 50, 70};
  constexpr size_t kDecades = 7;
  std::array<uint64_t, kDecades * kFirstDecade.size()> bounds{};
  for (size_t i = 0; i < bounds.size(); ++i)
    bounds[i] = i < kFirstDecade.size() ? kFirstDecade[i] : bounds[i - kFirstDecade.size()] * 10;
  return bounds;
}();

// The number of buckets. The last bucket has no upper bound.
constexpr size_t kExitBucketCount = kExitBucketBounds.size() + 1;

inline size_t exit_bucket_of(uint64_t micros) {
  return std::lower_bound(kExitBucketBounds.begin(), kExitBucketBounds.end(), micros) -
         kExitBucketBounds.begin();
}

// Estimates a percentile, such as the median for a `fraction` of 0.5, by linear interpolation within its
// bucket. `bucket_counts` has kExitBucketCount elements, and `max_value` is the greatest value that they
// include.
inline double percentile(const uint64_t* bucket_counts, double fraction, uint64_t max_value) {
  // The position of the percentile among all values. The second loop subtracts the count of each bucket that
  // it passes, which leaves the position within the current bucket.
  double rank = 0;
  for (size_t i = 0; i < kExitBucketCount; ++i) rank += fraction * static_cast<double>(bucket_counts[i]);

  for (size_t i = 0; i < kExitBucketCount; ++i) {
    const auto count = static_cast<double>(bucket_counts[i]);
    if (count > 0 && rank <= count) {
      const uint64_t lower_bound = i > 0 ? kExitBucketBounds[i - 1] : 0;
      const uint64_t upper_bound = i < kExitBucketBounds.size() ? kExitBucketBounds[i] : max_value;
      const auto high = static_cast<double>(std::min(upper_bound, max_value));
      const double low = std::min(high, static_cast<double>(lower_bound));
      return low + (high - low) * rank / count;
    }
    rank -= count;
  }
  return static_cast<double>(max_value);
}

}  // namespace fastpaths
