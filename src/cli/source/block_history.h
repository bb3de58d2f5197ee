// A past that is kept in the collector's blocks: on a board, or in the saved history.
#pragma once

#include <map>
#include <memory>

#include "history/history_snapshot.h"
#include "cli/source/history_source.h"

namespace fastpaths {

// A PastSnapshot that owns its memory. All that is read from one copy is of one moment.
class PastCopy final : public SnapshotHost {
 public:
  // `blocks` is a Board or a SavedHistoryFile.
  template <class Blocks>
  void take(const Blocks& blocks, const PastRequest& request) {
    snapshot_.emplace(blocks, request, *this);
  }

  const PastSnapshot& snapshot() const { return *snapshot_; }

  bool keeps_constants = false;  // the server's pg_fastpaths.keep_constants was on

 private:
  void* allocate(size_t bytes) override { return memory_.emplace_back(new char[bytes]).get(); }

  std::vector<std::unique_ptr<char[]>> memory_;
  std::optional<PastSnapshot> snapshot_;
};

// Numbers the kinds of work in a snapshot's samples, and finds their texts.
class KindTable {
 public:
  explicit KindTable(const PastSnapshot& past);

  // `work` is what PastSnapshot::for_each_frame() gives for a sample.
  uint32_t number_of(std::string_view work);

  std::vector<WorkKind>& kinds() { return kinds_; }

 private:
  std::map<TextKey, PastText> texts_;
  std::map<std::string_view, uint32_t> numbers_;
  std::vector<WorkKind> kinds_;
};

PastEpisode to_past_episode(const Episode& episode);

class BlockPast : public PastSource {
 public:
  // Throws BoardWasCut if the server has given the memory of the past back.
  virtual std::unique_ptr<PastCopy> copy_past(const PastRequest& request) const = 0;

  // Of two pasts of one server, that with the higher generation has all that the other has.
  virtual uint64_t generation() const = 0;

  Window extent() const final { return whole_extent().window; }
  Timestamp newest() const final { return whole_extent().newest; }
  Extent whole_extent() const;
  void for_each_frame(Window window, const std::function<void(const Frame&)>& visit) const final;

 private:
  Samples read_samples(Window window, Grain grain) const final;
  Episodes read_episodes(Window window, Which which) const final;
};

}  // namespace fastpaths
