// See statement_identity.h.
#include "locks/server/statement_identity.h"

#include "extension/core/globals.h"
#include "history/normalize.h"
#include "history/server/stored_text.h"

namespace fastpaths {
namespace {

// The running statement, without the others of its message.
SentText own_statement() {
  const std::string_view whole = statement_text();
  const bool was_cut_by_server = debug_query_string == nullptr && fills_activity_record(whole);
  const SentText message{whole.substr(0, kMostBytesToNormalize),
                         was_cut_by_server || whole.size() > kMostBytesToNormalize};
  const bool is_located =
      debug_query_string != nullptr && debug_query_string == backend.statement().location().query_string;
  if (is_located) return message;

  const BackendEntry* leader = leader_entry();
  if (leader == nullptr && !backend.statements().is_client())
    return statement_of_worker(message, backend.statement().query_id());
  const StatementPosition position =
      leader != nullptr ? leader->statement.get() : backend.statement().position();
  // Our position is that of an earlier message if this one has a syntax error. Its text is then not kept.
  if (leader == nullptr && position.message_start != PostgresServer::statement_start()) return {};
  return position.message_start != 0 ? statement_in(message, position.index) : only_statement_in(message);
}

// Only its sender may read a text, so one that the row's own role sent takes the place of another's.
void keep_text(uint32_t cell, const QueryKey& key, Epoch epoch) {
  // A worker knows only the query that it helps with, which may be inside a function.
  if (IsParallelWorker() || !settings.track_query_text) return;
  QueryTextCell& kept = board.query_text(cell);
  const uint64_t key_stamp = AtomicWords<QueryKey>::hash(key) + epoch;
  const uint64_t own_stamp = settings.keep_constants ? key_stamp ^ (uint64_t{1} << 63) : key_stamp;
  const uint64_t stamp = statement_session_user() == key.userid ? own_stamp : ~own_stamp;
  if (kept.stamp.get() == own_stamp || kept.stamp.get() == stamp) return;

  TextBuffer buffer;
  const StoredText stored = text_to_store(own_statement(), GetDatabaseEncoding(), buffer);
  QueryText text{};
  text.key = key;
  text.session_user = statement_session_user();
  text.encoding = static_cast<uint16_t>(GetDatabaseEncoding());
  text.has_constants = stored.has_constants ? 1 : 0;
  text.text.assign(stored.text);
  if (text.text.empty() || !kept.text.try_store(text)) return;
  kept.stamp.set(stamp);
  if (stored.has_constants) board.shared().queries_have_constants.set(1);
}

// While constants are kept, calls with different constants have different texts, and so need different rows.
uint64_t hash_of_own_statement() {
  const SentText statement = own_statement();
  if (statement.text.empty()) return 0;
  if (!settings.keep_constants) return hash_of_normalized(statement.text, statement.is_cut);
  return hash_bytes_extended(reinterpret_cast<const unsigned char*>(statement.text.data()),
                             static_cast<int>(statement.text.size()), 0);
}

}  // namespace

std::string_view statement_text() {
  const char* text = debug_query_string;
  // At a commit or an exit, only the server's record of the activity still has it.
  if (text == nullptr && backend.statement().query_id() != 0 && MyBEEntry != nullptr)
    text = MyBEEntry->st_activity_raw;
  if (text == nullptr) return {};
  const TextLocation& place = backend.statement().location();
  int location = text == place.query_string ? place.offset : -1;
  int length = text == place.query_string ? place.length : 0;
  text = CleanQuerytext(text, &location, &length);
  return {text, static_cast<size_t>(length)};
}

Oid statement_session_user() {
  const BackendEntry* leader = leader_entry();
  return leader != nullptr ? leader->owner.get().userid : backend.own().identity().userid;
}

QueryKey statement_key() {
  const BackendEntry* leader = leader_entry();
  QueryKey key{MyDatabaseId, (leader != nullptr ? *leader : backend.own().entry()).role.get(),
               backend.statement().query_id(), 0};
  if (key.query_id == 0) key.text_hash = hash_of_own_statement();
  return key;
}

void add_to_queries(const QueryKey& key, const QueryTable::Values& values, Epoch epoch,
                    EvictionPolicy policy) {
  const QueryTable table = board.queries(epoch, backend.own().proc_number());
  if (!table.add(key, values, policy, [&](uint32_t cell) { keep_text(cell, key, epoch); }))
    table.main().add_to_remainder(values);
}

}  // namespace fastpaths
