// A Seqlock for a plain head and a text of any length up to a capacity, which copies only as much as there
// is.
//
// Protocol: that of seqlock.h. The length is one of the guarded words, and a reader clamps it before use.
// What a longer text leaves behind is zeroed, so an empty one wipes the cell.
#pragma once

#include <algorithm>
#include <string_view>

#include "lockfree/seqlock.h"

namespace fastpaths {

// A view of zeroed memory of bytes_for(capacity).
template <class Head>
class TextSeqlock {
 public:
  static constexpr size_t bytes_for(size_t capacity) { return sizeof(Front) + words_for(capacity) * kWord; }

  TextSeqlock(void* memory, size_t capacity)
      : front_(static_cast<Front*>(memory)),
        words_(reinterpret_cast<std::atomic<uint64_t>*>(front_ + 1)),
        capacity_(capacity) {}

  // For the one writer, whose predecessor may have died in mid-write. What does not fit is dropped.
  void store(const Head& head, std::string_view text) const {
    text = text.substr(0, capacity_);
    const uint64_t before = front_->version.load(std::memory_order_relaxed);
    const size_t stale = before % 2 == 0 ? length() : capacity_;
    front_->version.store(before | 1, std::memory_order_relaxed);
    front_->head.store(head);
    front_->length.store(text.size(), std::memory_order_release);
    for (size_t i = 0; i < words_for(std::max(text.size(), stale)); ++i) {
      uint64_t word = 0;
      if (i * kWord < text.size()) text.copy(reinterpret_cast<char*>(&word), kWord, i * kWord);
      words_[i].store(word, std::memory_order_release);
    }
    front_->version.store((before | 1) + 1, std::memory_order_release);
  }

  // The text is put in `buffer`, which has the capacity. If the writer stays in mid-write, the head is
  // zeroed.
  std::string_view load(Head& head, char* buffer) const {
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
      const uint64_t version = front_->version.load(std::memory_order_acquire);
      if (version % 2 != 0) continue;
      front_->head.load(head);
      const size_t size = length();
      for (size_t at = 0; at < size; at += kWord) {
        const uint64_t word = words_[at / kWord].load(std::memory_order_acquire);
        memcpy(buffer + at, &word, std::min(kWord, size - at));
      }
      if (front_->version.load(std::memory_order_relaxed) == version) return {buffer, size};
    }
    head = {};
    return {};
  }

  // Returns only the head. It is zeroed if the writer stays in mid-write.
  Head load_head() const {
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
      const uint64_t before = version();
      if (before % 2 != 0) continue;
      Head head;
      front_->head.load(head);
      if (front_->version.load(std::memory_order_relaxed) == before) return head;
    }
    return {};
  }

  // Changes whenever the head or the text does.
  uint64_t version() const { return front_->version.load(std::memory_order_acquire); }

 private:
  static constexpr size_t kWord = sizeof(uint64_t);
  static constexpr int kAttempts = 10000;

  struct Front {
    std::atomic<uint64_t> version;
    std::atomic<uint64_t> length;
    AtomicWords<Head> head;
  };

  static constexpr size_t words_for(size_t bytes) { return (bytes + kWord - 1) / kWord; }
  size_t length() const {
    return std::min<uint64_t>(front_->length.load(std::memory_order_acquire), capacity_);
  }

  Front* front_;
  std::atomic<uint64_t>* words_;
  size_t capacity_;
};

}  // namespace fastpaths
