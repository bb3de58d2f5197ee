// Reads the activity history (our record of what all processes did) and the stored statement texts from the
// board (our shared memory segment) for SQL functions, and applies the privilege checks and the settings to
// those texts.
#include "history/server/query_texts.h"

#include "extension/core/sql_function.h"
#include "history/server/stored_text.h"
#include "pg/encodings.h"

namespace fastpaths {
namespace {

// When the settings stop allowing a text, our background worker takes a moment to wipe it. Readers hide it at
// once.
bool is_allowed_by_settings(bool has_constants) { return !is_to_be_wiped(texts_to_wipe(), has_constants); }

}  // namespace

HistorySnapshot read_history(Window window, uint32_t type_mask) {
  const HistoryRequest request{window, type_mask};
  return {board, request, temporary_snapshot_allocator()};
}

Window window_from_arguments(FunctionCallInfo fcinfo) {
  Window window{};
  window.since = PG_ARGISNULL(0) ? DT_NOBEGIN : PG_GETARG_TIMESTAMPTZ(0);
  window.until = PG_ARGISNULL(1) ? DT_NOEND : PG_GETARG_TIMESTAMPTZ(1);
  if (window.until < window.since)
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("\"until\" is earlier than \"since\""),
            errhint("By default, \"since\" is 15 minutes ago."));
  return window;
}

HistoryData read_history_data(Window window, uint32_t type_mask) {
  return decode_history(read_history(window, type_mask), window, texts_to_wipe());
}

std::string_view statement_text_in(const HistoryData& data, const TextKey& key) {
  const auto found = data.texts.find(key);
  if (found == data.texts.end()) return {};
  return to_database_encoding(found->second.text, static_cast<int>(found->second.encoding));
}

bool may_read_statements_of(Oid role) { return role == GetUserId() || StatsPrivileges().may_see_all(); }

QueryText query_table_text(const QueryKey& key, uint32_t cell) {
  if (cell == QueryTable::kNoCell) return {};
  const QueryText stored = board.query_text(cell).text.get();
  // The text can be left over from another statement that had this cell before.
  const bool is_for_key = memcmp(&stored.key, &key, sizeof key) == 0;
  return is_for_key && is_allowed_by_settings(stored.has_constants != 0) ? stored : QueryText{};
}

std::string_view readable_episode_query(const Episode& episode) {
  if (!is_allowed_by_settings(episode.has_constants != 0) || !may_read_statements_of(episode.userid))
    return {};
  return to_database_encoding(episode.query, static_cast<int>(episode.encoding));
}

SampledTexts::SampledTexts(const HistorySnapshot& history) {
  history.for_each_text([&](StatementTextRecord record) {
    CHECK_FOR_INTERRUPTS();
    if (!is_allowed_by_settings(record.has_constants != 0) || !may_read_statements_of(record.key.userid))
      return;
    record.text = to_database_encoding(record.text, static_cast<int>(record.encoding));
    records_.push_back(record);
  });
  // A statement can have both a normalized text and one with constants. The text with constants sorts first,
  // so find() returns that text.
  records_.sort([](const StatementTextRecord& a, const StatementTextRecord& b) {
    if (a.key < b.key) return true;
    if (b.key < a.key) return false;
    return a.has_constants > b.has_constants;
  });
}

std::string_view SampledTexts::find(const TextKey& key) const {
  const StatementTextRecord* found = std::partition_point(
      records_.begin(), records_.end(), [&](const StatementTextRecord& record) { return record.key < key; });
  if (found == records_.end() || key < found->key) return "";
  return found->text;
}

}  // namespace fastpaths
