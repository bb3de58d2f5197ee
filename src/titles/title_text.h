// Builds and parses the text of process titles. The server's titles, as ps shows them, have this form:
//
//   postgres: [cluster_name: ]user database client [activity]    for a client backend
//   postgres: [cluster_name: ]process_name [activity]            for most other processes
//
// Only the activity at the end, such as "SELECT" or "idle", changes during the life of a process.
#pragma once

#include "board/records.h"

namespace fastpaths {

// A buffer in which a title is built. Text that does not fit is dropped.
class TitleLine {
 public:
  static constexpr size_t kCapacity = 1024;

  void append(std::string_view text) { length_ += text.copy(bytes_.data() + length_, kCapacity - length_); }

  // Appends a word, with a space before it unless the line is empty or already ends in a space. Returns the
  // offset at which the word begins.
  size_t append_word(std::string_view word) {
    const bool needs_space = !word.empty() && length_ > 0 && bytes_[length_ - 1] != ' ';
    if (needs_space) append(" ");
    const size_t word_offset = length_;
    append(word);
    return word_offset;
  }

  void clear() { length_ = 0; }
  std::string_view view() const { return {bytes_.data(), length_}; }

 private:
  size_t length_ = 0;
  std::array<char, kCapacity> bytes_;
};

// Replaces the contents of `line` with the part of a process's title that comes before the activity.
void build_title_prefix(TitleLine& line, std::string_view cluster_name, const BackendIdentity& identity);

struct TitleParts {
  std::string_view backend_type;  // empty if the process has not set its title yet
  size_t activity_offset;         // the offset of the activity, or the title's length if there is no activity
};

// Parses a title from the operating system. For a process that publishes nothing in our shared memory, such
// as the checkpointer, the title is our only source of information.
TitleParts parse_title(std::string_view title, std::string_view cluster_name);

}  // namespace fastpaths
