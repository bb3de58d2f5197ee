// Copies a server's past into a recording.
#pragma once

#include <map>

#include "cli/source/database.h"
#include "cli/source/source.h"

namespace fastpaths {

struct RecordingLimits {
  int64_t keep;  // in microseconds
  int64_t max_bytes;
  bool with_query_text;
};

class Recorder {
 public:
  // Makes the file, or goes on with it. Throws if it is another server's, or another recorder has it.
  Recorder(const std::string& path, const Server& server, const RecordingLimits& limits);
  ~Recorder() { database_.fold_log_in(); }

  // Adds, in one transaction, all that is later than what the file has.
  void copy_from(const Source& source);

 private:
  using MsByKind = std::map<int64_t, int64_t>;

  void check_server(const Server& server) const;
  int64_t id_of(const WorkKind& kind, int64_t at) const;
  bool keep_the_rest(Frame& frame, Timestamp since) const;
  void keep_the_rest(MsByKind& samples, int64_t second, int64_t last_at) const;
  void copy_frames(const Source& source, Window window) const;
  void copy_episodes(const Source& source, Window window) const;
  void prune(int64_t end) const;
  void delete_before(int64_t at) const;

  Database database_;
  RecordingLimits limits_;
};

// --record. Unless `once`, it follows the server through restarts until it is interrupted.
void record(const std::string& path, const std::string& data_directory, const RecordingLimits& limits,
            bool once);

}  // namespace fastpaths
