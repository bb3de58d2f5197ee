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
  void copy_from(const Blocks& blocks, const HistoryRequest& request) {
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
  uint32_t index_of(std::string_view encoded_group);

  std::vector<DecodedSampleGroup>& groups() { return groups_; }

 private:
  std::map<TextKey, StatementTextRecord> texts_;
  std::map<std::string_view, uint32_t> indexes_;
  std::vector<DecodedSampleGroup> groups_;
};

// Converts the episode's statement and wait description to UTF-8, and stores all its strings in `texts`.
DecodedEpisode decode_episode(const Episode& episode, TextPool& texts);

class BlockHistorySource : public HistorySource {
 public:
  // Throws BoardTruncated if the server has given the memory of the past back.
  virtual std::unique_ptr<HistoryCopy> copy_history(const HistoryRequest& request) const = 0;

  // Of two pasts of one server, that with the higher generation has all that the other has.
  virtual uint64_t generation() const = 0;

  Window stored_range() const final { return history_extent().window; }
  Timestamp last_sampled_at() const final { return history_extent().newest; }
  HistoryExtent history_extent() const;
  void for_each_timeline_row(Window window, const std::function<void(const TimelineRow&)>& visit) const final;

 private:
  Samples read_samples(Window window, SampleResolution resolution) const final;
  EpisodeList read_episodes(Window window, EpisodeFilter filter) const final;
};

}  // namespace fastpaths
