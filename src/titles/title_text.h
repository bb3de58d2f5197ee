// The text of process titles: putting one together as the server does, and taking the kernel's apart.
#pragma once

#include "board/records.h"

namespace fastpaths {

// A line under construction. What does not fit is dropped.
class TitleLine {
 public:
  void append(std::string_view text) {
    length_ += text.copy(bytes_.data() + length_, bytes_.size() - length_);
  }

  // Appends a word, and a blank before it unless the line ends in one. Returns where the word begins.
  size_t append_word(std::string_view word) {
    if (!word.empty() && length_ > 0 && bytes_[length_ - 1] != ' ') append(" ");
    const size_t begin = length_;
    append(word);
    return begin;
  }

  void clear() { length_ = 0; }
  std::string_view view() const { return {bytes_.data(), length_}; }

  static constexpr size_t kCapacity = 1024;

 private:
  size_t length_ = 0;
  std::array<char, kCapacity> bytes_;
};

// Begins a line with the part of the owner's title that never changes.
void start_title(TitleLine& line, std::string_view cluster_name, const BackendIdentity& owner);

struct TitleParts {
  std::string_view backend_type;  // empty if the title does not tell
  size_t activity_begin;          // the title's length if there is no activity
};

// For a process that has no slot, and so is known by its title alone.
TitleParts parse_title(std::string_view title, std::string_view cluster_name);

}  // namespace fastpaths
