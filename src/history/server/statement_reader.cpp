// Reads the statement of a sampled process. The process keeps running meanwhile, so after the text has been
// copied, the process must still have the sample's process title (such as "SELECT") and query id. The process
// publishes both in its backend entry on the board, our shared memory segment. A "message" is the whole query
// string, which may have several statements.
#include "history/server/statement_reader.h"

#include "board/long_query.h"
#include "extension/core/globals.h"
#include "extension/core/settings.h"
#include "history/normalize.h"
#include "pg/containers.h"

namespace fastpaths {
namespace {

bool may_store_text(const ProcessSample& sample) {
  if (!settings.track_query_text || sample.identity.datid == 0) return false;
  // A parallel worker may report a query from inside a function, which its role never sent and may not read.
  return sample.identity.backend_type.view() != "parallel worker" && sample.has_statement();
}

// Whether the message that has just been copied is the one that the process was running when it was sampled.
bool message_matches_sample(uint32_t proc_number, const ProcessSample& sample, Timestamp message_start_time) {
  const BackendEntry& entry = board.backend_entry(proc_number);
  if (sample.query_id != 0 && entry.query_id.get() != sample.query_id) return false;
  const bool publishes_titles = sample.title.seq != 0;
  if (!publishes_titles) return entry.query_id.get() == sample.query_id;
  // Normally the message must not be newer than the title. But if the backend is busy while its title still
  // says "idle", as during Describe, the message must be newer.
  const bool arrived_after_title = message_start_time > sample.title.since;
  const bool has_expected_order =
      sample.is_busy_despite_idle_title() ? arrived_after_title : !arrived_after_title;
  if (!has_expected_order) return false;
  return board.titles(proc_number).head() == sample.title.seq;
}

// Returns the statement that is running, out of a client's message, or an empty text if none may be stored.
SentText statement_of_client(const SentText& message, Timestamp message_start_time,
                             const StatementPosition& position, const ProcessSample& sample) {
  const bool waits_for_lock = sample.wait.kind == kLockWait;
  // The position says which statement of the message is running. A backend publishes it once it has parsed
  // the message. Until then the message may have a syntax error, such as a stray quote, which would make its
  // constants look like SQL. But a backend that waits for a lock must have finished parsing, even if it has
  // published no position.
  const bool is_position_for_message = position.message_start_time == message_start_time;
  if (!is_position_for_message) return waits_for_lock ? only_statement_in(message) : SentText{};
  if (position.failure == kFailedOnUnknownColumn && !settings.keep_constants) return {};
  const bool has_failed =
      position.failure != kNotFailed || sample.title.activity.view() == kIdleInAbortedTransaction;
  if (has_failed) return failed_statement_in(message);
  // Without titles, a statement may wait for its first lock before its position is published.
  if (waits_for_lock && sample.title.seq == 0) return only_statement_in(message);
  return statement_in(message, position.index);
}

}  // namespace

uint64_t storable_query_id(const BackendEntry& entry, const Title& title) {
  const bool has_failed = title.activity.view() == kIdleInAbortedTransaction ||
                          entry.statement_position.get().failure != kNotFailed;
  return has_failed ? 0 : entry.query_id.get();
}

StatementTextRecord text_record_for(const BackendIdentity& identity, uint64_t query_id_or_hash,
                                    const StoredText& text) {
  StatementTextRecord record{};
  record.key = {identity.userid, identity.datid, query_id_or_hash};
  record.encoding = identity.encoding;
  record.charset = identity.charset.view();
  record.text = text.text;
  record.has_constants = text.has_constants ? 1 : 0;
  return record;
}

void store_text_if_allowed(const StatementTextRecord& record, HistoryStore& store) {
  if (!is_to_be_wiped(texts_to_wipe(), record.has_constants != 0)) store.add_text_if_needed(record);
}

StatementReader::StatementReader()
    : message_buffer_(allocate<char>(board.sizes().query_bytes + 1)),
      long_message_buffer_(allocate<char>(board.sizes().long_query_bytes + 1)) {}

StoredText StatementReader::read(uint32_t proc_number, const ProcessSample& sample) {
  if (!may_store_text(sample)) return {};
  const BackendIdentity& identity = sample.identity;
  const size_t max_bytes = board.sizes().query_bytes;
  const StatementPosition position = board.backend_entry(proc_number).statement_position.get();
  const auto record = activity_records_.read(proc_number, identity.pid, message_buffer_, max_bytes);
  if (!record || !message_matches_sample(proc_number, sample, record->start)) return {};

  const auto encoding = static_cast<int>(identity.encoding);
  if (!backend_type_reports_sql(identity.backend_type.view()))
    return {truncate_to_stored_size(record->text, encoding), hash_of_text(record->text),
            /*has_constants=*/false};

  SentText message{record->text, /*is_truncated=*/record->text.size() == max_bytes};
  const std::string_view long_text =
      read_long_query(board, proc_number, {identity.pid, record->start}, record->text, long_message_buffer_);
  if (!long_text.empty())
    message = {long_text, /*is_truncated=*/long_text.size() == board.sizes().long_query_bytes};
  const SentText statement = sample.is_client_backend()
                                 ? statement_of_client(message, record->start, position, sample)
                                 : statement_of_background_worker(message, sample.query_id);
  return text_to_store(statement, encoding, normalized_buffer_);
}

bool StatementReader::has_message_after(uint32_t proc_number, int32_t pid, Timestamp time) const {
  // Only the start time is needed, so no text is copied.
  const auto record = activity_records_.read(proc_number, pid, message_buffer_, /*size=*/0);
  return record && record->start > time;
}

}  // namespace fastpaths
