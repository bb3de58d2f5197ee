// Reads the statement of a sampled process from the server's activity record, which is the PgBackendStatus
// behind pg_stat_activity. The text is returned in the form in which we store it: truncated and, unless
// pg_fastpaths.keep_constants is on, normalized.
#pragma once

#include "history/history_store.h"
#include "history/process_sample.h"
#include "history/server/stored_text.h"
#include "pg/backend_status.h"

namespace fastpaths {

// Returns the query id of the process's current or last statement, which an idle title does not have. The
// text of a failed statement is stored only in part, and must not become the text of its query id. So the
// result is then zero.
uint64_t storable_query_id(const BackendEntry& entry, const Title& title);

StatementTextRecord text_record_for(const BackendIdentity& identity, uint64_t query_id_or_hash,
                                    const StoredText& text);

// Another process has copied the text, perhaps before it had reloaded its settings.
void store_text_if_allowed(const StatementTextRecord& record, HistoryStore& store);

class StatementReader {
 public:
  StatementReader();

  // The text is valid until the next call. It is empty if the process has begun another statement since the
  // sample, if the statement lies beyond pg_fastpaths.max_query_length, or if the text must not be stored.
  StoredText read(uint32_t proc_number, const ProcessSample& sample);

  // Whether the process's pg_stat_activity.query_start is later than `time`, which means that another query
  // message has arrived since.
  bool has_message_after(uint32_t proc_number, int32_t pid, Timestamp time) const;

 private:
  BackendStatusReader activity_records_;
  char* message_buffer_;  // the text as the server reports it
  char* long_message_buffer_;
  TextBuffer normalized_buffer_{};
};

}  // namespace fastpaths
