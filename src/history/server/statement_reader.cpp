// Implements statement_reader.h. The process goes on while it is read, so the text is used only if the slot
// still shows the sample's title and query id afterwards.
#include "history/server/statement_reader.h"

#include "extension/core/globals.h"
#include "extension/core/settings.h"
#include "history/normalize.h"
#include "pg/containers.h"

namespace fastpaths {
namespace {

// A parallel worker may have been told a query inside a function, which its role never sent.
bool may_keep_text(const ProcessSample& sample) {
  const BackendIdentity& owner = sample.owner;
  return settings.track_query_text && owner.datid != 0 && owner.backend_type.view() != "parallel worker" &&
         sample.has_text();
}

// The message of a title arrived before that title was published. If the process works under an idle title,
// its message arrived later than the title.
bool still_matches(uint32_t proc_number, const ProcessSample& sample, Timestamp message_start) {
  if (sample.query_id != 0 && board.backend_entry(proc_number).query_id.get() != sample.query_id)
    return false;
  if (sample.title.seq == 0) return board.backend_entry(proc_number).query_id.get() == sample.query_id;
  const bool came_after_title = message_start > sample.title.since;
  return came_after_title == sample.is_unannounced() && board.titles(proc_number).head() == sample.title.seq;
}

// A message that has not been parsed may have a syntax error, such as a stray quote, and then its constants
// cannot be told from the rest. One that waits for a lock has been parsed, whether or not we saw it begin.
SentText statement_of_client(const SentText& message, Timestamp message_start,
                             const StatementPosition& position, const ProcessSample& sample) {
  const bool waits_for_lock = sample.wait.kind == kLockWait;
  if (position.message_start != message_start)
    return waits_for_lock ? only_statement_in(message) : SentText{};
  if (sample.title.activity.view() == kAborted) return failed_statement_in(message);
  // Without titles, a statement may wait for its first lock before its position is published.
  if (waits_for_lock && sample.title.seq == 0) return only_statement_in(message);
  return statement_in(message, position.index);
}

}  // namespace

StatementReader::StatementReader() : message_(allocate<char>(board.sizes().query_bytes + 1)) {}

StoredText StatementReader::read(uint32_t proc_number, const ProcessSample& sample) {
  if (!may_keep_text(sample)) return {};
  const BackendIdentity& owner = sample.owner;
  const StatementPosition position = board.backend_entry(proc_number).statement.get();
  const auto record = records_.read(proc_number, owner.pid, message_, board.sizes().query_bytes);
  if (!record || !still_matches(proc_number, sample, record->start)) return {};

  const auto encoding = static_cast<int>(owner.encoding);
  const SentText message{record->text, record->text.size() == board.sizes().query_bytes};
  if (!reports_sql(owner.backend_type.view()))
    return {cut_to_stored_size(message.text, encoding), hash_of_text(message.text), false};
  const bool is_client = owner.backend_type.view() == kClientBackend;
  const SentText statement = is_client ? statement_of_client(message, record->start, position, sample)
                                       : statement_of_worker(message, sample.query_id);
  return text_to_store(statement, encoding, stored_);
}

bool StatementReader::has_message_after(uint32_t proc_number, int32_t pid, Timestamp time) const {
  const auto record = records_.read(proc_number, pid, message_, 0);
  return record && record->start > time;
}

}  // namespace fastpaths
