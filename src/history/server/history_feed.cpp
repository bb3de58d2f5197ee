// Stores the statements that a feed of the activity history refers to.
#include "history/server/history_feed.h"

#include "extension/core/globals.h"
#include "pg/waits.h"

namespace fastpaths {
namespace {

Span<const HistoryFeed*> registered_feeds;

}  // namespace

void HistoryWriter::add_text_if_allowed(const StatementTextRecord& record) const {
  if (!record.text.empty()) store_text_if_allowed(record, store);
}

StatementRef HistoryWriter::store_statement_of(uint32_t proc_number, int32_t pid) const {
  if (processes[proc_number].pid != pid) return {};
  if (is_working(processes[proc_number].state)) return processes[proc_number].statement;

  const BackendEntry& entry = board.backend_entry(proc_number);
  const BackendIdentity identity = entry.identity.get();
  Wait wait = entry.wait.get();
  ProcessSample sample{identity, wait};
  if (identity.pid != pid || !read_title_and_wait(board, proc_number, identity, sample.title, wait))
    return {};
  if (!sample.has_title()) sample.title = {};
  sample.query_id = storable_query_id(entry, sample.title);

  const StoredText text = statement_reader.read(proc_number, sample);
  StatementRef statement{text.hash, /*has_query_id=*/0};
  if (sample.query_id != 0) statement = {sample.query_id, /*has_query_id=*/1};
  add_text_if_allowed(text_record_for(identity, statement.query_id_or_hash, text));
  return statement;
}

void set_history_feeds(Span<const HistoryFeed*> feeds) { registered_feeds = feeds; }

Span<const HistoryFeed*> history_feeds() { return registered_feeds; }

}  // namespace fastpaths
