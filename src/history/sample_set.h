// Sums of sampled time by kind of work, in fixed memory. What finds no room shares the row without a Work.
#pragma once

#include <cmath>

#include "board/history_area.h"

namespace fastpaths {

class SampleSet {
 public:
  void clear() {
    count_ = used_ = rest_ = 0;
    index_ = {};
  }

  void add(std::string_view work, uint64_t amount) {
    size_t at = std::hash<std::string_view>{}(work) % index_.size();
    while (index_[at] != 0 && entries_[index_[at] - 1].work != work) at = (at + 1) % index_.size();
    if (index_[at] != 0) {
      entries_[index_[at] - 1].amount += amount;
    } else if (work.empty() || count_ == entries_.size() || work.size() > bytes_.size() - used_) {
      rest_ += amount;
    } else {
      entries_[count_] = {{bytes_.data() + used_, work.size()}, amount};
      used_ += work.copy(bytes_.data() + used_, work.size());
      index_[at] = static_cast<uint16_t>(++count_);
    }
  }

  // Ends the adding. Keeps the heaviest whose bytes come to at most `budget`.
  void keep_heaviest(size_t budget) {
    constexpr size_t kNumbers = 12;
    std::sort(entries_.begin(), entries_.begin() + count_,
              [](const Entry& a, const Entry& b) { return a.amount > b.amount; });
    size_t kept = 0;
    for (size_t bytes = 0; kept < count_ && (bytes += entries_[kept].work.size() + kNumbers) <= budget;)
      ++kept;
    for (; count_ > kept; --count_) rest_ += entries_[count_ - 1].amount;
  }

  // As the samples of a frame. Each amount is first multiplied by `scale`.
  void write(BlockEncoder& out, double scale = 1) const {
    const auto put = [&](std::string_view work, uint64_t amount) {
      out.number(std::max<uint64_t>(std::llround(static_cast<double>(amount) * scale), 1));
      out.text(work);
    };
    for (size_t i = 0; i < count_; ++i) put(entries_[i].work, entries_[i].amount);
    if (rest_ != 0) put({}, rest_);
    out.number(0);
  }

 private:
  struct Entry {
    std::string_view work;
    uint64_t amount;
  };
  static constexpr size_t kMost = 2048;

  size_t count_ = 0;
  size_t used_ = 0;
  uint64_t rest_ = 0;
  std::array<uint16_t, 2 * kMost> index_{};  // from 1
  std::array<Entry, kMost> entries_;
  std::array<char, kMost * 100> bytes_;
};

}  // namespace fastpaths
