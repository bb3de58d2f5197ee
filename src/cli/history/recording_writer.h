// Copies a server's past into a recording.
#pragma once

#include <map>

#include "cli/history/pruning.h"
#include "cli/history/recording_lock.h"
#include "cli/source/block_history.h"

namespace fastpaths {

class RecordingWriter {
 public:
  // Makes the file, or goes on with it. Throws if it is no recording, or another recorder has it.
  RecordingWriter(const std::string& path, const RecordingLimits& limits, bool with_query_text);
  ~RecordingWriter() { database_.checkpoint_and_leave_wal(); }

  // Call this before the first copy from each source. Throws if the file is another server's.
  void begin_source(const Server& server);

  // Whether the source has sampled a second since the last copy.
  bool is_behind(const BlockHistory& source) const {
    return source.whole_extent().elapsed != progress_.elapsed;
  }

  // Adds, in one transaction, all that the file lacks.
  void copy_from(const BlockHistory& source);

  // Throws if one of the recording's files has been removed or replaced.
  void check_files() const;

 private:
  using MsByKind = std::map<int64_t, int64_t>;

  // How far the present source has been copied.
  struct Progress {
    int64_t elapsed = 0;
    std::optional<uint64_t> recent_block;  // the number of the last block of recent episodes
    std::optional<int64_t> thinned_row;    // the mark for open episodes that have no room on the board
  };

  void watch_file(const std::string& path);
  void prepare_file(const Server& server, Timestamp newest);
  int64_t id_of(const DecodedSampleGroup& kind) const;
  bool subtract_recorded_part(TimelineRow& frame, MsByKind& samples, int64_t recorded_until) const;
  void add_timeline_row(const TimelineRow& frame, const MsByKind& samples) const;
  Timestamp copy_frames(const HistorySnapshot& history) const;
  void copy_episodes(const HistorySnapshot& history, Timestamp recorded_until) const;
  void mark_lost_episodes(const HistorySnapshot& history, Timestamp new_since);
  void mark_missing_open_episodes(const HistorySnapshot& history, Timestamp new_since);

  RecordingLock lock_;
  Database database_;
  RecordingLimits limits_;
  bool with_query_text_;
  std::map<std::string, platform::FileInfo> files_;
  bool is_prepared_ = false;
  int64_t pruned_in_minute_ = 0;
  Progress progress_;
};

}  // namespace fastpaths
