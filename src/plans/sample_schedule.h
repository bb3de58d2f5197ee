// Decides which of a backend's statements get their plan sampled.
//
// A backend samples one statement in every 100 ms. That alone would always pick the same statement of a
// repeated sequence: the first after a pause, or the one after a slow statement. So the backend also samples
// a few statements that it has not sampled lately.
#pragma once

#include <bitset>

#include "board/records.h"

namespace fastpaths {

class PlanSampleSchedule {
 public:
  // `now` is the statement's start time. This runs for every statement.
  bool should_sample(uint64_t query_id, Timestamp now) {
    // The unsigned difference is large if the clock has been set back.
    const bool is_time = static_cast<uint64_t>(now - last_timed_sample_) >= kInterval;
    if (!is_time && (extra_samples_left_ == 0 || sampled_[bit_of(query_id)])) return false;
    note_sample(query_id, now, is_time);
    return true;
  }

  // Whether no statement has been sampled or postponed yet.
  bool is_new() const { return last_timed_sample_ == 0; }

  // Makes the first sample wait for a whole interval.
  void postpone(Timestamp now) { last_timed_sample_ = now; }

 private:
  static constexpr uint64_t kInterval = kMicrosPerSecond / 10;
  static constexpr uint64_t kRoundMicros = 2 * kMicrosPerSecond;
  static constexpr uint32_t kExtraSamplesPerRound = 6;
  static constexpr size_t kBits = 256;

  // Statements that share a bit in one round have different bits in the next.
  size_t bit_of(uint64_t query_id) const { return (query_id >> shift_) % kBits; }

  [[gnu::cold]] void note_sample(uint64_t query_id, Timestamp now, bool is_time) {
    if (static_cast<uint64_t>(now - round_start_) >= kRoundMicros) begin_round(now);
    if (is_time) {
      last_timed_sample_ = now;
    } else {
      --extra_samples_left_;
    }
    sampled_[bit_of(query_id)] = true;
  }

  // If the last round has used up its samples, this round goes on with the statements that have had none.
  void begin_round(Timestamp now) {
    if (extra_samples_left_ != 0) {
      sampled_.reset();
      shift_ = (shift_ + 8) % 64;
    }
    round_start_ = now;
    extra_samples_left_ = kExtraSamplesPerRound;
  }

  Timestamp last_timed_sample_ = 0;
  uint32_t extra_samples_left_ = 0;
  uint32_t shift_ = 0;
  std::bitset<kBits> sampled_;
  Timestamp round_start_ = 0;
};

}  // namespace fastpaths
