// Reads the statement that belongs to a process's sample from the server's activity record, in the form in
// which the past stores it.
#pragma once

#include "history/process_sample.h"
#include "history/server/stored_text.h"
#include "pg/activity.h"

namespace fastpaths {

class StatementReader {
 public:
  StatementReader();

  // The text lasts until the next call. It is empty if the process has moved on since the sample, if the
  // statement lies beyond track_activity_query_size, or if no text may be kept.
  StoredText read(uint32_t proc_number, const ProcessSample& sample);

  // Whether the process has received a message since that time.
  bool has_message_after(uint32_t proc_number, int32_t pid, Timestamp time) const;

 private:
  ActivityRecords records_;
  char* message_;
  TextBuffer stored_{};
};

}  // namespace fastpaths
