// Finds the current statement in the client's query string, makes its key, and stores its text in the table
// of queries on the board (our shared memory segment).
#include "locks/server/statement_identity.h"

#include "extension/core/globals.h"
#include "history/normalize.h"

namespace fastpaths {
namespace {

// Returns the hash that identifies a statement without a query id. With pg_fastpaths.keep_constants on, the
// hash includes the constants (SQL literals), because each stored text needs a row of its own.
uint64_t hash_current_statement() {
  const SentText statement = isolate_current_statement();
  if (statement.text.empty()) return 0;
  if (!settings.keep_constants) return hash_of_normalized(statement.text, statement.is_truncated);
  return hash_bytes_extended(reinterpret_cast<const unsigned char*>(statement.text.data()),
                             static_cast<int>(statement.text.size()), /*seed=*/0);
}

// A fingerprint is one word that says which text a cell holds, so that a backend can see cheaply that it need
// not store the text again. This returns the fingerprint of a text that was sent by the role in `key`. It
// changes with `epoch`, that is, at each reset of the statistics.
uint64_t query_text_fingerprint(const QueryKey& key, Epoch epoch) {
  constexpr uint64_t kKeepsConstantsBit = uint64_t{1} << 63;
  const uint64_t fingerprint = AtomicWords<QueryKey>::hash(key) + epoch;
  return settings.keep_constants ? fingerprint ^ kKeepsConstantsBit : fingerprint;
}

// Stores the current statement's text for a cell of the table of queries, unless the cell has it already.
[[gnu::noinline]] void store_query_text(uint32_t cell_index, const QueryKey& key, Epoch epoch) {
  // A parallel worker knows only the query that it runs, which may be a query inside a function.
  if (IsParallelWorker() || !settings.track_query_text) return;
  QueryTextCell& cell = board.query_text(cell_index);

  // A text belongs to the role that logged in. If ann logs in and does SET ROLE app, then key.userid is app,
  // but app may not read ann's text. So a text from a session that logged in as app is preferred: it replaces
  // ann's text, and ann's text never replaces it. The complement of the fingerprint marks a text that was
  // sent after SET ROLE.
  const uint64_t fingerprint_without_set_role = query_text_fingerprint(key, epoch);
  const bool is_after_set_role = statement_session_user() != key.userid;
  const uint64_t fingerprint =
      is_after_set_role ? ~fingerprint_without_set_role : fingerprint_without_set_role;
  const bool has_preferred_text = cell.fingerprint.get() == fingerprint_without_set_role;
  if (has_preferred_text) return;
  const bool has_equivalent_text = cell.fingerprint.get() == fingerprint;
  if (has_equivalent_text) return;

  TextBuffer buffer;
  const StoredText stored = text_to_store(isolate_current_statement(), GetDatabaseEncoding(), buffer);
  store_text_in_cell(cell, key, stored, fingerprint);
}

}  // namespace

std::string_view current_statement_text() {
  const char* text = debug_query_string;
  // During a commit at Sync, or at exit, only the backend's pg_stat_activity entry still has the text.
  if (text == nullptr && backend.statement().query_id() != 0 && MyBEEntry != nullptr)
    text = MyBEEntry->st_activity_raw;
  if (text == nullptr) return {};

  // CleanQuerytext() takes these initial values to mean the whole string.
  int offset = -1;
  int length = 0;
  const TextLocation& location = backend.statement().location();
  if (text == location.query_string) {
    offset = location.offset;
    length = location.length;
  }
  text = CleanQuerytext(text, &offset, &length);
  return {text, static_cast<size_t>(length)};
}

SentText isolate_current_statement() {
  const std::string_view text = current_statement_text();
  const bool is_from_pg_stat_activity = debug_query_string == nullptr;
  const bool was_cut_by_server = is_from_pg_stat_activity && may_be_truncated_by_server(text);
  SentText sent{};
  sent.text = text.substr(0, kMaxBytesToNormalize);
  sent.is_truncated = was_cut_by_server || text.size() > kMaxBytesToNormalize;

  // If parse analysis has reported the statement's location, `text` is already that statement alone.
  const bool has_location =
      !is_from_pg_stat_activity && debug_query_string == backend.statement().location().query_string;
  if (has_location) return sent;

  // A position says which statement of the query string is running. Its message_start_time is the time at
  // which the string arrived, or zero if no position has been recorded.
  StatementPosition position{};
  if (const BackendEntry* leader = leader_entry()) {
    // This is a parallel worker, which has its leader's query string.
    position = leader->statement_position.get();
  } else if (backend.statements().is_client()) {
    position = backend.statement().position();
    // After a syntax error, the position is still that of an earlier query string.
    if (position.message_start_time != PostgresServer::statement_start()) return {};
  } else {
    // This is a background worker other than a parallel worker. It records no position.
    return statement_of_background_worker(sent, backend.statement().query_id());
  }
  const bool has_position = position.message_start_time != 0;
  return has_position ? statement_in(sent, position.index) : only_statement_in(sent);
}

[[gnu::hot]] Oid statement_session_user() {
  const BackendEntry* leader = leader_entry();
  return leader != nullptr ? leader->identity.get().userid : backend.own().identity().userid;
}

[[gnu::hot]] QueryKey current_query_key() {
  const BackendEntry* leader = leader_entry();
  const BackendEntry& entry = leader != nullptr ? *leader : backend.own().entry();
  QueryKey key{};
  key.datid = MyDatabaseId;
  key.userid = entry.statement_role.get();
  key.query_id = backend.statement().query_id();
  if (key.query_id == 0) key.text_hash = hash_current_statement();
  return key;
}

void store_text_in_cell(QueryTextCell& cell, const QueryKey& key, const StoredText& stored,
                        uint64_t fingerprint) {
  if (stored.text.empty()) return;
  QueryText record{};
  record.key = key;
  record.session_user = statement_session_user();
  record.encoding = static_cast<uint16_t>(GetDatabaseEncoding());
  record.charset = backend.own().identity().charset;
  record.has_constants = stored.has_constants ? 1 : 0;
  record.text.assign(stored.text);

  // This fails if another process is writing to the cell.
  if (!cell.text.try_store(record)) return;
  cell.fingerprint.set(fingerprint);
  if (stored.has_constants) board.global_state().queries_have_constants.set(1);
}

StatementRef identify_statement(uint64_t query_id, const SentText& text) {
  if (query_id != 0) return {query_id, /*has_query_id=*/1};
  return {text.text.empty() ? 0 : hash_of_normalized(text.text, text.is_truncated), /*has_query_id=*/0};
}

void store_statement_in_cell(QueryTextCell& cell, StatementRef statement, const SentText& text,
                             uint64_t key_hash) {
  const uint64_t fingerprint = key_hash + (settings.keep_constants ? 1 : 0);
  if (text.text.empty() || cell.fingerprint.get() == fingerprint) return;
  const BackendIdentity& identity = backend.own().identity();
  QueryKey key{identity.datid, identity.userid, statement.query_id(), /*text_hash=*/0};
  if (statement.has_query_id == 0) key.text_hash = statement.query_id_or_hash;
  TextBuffer buffer;
  store_text_in_cell(cell, key, text_to_store(text, GetDatabaseEncoding(), buffer), fingerprint);
}

[[gnu::hot, gnu::flatten]] void add_to_query_table(const QueryKey& key, const QueryTable::Values& values,
                                                   Epoch epoch, EvictionPolicy policy) {
  const QueryTable table = board.queries(epoch, backend.own().proc_number());
  const auto store_text = [&](uint32_t cell_index) { store_query_text(cell_index, key, epoch); };
  if (!table.add(key, values, policy, store_text)) table.main_table().add_to_remainder(values);
}

}  // namespace fastpaths
