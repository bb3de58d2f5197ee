// Which statements' texts the past has, and how often each has been sampled. It may forget one, which is then
// merely stored again.
#pragma once

#include "board/past_records.h"
#include "lockfree/seqlock.h"

namespace fastpaths {

class TextWeights {
 public:
  // False if it is not known.
  bool count(const TextKey& key) {
    Entry& entry = place_of(key);
    if (entry.hash == hash_of(key)) ++entry.weight;
    return entry.hash == hash_of(key);
  }

  void add(const TextKey& key, float weight) { place_of(key) = {hash_of(key), weight}; }

  // Returns its weight, and halves it.
  double decay(const TextKey& key) {
    Entry& entry = place_of(key);
    return entry.hash == hash_of(key) ? (entry.weight /= 2) * 2 : 0;
  }

  void forget(const TextKey& key) {
    if (Entry& entry = place_of(key); entry.hash == hash_of(key)) entry = {};
  }

  void clear() { buckets_ = {}; }

 private:
  struct Entry {
    uint64_t hash;
    float weight;
  };

  static uint64_t hash_of(const TextKey& key) { return AtomicWords<TextKey>::hash(key) | uint64_t{1} << 63; }

  // Its own, or else the lightest of its bucket.
  Entry& place_of(const TextKey& key) {
    const uint64_t hash = hash_of(key);
    auto& bucket = buckets_[hash % buckets_.size()];
    return *std::min_element(bucket.begin(), bucket.end(), [&](const Entry& a, const Entry& b) {
      return std::pair(a.hash != hash, a.weight) < std::pair(b.hash != hash, b.weight);
    });
  }

  std::array<std::array<Entry, 4>, 4096> buckets_{};
};

}  // namespace fastpaths
