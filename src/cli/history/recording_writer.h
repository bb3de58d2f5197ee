// Copies a server's activity history into a recording, which is the SQLite file of pg_fastps --record.
// docs/recordings.md describes its tables.
#pragma once

#include <map>

#include "cli/history/pruning.h"
#include "cli/source/block_history.h"
#include "cli/source/recording_database.h"

namespace fastpaths {

// One writer can copy from several sources in turn, because each restart moves the history to a new board
// (the extension's shared memory segment).
class RecordingWriter {
 public:
  // Creates the file, or opens it to append. Throws if it is not a recording, or if another recorder is using
  // it. `with_query_text` is false for --no-query-text.
  RecordingWriter(const std::string& path, const RecordingLimits& limits, bool with_query_text);
  ~RecordingWriter() { database_.checkpoint_and_leave_wal(); }

  // Call this before the first copy from each source. Throws if the file belongs to another server.
  void begin_source(const ServerInfo& server);

  // Whether the source has sampled anything since the last copy.
  bool is_behind(const BlockHistorySource& source) const {
    return source.history_extent().total_sampled_micros != progress_.total_sampled_micros;
  }

  // Adds everything that the file lacks and prunes the file, all in one transaction.
  void copy_from(const BlockHistorySource& source);

  // Throws if one of the recording's files has been removed or replaced.
  void check_files_not_replaced() const;

 private:
  // The sampled milliseconds of one timeline row (usually one second), by sample group. A sample group is a
  // combination of statement, client and wait event, and its id is from the table `kinds`.
  using MsByGroupId = std::map<int64_t, int64_t>;

  // How far the current source has been copied.
  struct Progress {
    // The value of HistoryExtent::total_sampled_micros at the last copy, or zero before the first copy.
    int64_t total_sampled_micros = 0;

    // The server keeps its latest episodes (long statements, waits and idle transactions) in a ring of
    // numbered storage blocks, called recent blocks. This is the highest number at the last copy, or nullopt
    // before the first copy.
    std::optional<uint64_t> last_recent_block;

    // The table `thinned` lists the periods from which episodes are missing. While the board has no room for
    // all open (unfinished) episodes, this is the rowid of the period that is still growing.
    std::optional<int64_t> missing_period_rowid;
  };

  void add_file_to_check(const std::string& path);
  void prepare_file(const ServerInfo& server, Timestamp last_row_end);

  int64_t find_or_add_group(const DecodedSampleGroup& group) const;
  bool subtract_recorded_part(TimelineRow& row, MsByGroupId& samples, int64_t recorded_until) const;
  void add_timeline_row(const TimelineRow& row, const MsByGroupId& samples) const;
  Timestamp copy_timeline(const HistorySnapshot& history, SampleGroupTable& group_table) const;

  void copy_episodes(const HistorySnapshot& history, Timestamp previous_timeline_end) const;

  // These two functions maintain the table `thinned`, which lists the periods that lack episodes.
  void mark_missing_finished_episodes(const HistorySnapshot& history, Timestamp new_rows_since);
  void mark_missing_open_episodes(const HistorySnapshot& history, Timestamp new_rows_since);

  RecordingLock lock_;
  RecordingDatabase database_;
  RecordingLimits limits_;
  bool with_query_text_;
  std::map<std::string, platform::FileInfo> files_;  // by path; see check_files_not_replaced()
  bool is_prepared_ = false;                         // the changes of prepare_file() have been committed
  int64_t minute_of_last_copy_ = 0;                  // the minute in which the history ended at the last copy
  Progress progress_;
};

}  // namespace fastpaths
