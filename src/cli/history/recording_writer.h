// Copies a server's past into a recording.
#pragma once

#include <map>

#include "cli/history/pruning.h"
#include "cli/source/block_history.h"
#include "cli/source/recording_database.h"

namespace fastpaths {

class RecordingWriter {
 public:
  // Makes the file, or goes on with it. Throws if it is no recording, or another recorder has it.
  RecordingWriter(const std::string& path, const RecordingLimits& limits, bool with_query_text);
  ~RecordingWriter() { database_.checkpoint_and_leave_wal(); }

  // Call this before the first copy from each source. Throws if the file is another server's.
  void begin_source(const ServerInfo& server);

  // Whether the source has sampled a second since the last copy.
  bool is_behind(const BlockHistorySource& source) const {
    return source.history_extent().elapsed != progress_.elapsed;
  }

  // Adds, in one transaction, all that the file lacks.
  void copy_from(const BlockHistorySource& source);

  // Throws if one of the recording's files has been removed or replaced.
  void check_files() const;

 private:
  using MsByGroupId = std::map<int64_t, int64_t>;

  // How far the present source has been copied.
  struct Progress {
    int64_t elapsed = 0;
    std::optional<uint64_t> recent_block;  // the number of the last block of recent episodes
    std::optional<int64_t> thinned_row;    // the mark for open episodes that have no room on the board
  };

  void remember_file(const std::string& path);
  void prepare_file(const ServerInfo& server, Timestamp newest);
  int64_t find_or_add_group(const DecodedSampleGroup& sample_group) const;
  bool subtract_recorded_part(TimelineRow& frame, MsByGroupId& samples, int64_t recorded_until) const;
  void add_timeline_row(const TimelineRow& frame, const MsByGroupId& samples) const;
  Timestamp copy_timeline(const HistorySnapshot& history) const;
  void copy_episodes(const HistorySnapshot& history, Timestamp recorded_until) const;
  void mark_lost_episodes(const HistorySnapshot& history, Timestamp new_since);
  void mark_missing_open_episodes(const HistorySnapshot& history, Timestamp new_since);

  RecordingLock lock_;
  RecordingDatabase database_;
  RecordingLimits limits_;
  bool with_query_text_;
  std::map<std::string, platform::FileInfo> files_;
  bool is_prepared_ = false;
  int64_t pruned_in_minute_ = 0;
  Progress progress_;
};

}  // namespace fastpaths
