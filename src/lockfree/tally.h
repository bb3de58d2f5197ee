// Single words of shared state.
//
// A Gauge has one writer. A Tally has many, and carries a small tag beside its value. The tag says whose
// value this is (which occupant of a table cell, or which period between resets), and every change is a
// compare-and-swap of both, so a writer that was overtaken cannot add to its successor's number.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

namespace fastpaths {

// Resets divide time into epochs, numbered from 1.
using Epoch = uint32_t;

template <class T>
class AtomicValue {
 public:
  T get() const { return value_.load(std::memory_order_relaxed); }
  void set(T value) { value_.store(value, std::memory_order_relaxed); }
  void increment() { set(get() + 1); }

  // For one that has several writers after all.
  void add(T amount) { value_.fetch_add(amount); }
  T take() { return value_.exchange(0); }

  // Makes the value visible to all before anything that the writer reads next.
  void flush() { value_.fetch_add(0); }

 private:
  std::atomic<T> value_;
};

class TaggedCounter {
 public:
  static constexpr uint64_t kTags = 1 << 12;

  // Zero if the value belongs to another tag.
  uint64_t get(uint64_t tag) const {
    const uint64_t word = word_.load(std::memory_order_acquire);
    return word % kTags == tag % kTags ? word / kTags : 0;
  }

  uint64_t get_any() const { return word_.load(std::memory_order_acquire) / kTags; }

  // These two return false, and change nothing, if the value belongs to another tag.
  bool add(uint64_t tag, uint64_t amount) {
    return update(tag, [amount](uint64_t word) { return word + amount * kTags; });
  }
  bool raise(uint64_t tag, uint64_t value) {
    return update(tag, [=](uint64_t word) { return std::max(word, value * kTags + tag % kTags); });
  }

  // Hands the word to a new tag, at zero, and returns the last value of the old one.
  uint64_t hand_over(uint64_t tag) { return word_.exchange(tag % kTags) / kTags; }

  // For tags that are epochs: starts `epoch` at `value`, unless it or a later one has started already.
  void start(Epoch epoch, uint64_t value) {
    uint64_t word = word_.load();
    while (precedes(word, epoch) && !word_.compare_exchange_weak(word, value * kTags + epoch % kTags)) {
    }
  }

 private:
  static bool precedes(uint64_t word, Epoch epoch) {
    const uint64_t behind = (epoch - word) % kTags;
    return behind != 0 && behind < kTags / 2;
  }

  template <class Change>
  bool update(uint64_t tag, Change change) {
    uint64_t word = word_.load(std::memory_order_relaxed);
    while ((word ^ tag) % kTags == 0) {
      const uint64_t changed = change(word);
      if (changed == word || word_.compare_exchange_weak(word, changed)) return true;
    }
    return false;
  }

  std::atomic<uint64_t> word_;
};

// Lets a reader notice that a number moved between two places while it was adding them up.
class ChangeCount {
 public:
  // The fences are for what is moved in Gauges, which order nothing.
  void begin_change() {
    begun_.fetch_add(1);
    std::atomic_thread_fence(std::memory_order_release);
  }
  void end_change() { ended_.fetch_add(1); }

  // Runs `read`, and returns whether no move overlapped it.
  template <class Read>
  bool read_without_change(Read read) const {
    const uint64_t ended = ended_.load();
    read();
    std::atomic_thread_fence(std::memory_order_acquire);
    return begun_.load(std::memory_order_relaxed) == ended;
  }

 private:
  std::atomic<uint64_t> begun_;
  std::atomic<uint64_t> ended_;
};

}  // namespace fastpaths
