// A seqlock for a fixed-size struct, called the "header", and a text of variable length. A read or a write
// takes time in proportion to the length of the text, and not to the capacity that is reserved for it.
//
// There is one writer at a time. It makes a version counter odd, stores the header, the length and the text,
// and makes the version even again. A reader's copy is valid if the version was the same even number before
// and after the copy. seqlock.h explains the memory orders.
//
// A reader has to use the stored length before it knows whether its copy is valid, and the shared memory
// could also be corrupt. So the length is clamped to the capacity whenever it is loaded.
//
// A write zeroes whatever remains of a longer previous text. Storing an empty text therefore erases the old
// text from shared memory.
#pragma once

#include <algorithm>
#include <string_view>

#include "lockfree/seqlock.h"

namespace fastpaths {

// This object only points to the shared memory, which has bytes_for(capacity) bytes and starts out zeroed.
template <class Header>
class TextSeqlock {
 public:
  static constexpr size_t bytes_for(size_t capacity) {
    return sizeof(FixedPart) + words_for(capacity) * kAtomicWordSize;
  }

  TextSeqlock(void* memory, size_t capacity)
      : fixed_(static_cast<FixedPart*>(memory)),
        text_words_(reinterpret_cast<std::atomic<uint64_t>*>(fixed_ + 1)),
        capacity_(capacity) {}

  // The caller must be the only writer. The text is truncated to the capacity.
  void store(const Header& header, std::string_view text) const {
    text = text.substr(0, capacity_);

    // If the previous writer died in the middle of a write, the version is odd already, and the stored length
    // may be wrong. The whole capacity is then overwritten.
    const uint64_t old_version = fixed_->version.load(std::memory_order_relaxed);
    const size_t old_length = is_write_in_progress(old_version) ? capacity_ : load_length();
    const uint64_t odd_version = old_version | 1;

    fixed_->version.store(odd_version, std::memory_order_relaxed);
    fixed_->header.store(header);
    fixed_->length.store(text.size(), std::memory_order_release);
    const size_t whole_words = text.size() / kAtomicWordSize;
    for (size_t i = 0; i < whole_words; ++i) {
      uint64_t word = 0;
      memcpy(&word, text.data() + i * kAtomicWordSize, kAtomicWordSize);
      text_words_[i].store(word, std::memory_order_release);
    }
    for (size_t i = whole_words; i < words_for(std::max(text.size(), old_length)); ++i) {
      uint64_t word = 0;
      if (i == whole_words) text.copy(reinterpret_cast<char*>(&word), kAtomicWordSize, i * kAtomicWordSize);
      text_words_[i].store(word, std::memory_order_release);
    }
    fixed_->version.store(odd_version + 1, std::memory_order_release);
  }

  // Overwrites the text with NUL bytes. Unlike store(), any process may call this at any time. It leaves the
  // version alone, so a reader of such a seqlock must reject a text that has a NUL.
  void erase_text() const {
    if (text_words_[0].load(std::memory_order_relaxed) == 0) return;
    for (size_t i = 0; i < words_for(capacity_); ++i) text_words_[i].store(0, std::memory_order_relaxed);
  }

  // Copies the header and the text, and returns the text. `buffer` must be as large as the capacity. If no
  // attempt gets a valid copy, the header is zeroed and the text is empty.
  std::string_view load(Header& header, char* buffer) const {
    for (int attempt = 0; attempt < kSeqlockReadAttempts; ++attempt) {
      const uint64_t version_before = version();
      if (is_write_in_progress(version_before)) continue;
      fixed_->header.load(header);
      const size_t length = load_length();
      for (size_t offset = 0; offset < length; offset += kAtomicWordSize) {
        const uint64_t word = text_words_[offset / kAtomicWordSize].load(std::memory_order_acquire);
        memcpy(buffer + offset, &word, std::min(kAtomicWordSize, length - offset));
      }
      if (fixed_->version.load(std::memory_order_relaxed) == version_before) return {buffer, length};
    }
    header = {};
    return {};
  }

  // Copies only the header. If no attempt gets a valid copy, the result is zeroed.
  Header load_header() const {
    for (int attempt = 0; attempt < kSeqlockReadAttempts; ++attempt) {
      const uint64_t version_before = version();
      if (is_write_in_progress(version_before)) continue;
      Header header;
      fixed_->header.load(header);
      if (fixed_->version.load(std::memory_order_relaxed) == version_before) return header;
    }
    return {};
  }

  // The version changes with every write, so a reader can skip a text that it has already copied.
  uint64_t version() const { return fixed_->version.load(std::memory_order_acquire); }

 private:
  // The beginning of the shared memory. The words of the text come directly after it.
  struct FixedPart {
    std::atomic<uint64_t> version;
    std::atomic<uint64_t> length;  // of the text, in bytes
    AtomicWords<Header> header;
  };

  static constexpr size_t words_for(size_t bytes) { return (bytes + kAtomicWordSize - 1) / kAtomicWordSize; }

  size_t load_length() const {
    return std::min<uint64_t>(fixed_->length.load(std::memory_order_acquire), capacity_);
  }

  FixedPart* fixed_;
  std::atomic<uint64_t>* text_words_;
  size_t capacity_;
};

}  // namespace fastpaths
