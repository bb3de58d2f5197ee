// Implements normalize_recording.h: one transaction changes the texts, and VACUUM then rewrites the file.
#include "cli/history/normalize_recording.h"

#include <cstring>

#include "cli/history/recording_lock.h"
#include "cli/source/recording_database.h"
#include "cli/text/failure.h"
#include "cli/text/statement_text.h"
#include "history/normalize.h"
#include "platform/tool.h"

namespace fastpaths {
namespace {

struct TextRow {
  int64_t rowid;
  std::string query;
  std::string backend_type;
  std::string activity;
};

// Calls visit(TextRow) for each row of `select`, whose parameter is the rowid to go on after. The rows are
// fetched one at a time, so that `visit` may change them.
template <class Visit>
void for_each_text(const Database& database, const char* select, Visit visit) {
  Database::Query next = database.query(select);
  int64_t rowid = INT64_MIN;
  while (next.with(rowid).next()) {
    const TextRow row{next.number(), next.text(), next.text(), next.text()};
    next.run();
    visit(row);
    rowid = row.rowid;
  }
}

constexpr const char* kNextQuery =
    "SELECT rowid, query, (SELECT max(backend_type) FROM kinds k "
    "  WHERE (k.query_key, k.userid, k.datid) = (q.query_key, q.userid, q.datid)), NULL "
    "FROM queries q WHERE rowid > ? ORDER BY rowid LIMIT 1";
constexpr const char* kNextEpisode =
    "SELECT rowid, query, backend_type, activity FROM episodes WHERE rowid > ? AND query IS NOT NULL "
    "ORDER BY rowid LIMIT 1";

// The samples of such a statement get the hash of its normalized text as their key.
void remove_query_ids_that_reveal_passwords(const Database& database) {
  Database::Query change_kinds = database.query(
      "UPDATE kinds SET query_key = ?1, query_id = NULL WHERE (query_key, userid, datid) = "
      "(SELECT query_key, userid, datid FROM queries WHERE rowid = ?2)");
  Database::Query change_query =
      database.query("UPDATE OR REPLACE queries SET query_key = ? WHERE rowid = ?");
  for_each_text(database, kNextQuery, [&](const TextRow& row) {
    if (!query_id_may_reveal_password(row.query)) return;
    const uint64_t key = text_hash_of(normalized(row.query, row.backend_type, row.activity));
    change_kinds.with(key, row.rowid).run();
    change_query.with(key, row.rowid).run();
  });
  Database::Query change_episode = database.query("UPDATE episodes SET query_id = NULL WHERE rowid = ?");
  for_each_text(database, kNextEpisode, [&](const TextRow& row) {
    if (query_id_may_reveal_password(row.query)) change_episode.with(row.rowid).run();
  });
}

// Returns how many texts it has changed.
int64_t normalize_texts(const Database& database) {
  int64_t changed = 0;
  const auto normalize_table = [&](const char* select, const char* update) {
    Database::Query change = database.query(update);
    for_each_text(database, select, [&](const TextRow& row) {
      const std::string text = normalized(row.query, row.backend_type, row.activity);
      if (text == row.query) return;
      change.with(text, row.rowid).run();
      ++changed;
    });
  };
  normalize_table(kNextQuery, "UPDATE queries SET query = coalesce(?, '') WHERE rowid = ?");
  normalize_table(kNextEpisode, "UPDATE episodes SET query = ? WHERE rowid = ?");
  return changed;
}

// Returns how many texts it has removed.
int64_t remove_texts(const Database& database) {
  const int64_t texts =
      database.number("SELECT (SELECT count(*) FROM queries) + (SELECT count(query) FROM episodes)")
          .value_or(0);
  Database::Query add_hash = database.query(
      "INSERT OR REPLACE INTO episode_hashes SELECT began_us, pid, ? FROM episodes WHERE rowid = ? AND "
      "query_id IS NULL");
  for_each_text(database, kNextEpisode, [&](const TextRow& row) {
    add_hash.with(text_hash_of(normalized(row.query, row.backend_type, row.activity)), row.rowid).run();
  });
  database.execute(
      "DELETE FROM queries; UPDATE episodes SET query = NULL; UPDATE settings SET lacks_query_text = 1");
  return texts;
}

}  // namespace

Output normalize_recording(const Request& request) {
  const std::string& path = request.file;
  if (!platform::stat_file(path.c_str()))
    throw Failure("cannot use the recording {}: {}", path, strerror(errno));
  platform::survive_file_size_limit();
  const RecordingLock lock(path);
  const Database database(path, Database::kChange);
  // A write-ahead log would keep old pages. Leaving that mode fails while another program has the file open.
  database.execute("PRAGMA journal_mode = delete; PRAGMA secure_delete = on; BEGIN EXCLUSIVE");
  database.migrate();
  remove_query_ids_that_reveal_passwords(database);
  const int64_t changed = request.no_query_text ? remove_texts(database) : normalize_texts(database);
  database.execute("UPDATE settings SET keeps_constants = 0; COMMIT");
  // Texts that were pruned earlier can still lie in unused parts of pages.
  database.execute("VACUUM");
  return {fmt::format("{} texts {}\n", changed, request.no_query_text ? "removed" : "normalized"), true};
}

}  // namespace fastpaths
