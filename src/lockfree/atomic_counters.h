// Three kinds of atomic counters for shared memory: AtomicValue, TaggedCounter and ChangeCount. The protocol
// of each is described above its class. For all three, zeroed memory is a valid initial state.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

namespace fastpaths {

// An epoch is the period between two resets of the statistics. Epochs are numbered from 1.
using Epoch = uint32_t;

// A number that any process may read at any time. get() and set() imply no memory barrier, like the server's
// pg_atomic_read_u64() and pg_atomic_write_u64().
template <class T>
class AtomicValue {
 public:
  T get() const { return value_.load(std::memory_order_relaxed); }
  void set(T value) { value_.store(value, std::memory_order_relaxed); }

  // This is a plain load and a plain store, so the caller must be the only writer.
  void increment() { set(get() + 1); }

  // Adds to a value that has several writers.
  void add(T amount) { value_.fetch_add(amount); }

  // Returns the value and sets it to zero, in one atomic step.
  T get_and_clear() { return value_.exchange(0); }

  // Makes the caller's earlier changes of the value visible to all processes before the caller reads anything
  // else. Adding zero acts as a full memory barrier.
  void memory_barrier() { value_.fetch_add(0); }

 private:
  std::atomic<T> value_;
};

// A counter that has many writers, and that can be reassigned to count something else while they are running.
//
// The "tag" is a small number that says what is being counted at present. For example, it can be an epoch, or
// it can stand for the current key of an entry in a hash table (see sum_table.h). The tag and the value share
// one word: the tag is in the lowest 12 bits, and the value is in the other 52.
//
// A writer passes the tag that it expects, and changes the word with a compare-and-swap only if the word
// still has that tag. So a writer that was delayed while the counter was reassigned cannot add to the wrong
// count. Only the lowest 12 bits of a tag argument are used, so tags wrap around.
class TaggedCounter {
 public:
  // The number of different tags.
  static constexpr uint64_t kTagCount = 1 << 12;

  // Returns zero if the counter has a different tag.
  uint64_t get(uint64_t tag) const {
    const uint64_t word = word_.load(std::memory_order_acquire);
    return has_tag(word, tag) ? value_of(word) : 0;
  }

  // Returns the value, whatever the tag is.
  uint64_t get_ignoring_tag() const { return value_of(word_.load(std::memory_order_acquire)); }

  // Returns false, and changes nothing, if the counter has a different tag.
  bool add(uint64_t tag, uint64_t amount) {
    // The multiplication shifts the amount past the tag's bits.
    return update(tag, [amount](uint64_t word) { return word + amount * kTagCount; });
  }

  // Sets the counter to `value` unless it is higher already. Returns false, and changes nothing, if the
  // counter has a different tag.
  bool raise_to(uint64_t tag, uint64_t value) {
    // Both words have the same tag, so comparing the words compares their values.
    return update(tag, [tag, value](uint64_t word) { return std::max(word, make_word(tag, value)); });
  }

  // Gives the counter a new tag and the value zero. Returns the value that it had under the old tag.
  uint64_t reassign(uint64_t new_tag) { return value_of(word_.exchange(make_word(new_tag, 0))); }

  // For a counter whose tags are epochs, this begins `epoch` with the given value. It does nothing if the
  // counter has already reached that epoch, so several processes may call it for the same reset.
  void start_epoch(Epoch epoch, uint64_t value) {
    uint64_t word = word_.load();
    while (is_of_earlier_epoch(word, epoch)) {
      if (word_.compare_exchange_weak(word, make_word(epoch, value))) return;
    }
  }

 private:
  static uint64_t make_word(uint64_t tag, uint64_t value) { return value * kTagCount + tag % kTagCount; }
  static uint64_t value_of(uint64_t word) { return word / kTagCount; }
  static uint64_t tag_of(uint64_t word) { return word % kTagCount; }
  static bool has_tag(uint64_t word, uint64_t tag) { return tag_of(word) == tag % kTagCount; }

  // Tags wrap around, so they are compared as TransactionIdPrecedes() compares xids: half of all other tags
  // count as earlier.
  static bool is_of_earlier_epoch(uint64_t word, Epoch epoch) {
    const uint64_t epochs_behind = (epoch - tag_of(word)) % kTagCount;
    return epochs_behind != 0 && epochs_behind < kTagCount / 2;
  }

  // Replaces the word by compute_word(word). Returns false if the word does not have the tag.
  template <class ComputeWord>
  bool update(uint64_t tag, ComputeWord compute_word) {
    uint64_t word = word_.load(std::memory_order_relaxed);
    while (has_tag(word, tag)) {
      const uint64_t new_word = compute_word(word);
      if (new_word == word) return true;  // there is nothing to write
      if (word_.compare_exchange_weak(word, new_word)) return true;
    }
    return false;
  }

  std::atomic<uint64_t> word_;
};

// Lets a reader detect that several related variables were being changed while it read them. For example, an
// exiting backend moves its counts to the totals of its database, and a reader that adds up both places
// during the move could count them twice or not at all. Unlike a seqlock, this allows concurrent writers.
//
// A writer increments `begun_` before its change and `ended_` after it. A reader loads `ended_`, reads the
// variables, and then loads `begun_`. If the two numbers are equal, no change was in progress when the read
// started, and no change began during the read.
//
// The fences are needed because the variables may be AtomicValues, which imply no memory barrier.
class ChangeCount {
 public:
  void begin_change() {
    begun_.fetch_add(1);
    std::atomic_thread_fence(std::memory_order_release);
  }

  void end_change() { ended_.fetch_add(1); }

  // Calls read() once, and returns true if no change overlapped the call.
  template <class Read>
  bool read_without_change(Read read) const {
    const uint64_t ended_before = ended_.load();
    read();
    std::atomic_thread_fence(std::memory_order_acquire);
    return begun_.load(std::memory_order_relaxed) == ended_before;
  }

 private:
  std::atomic<uint64_t> begun_;
  std::atomic<uint64_t> ended_;
};

}  // namespace fastpaths
