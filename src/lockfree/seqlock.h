// A value that one process writes and any number copy, with nobody waiting.
//
// Protocol: the writer makes the version odd, stores the words, and makes it even. Every word is stored with
// release and loaded with acquire, so a reader that saw any new word also sees the odd version or a later
// one, and discards its copy. Zeroed memory is a valid Seqlock that holds a zeroed value.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <type_traits>

namespace fastpaths {

// A plain struct kept as atomic words, so that a copy which races with a write is merely stale.
template <class T>
class AtomicWords {
  static_assert(std::is_trivially_copyable_v<T> && sizeof(T) % sizeof(uint64_t) == 0);
  static_assert(std::atomic<uint64_t>::is_always_lock_free);
  static constexpr size_t kSystemTerms = sizeof(T) / sizeof(uint64_t);

 public:
  // The whole value, or the member at this offset.
  template <size_t Offset = 0, class Part>
  void store(const Part& part) {
    constexpr size_t kWord = sizeof(uint64_t);
    static_assert(Offset % kWord == 0 && sizeof part % kWord == 0 && Offset + sizeof part <= sizeof(T));
    for (size_t i = 0; i < sizeof part / kWord; ++i)
      words_[Offset / kWord + i].store(word_of(part, i), std::memory_order_release);
  }

  void load(T& value, size_t bytes = sizeof(T)) const {
    for (size_t i = 0; i < bytes / sizeof(uint64_t); ++i) {
      const uint64_t word = words_[i].load(std::memory_order_acquire);
      memcpy(reinterpret_cast<char*>(&value) + i * sizeof word, &word, sizeof word);
    }
  }

  bool equals(const T& value) const {
    for (size_t i = 0; i < kSystemTerms; ++i)
      if (words_[i].load(std::memory_order_acquire) != word_of(value, i)) return false;
    return true;
  }

  static uint64_t hash(const T& value) {
    uint64_t mixed = 0;
    for (size_t i = 0; i < kSystemTerms; ++i) {
      mixed = (mixed ^ word_of(value, i)) * 0x9e3779b97f4a7c15;
      mixed ^= mixed >> 32;
    }
    return mixed;
  }

 private:
  template <class Part>
  static uint64_t word_of(const Part& value, size_t i) {
    uint64_t word = 0;
    memcpy(&word, reinterpret_cast<const char*>(&value) + i * sizeof word, sizeof word);
    return word;
  }

  std::array<std::atomic<uint64_t>, kSystemTerms> words_;
};

template <class T>
class Seqlock {
 public:
  // For a value with one writer.
  void store(const T& value) { store_part<0>(value); }

  template <size_t Offset, class Part>
  void store_part(const Part& part) {
    const uint64_t version = version_.load(std::memory_order_relaxed);
    version_.store(version + 1, std::memory_order_relaxed);
    value_.template store<Offset>(part);
    version_.store(version + 2, std::memory_order_release);
  }

  // For a value with many writers. False if another is at work.
  bool try_store(const T& value) {
    uint64_t version = version_.load(std::memory_order_relaxed);
    if (version % 2 != 0 || !version_.compare_exchange_strong(version, version + 1)) return false;
    value_.store(value);
    version_.store(version + 2, std::memory_order_release);
    return true;
  }

  // False, with a zeroed value, if the writer stays in mid-write: it was stopped, or died there.
  // Beyond `bytes`, the value is left as it was.
  bool load(T& value, size_t bytes = sizeof(T)) const {
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
      const uint64_t version = version_.load(std::memory_order_acquire);
      if (version % 2 != 0) continue;
      value_.load(value, bytes);
      if (version_.load(std::memory_order_relaxed) == version) return true;
    }
    value = T{};
    return false;
  }

  // Changes whenever the value does.
  uint64_t version() const { return version_.load(std::memory_order_acquire); }

  // The value, or a zeroed one, for types in which zero means unknown.
  T get() const {
    T value;
    load(value);
    return value;
  }

 private:
  static constexpr int kAttempts = 10000;  // some microseconds; a write takes some nanoseconds

  std::atomic<uint64_t> version_;
  AtomicWords<T> value_;
};

}  // namespace fastpaths
