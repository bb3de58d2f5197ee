// A past that is kept in the collector's blocks: on a board, or in the saved history.
#pragma once

#include <map>
#include <memory>

#include "cli/source/history_source.h"
#include "history/history_snapshot.h"

namespace fastpaths {

// A HistorySnapshot that owns its memory. All that is read from one copy is of one moment.
class HistoryCopy final : public SnapshotAllocator {
 public:
  // `blocks` is a Board or a SavedHistoryFile.
  template <class Blocks>
  void take(const Blocks& blocks, const HistoryRequest& request) {
    snapshot_.emplace(blocks, request, *this);
  }

  const HistorySnapshot& snapshot() const { return *snapshot_; }

  bool keeps_constants = false;  // the server's pg_fastpaths.keep_constants was on

 private:
  void* allocate(size_t bytes) override { return memory_.emplace_back(new char[bytes]).get(); }

  std::vector<std::unique_ptr<char[]>> memory_;
  std::optional<HistorySnapshot> snapshot_;
};

// Numbers the kinds of work in a snapshot's samples, and finds their texts.
class SampleGroupTable {
 public:
  explicit SampleGroupTable(const HistorySnapshot& history);

  // `work` is what HistorySnapshot::for_each_timeline_row() gives for a sample.
  uint32_t number_of(std::string_view work);

  std::vector<DecodedSampleGroup>& kinds() { return kinds_; }

 private:
  std::map<TextKey, StatementTextRecord> texts_;
  std::map<std::string_view, uint32_t> numbers_;
  std::vector<DecodedSampleGroup> kinds_;
};

HistoryEpisode to_history_episode(const Episode& episode);

class BlockHistory : public HistorySource {
 public:
  // Throws BoardWasCut if the server has given the memory of the past back.
  virtual std::unique_ptr<HistoryCopy> copy_history(const HistoryRequest& request) const = 0;

  // Of two pasts of one server, that with the higher generation has all that the other has.
  virtual uint64_t generation() const = 0;

  Window extent() const final { return whole_extent().window; }
  Timestamp newest() const final { return whole_extent().newest; }
  HistoryExtent whole_extent() const;
  void for_each_timeline_row(Window window, const std::function<void(const TimelineRow&)>& visit) const final;

 private:
  Samples read_samples(Window window, Grain grain) const final;
  Episodes read_episodes(Window window, Which which) const final;
};

}  // namespace fastpaths
