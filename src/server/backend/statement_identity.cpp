// See statement_identity.h.
#include "server/backend/statement_identity.h"

#include "server/backend/backend.h"

namespace fastpaths {
namespace {

// Only its sender may read a text, so one that the row's own role sent takes the place of another's.
void keep_text(uint32_t cell, const QueryKey& key, Epoch epoch) {
  // A worker knows only the query that it helps with, which may be inside a function.
  if (IsParallelWorker() || !settings.track_query_text) return;
  QueryTextCell& kept = board.query_text(cell);
  const uint64_t own_stamp = AtomicWords<QueryKey>::hash(key) + epoch;
  const uint64_t stamp = statement_sender() == key.userid ? own_stamp : ~own_stamp;
  if (kept.stamp.get() == own_stamp || kept.stamp.get() == stamp) return;
  QueryText text{key, statement_sender(), static_cast<uint32_t>(GetDatabaseEncoding()), {}};
  text.text.assign(clipped(statement_text()));
  if (!text.text.empty() && kept.text.try_store(text)) kept.stamp.set(stamp);
}

}  // namespace

std::string_view statement_text() {
  const char* text = debug_query_string;
  // At a commit or an exit, only the server's record of the activity still has it.
  if (text == nullptr && backend.statement().query_id() != 0 && MyBEEntry != nullptr)
    text = MyBEEntry->st_activity_raw;
  if (text == nullptr) return {};
  const TextPlace& place = backend.statement().place();
  int location = text == place.message ? place.location : -1;
  int length = text == place.message ? place.length : 0;
  text = CleanQuerytext(text, &location, &length);
  return {text, static_cast<size_t>(length)};
}

std::string_view clipped(std::string_view text) {
  return text.substr(0, pg_mbcliplen(text.data(), static_cast<int>(text.size()), sizeof(QueryText::text)));
}

Oid statement_sender() {
  const Slot* leader = leader_slot();
  return leader != nullptr ? leader->owner.get().userid : backend.own().owner().userid;
}

QueryKey statement_key() {
  const Slot* leader = leader_slot();
  QueryKey key{MyDatabaseId, (leader != nullptr ? *leader : backend.own().slot()).role.get(),
               backend.statement().query_id(), 0};
  if (const std::string_view text = key.query_id == 0 ? statement_text() : ""; !text.empty())
    key.text_hash = hash_bytes_extended(reinterpret_cast<const unsigned char*>(text.data()),
                                        static_cast<int>(text.size()), 0);
  return key;
}

void add_to_queries(const QueryKey& key, const QueryTable::Values& values, Epoch epoch, Tenure tenure) {
  const QueryTable table = board.queries(epoch, backend.own().index());
  if (!table.add(key, values, tenure, [&](uint32_t cell) { keep_text(cell, key, epoch); }))
    table.main().add_to_remainder(values);
}

}  // namespace fastpaths
