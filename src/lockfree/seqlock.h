// A seqlock (sequence lock) protects a struct in shared memory that one process at a time writes and any
// number of processes copy. Nobody blocks, and a reader writes nothing, so it can map the memory read-only.
// The server protects PgBackendStatus in the same way, with st_changecount.
//
// The "version" is a counter that is stored beside the struct. It is odd while a write is in progress, and
// even otherwise.
//
// A writer makes the version odd, stores the struct, and makes the version even again. A reader loads the
// version, copies the struct, and loads the version again. The copy is valid if both loads returned the same
// even number. Otherwise the reader retries, for a limited number of attempts.
//
// The struct is stored as atomic words, each of which is stored with release order and loaded with acquire
// order. So if a reader copies even one word from a concurrent write, its second load finds that the version
// has changed, and it discards the copy.
//
// Zeroed memory is a valid seqlock that holds a zeroed struct.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <type_traits>

namespace fastpaths {

constexpr size_t kAtomicWordSize = sizeof(uint64_t);

// A reader gives up after this many attempts. All the attempts together take microseconds, while a write
// normally takes only nanoseconds.
constexpr int kSeqlockReadAttempts = 10000;

constexpr bool is_write_in_progress(uint64_t seqlock_version) { return seqlock_version % 2 != 0; }

// A plain struct that is stored as an array of atomic words. A copy that races with a write can mix old and
// new words, but is not undefined behaviour, as it would be with memcpy().
template <class T>
class AtomicWords {
  static_assert(std::is_trivially_copyable_v<T> && sizeof(T) % kAtomicWordSize == 0);
  static_assert(std::atomic<uint64_t>::is_always_lock_free);
  static constexpr size_t kWordCount = sizeof(T) / kAtomicWordSize;

 public:
  // Stores the whole struct, or only the member that begins at byte `Offset`.
  template <size_t Offset = 0, class Part>
  void store(const Part& part) {
    static_assert(Offset % kAtomicWordSize == 0 && sizeof(Part) % kAtomicWordSize == 0);
    static_assert(Offset + sizeof(Part) <= sizeof(T));
    constexpr size_t kFirstWord = Offset / kAtomicWordSize;
    // This loop publishes the process titles of every SQL statement, so it must be fast. GCC does not unroll
    // it by itself at -O2.
#pragma GCC unroll 8
    for (size_t i = 0; i < sizeof(Part) / kAtomicWordSize; ++i)
      words_[kFirstWord + i].store(nth_word(part, i), std::memory_order_release);
  }

  // Copies the first `bytes` of the struct into `value`.
  void load(T& value, size_t bytes = sizeof(T)) const {
    for (size_t i = 0; i < bytes / kAtomicWordSize; ++i) {
      const uint64_t word = words_[i].load(std::memory_order_acquire);
      memcpy(reinterpret_cast<char*>(&value) + i * kAtomicWordSize, &word, kAtomicWordSize);
    }
  }

  bool equals(const T& value) const {
    for (size_t i = 0; i < kWordCount; ++i) {
      if (words_[i].load(std::memory_order_acquire) != nth_word(value, i)) return false;
    }
    return true;
  }

  // A multiplicative hash of all bytes of `value`, which must therefore have no uninitialized padding.
  static uint64_t hash(const T& value) {
    constexpr uint64_t kGoldenRatioMultiplier = 0x9e3779b97f4a7c15;
    uint64_t result = 0;
    for (size_t i = 0; i < kWordCount; ++i) {
      result = (result ^ nth_word(value, i)) * kGoldenRatioMultiplier;
      result ^= result >> 32;
    }
    return result;
  }

 private:
  template <class Part>
  static uint64_t nth_word(const Part& part, size_t index) {
    uint64_t word = 0;
    memcpy(&word, reinterpret_cast<const char*>(&part) + index * kAtomicWordSize, kAtomicWordSize);
    return word;
  }

  std::array<std::atomic<uint64_t>, kWordCount> words_;
};

template <class T>
class Seqlock {
 public:
  // The caller must be the only writer.
  void store(const T& value) { store_member</*Offset=*/0>(value); }

  // Stores only the member that begins at byte `Offset`. The caller must be the only writer.
  template <size_t Offset, class Member>
  void store_member(const Member& member) {
    const uint64_t version = version_.load(std::memory_order_relaxed);
    version_.store(version + 1, std::memory_order_relaxed);
    value_.template store<Offset>(member);
    version_.store(version + 2, std::memory_order_release);
  }

  // Like store(), but for a seqlock that has several writers. A writer claims the seqlock by making the
  // version odd with a compare-and-swap. Returns false, and stores nothing, if another writer has claimed it
  // first.
  bool try_store(const T& value) {
    uint64_t version = version_.load(std::memory_order_relaxed);
    if (is_write_in_progress(version)) return false;
    if (!version_.compare_exchange_strong(version, version + 1)) return false;
    value_.store(value);
    version_.store(version + 2, std::memory_order_release);
    return true;
  }

  // Copies the first `bytes` of the stored value, and leaves the remaining bytes of `value` unchanged. If no
  // attempt gets a valid copy, this zeroes all of `value` and returns false. That happens when the writer was
  // stopped or killed in the middle of a write.
  bool load(T& value, size_t bytes = sizeof(T)) const {
    for (int attempt = 0; attempt < kSeqlockReadAttempts; ++attempt) {
      const uint64_t version = version_.load(std::memory_order_acquire);
      if (is_write_in_progress(version)) continue;
      value_.load(value, bytes);
      if (version_.load(std::memory_order_relaxed) == version) return true;
    }
    value = T{};
    return false;
  }

  // Returns a copy of the value, which is zeroed if load() fails. This suits types in which zero means
  // "unknown".
  T get() const {
    T value;
    load(value);
    return value;
  }

  // The version changes with every write, so a reader can skip a value that it has already copied.
  uint64_t version() const { return version_.load(std::memory_order_acquire); }

 private:
  std::atomic<uint64_t> version_;
  AtomicWords<T> value_;
};

}  // namespace fastpaths
