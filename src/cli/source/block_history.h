// Reads the activity history in the form in which the server stores it, as encoded blocks of a fixed size.
// The blocks are on the board (the extension's shared memory segment), or in the file that the server saves
// at shutdown.
#pragma once

#include <map>
#include <memory>

#include "cli/source/history_source.h"
#include "cli/text/memory_scope.h"
#include "history/history_snapshot.h"

namespace fastpaths {

// A HistorySnapshot together with the memory that it uses. The copy does not change while the server
// continues to write, so everything that is read from one copy is consistent.
class HistoryCopy final : public SnapshotAllocator {
 public:
  // `blocks` is a Board or a SavedHistoryFile.
  template <class Blocks>
  void copy_from(const Blocks& blocks, const HistoryRequest& request) {
    snapshot_.emplace(blocks, request, *this);
  }

  const HistorySnapshot& snapshot() const { return *snapshot_; }

  // Makes the copied blocks last as long as the temporary memory that is allocated now.
  void move_to_temporary_memory() {
    for (std::unique_ptr<char[]>& allocation : memory_) adopt_as_temporary(std::move(allocation));
    memory_.clear();
  }

  bool keeps_constants = false;  // the server's pg_fastpaths.keep_constants was on

 private:
  void* allocate(size_t bytes) override { return memory_.emplace_back(new char[bytes]).get(); }

  std::vector<std::unique_ptr<char[]>> memory_;
  std::optional<HistorySnapshot> snapshot_;
};

// A sample group is a combination of statement, client and wait event. This table decodes each distinct group
// of a snapshot once, looks up its statement text, and gives the group an index. The table must not outlive
// the snapshot.
class SampleGroupTable {
 public:
  explicit SampleGroupTable(const HistorySnapshot& history);

  // Returns the index of a group in groups(), and adds the group if necessary. `encoded_group` is what
  // HistorySnapshot::for_each_timeline_row() passes with each sample.
  uint32_t index_of(std::string_view encoded_group);

  // Returns an empty text if the snapshot has none for the key.
  std::string utf8_text_of(const TextKey& key) const;

  std::vector<DecodedSampleGroup>& groups() { return groups_; }

 private:
  std::map<TextKey, StatementTextRecord> texts_;
  std::map<std::string_view, uint32_t> index_by_encoded_group_;
  std::vector<DecodedSampleGroup> groups_;
};

// An episode is a long or blocking statement, wait or idle transaction. This function converts its statement
// and wait description to UTF-8, and stores all its strings in `texts`.
DecodedEpisode decode_episode(const Episode& episode, TextPool& texts);

// A HistorySource that reads encoded blocks, from a board or from the saved file.
class BlockHistorySource : public HistorySource {
 public:
  // Throws BoardTruncated if the source is a board from before a restart, and the server has freed the memory
  // of its history.
  virtual std::unique_ptr<HistoryCopy> copy_history(const HistoryRequest& request) const = 0;

  // The generation increases whenever a server copies its history to a new board, as at a restart. So of two
  // histories of one server, the higher generation is the newer.
  virtual uint64_t generation() const = 0;

  Window stored_range() const final { return history_extent().window; }
  Timestamp last_sampled_at() const final { return history_extent().last_row_end; }
  HistoryExtent history_extent() const;
  void for_each_timeline_row(Window window, const std::function<void(const TimelineRow&)>& visit) const final;

 private:
  HistoryData read_series(Window window, uint32_t type_mask) const final;
  std::optional<QueueSample> read_queues_at(Timestamp time) const final;
  Samples read_samples(Window window, SampleResolution resolution) const final;
  EpisodeList read_episodes(Window window, EpisodeFilter filter) const final;
};

}  // namespace fastpaths
