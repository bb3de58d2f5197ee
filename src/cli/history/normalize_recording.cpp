// Implements normalize_recording.h: one transaction changes the texts, and VACUUM then rewrites the file.
#include "cli/history/normalize_recording.h"

#include <cstring>

#include "cli/source/recording_database.h"
#include "cli/text/output.h"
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
void for_each_text(const RecordingDatabase& database, const char* select, Visit visit) {
  RecordingDatabase::Query next = database.query(select);
  int64_t rowid = INT64_MIN;
  while (next.with_parameters(rowid).next()) {
    const TextRow row{next.next_int(), next.next_text(), next.next_text(), next.next_text()};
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
void remove_query_ids_that_reveal_passwords(const RecordingDatabase& database) {
  RecordingDatabase::Query change_kinds = database.query(
      "UPDATE kinds SET query_key = ?1, query_id = NULL WHERE (query_key, userid, datid) = "
      "(SELECT query_key, userid, datid FROM queries WHERE rowid = ?2)");
  RecordingDatabase::Query change_query =
      database.query("UPDATE OR REPLACE queries SET query_key = ? WHERE rowid = ?");
  for_each_text(database, kNextQuery, [&](const TextRow& row) {
    if (!query_id_may_reveal_password(row.query)) return;
    const uint64_t key = hash_statement(normalize_recorded_text(row.query, row.backend_type, row.activity));
    change_kinds.with_parameters(key, row.rowid).run();
    change_query.with_parameters(key, row.rowid).run();
  });
  RecordingDatabase::Query change_episode =
      database.query("UPDATE episodes SET query_id = NULL WHERE rowid = ?");
  for_each_text(database, kNextEpisode, [&](const TextRow& row) {
    if (query_id_may_reveal_password(row.query)) change_episode.with_parameters(row.rowid).run();
  });
}

// Returns how many texts it has changed.
int64_t normalize_texts(const RecordingDatabase& database) {
  int64_t changed = 0;
  const auto normalize_table = [&](const char* select, const char* update) {
    RecordingDatabase::Query change = database.query(update);
    for_each_text(database, select, [&](const TextRow& row) {
      const std::string text = normalize_recorded_text(row.query, row.backend_type, row.activity);
      if (text == row.query) return;
      change.with_parameters(text, row.rowid).run();
      ++changed;
    });
  };
  normalize_table(kNextQuery, "UPDATE queries SET query = coalesce(?, '') WHERE rowid = ?");
  normalize_table(kNextEpisode, "UPDATE episodes SET query = ? WHERE rowid = ?");
  return changed;
}

// Returns how many texts it has removed.
int64_t remove_texts(const RecordingDatabase& database) {
  const int64_t texts =
      database.select_int("SELECT (SELECT count(*) FROM queries) + (SELECT count(query) FROM episodes)")
          .value_or(0);
  RecordingDatabase::Query add_hash = database.query(
      "INSERT OR REPLACE INTO episode_hashes SELECT began_us, pid, ? FROM episodes WHERE rowid = ? AND "
      "query_id IS NULL");
  for_each_text(database, kNextEpisode, [&](const TextRow& row) {
    add_hash
        .with_parameters(hash_statement(normalize_recorded_text(row.query, row.backend_type, row.activity)),
                         row.rowid)
        .run();
  });
  database.execute(
      "DELETE FROM queries; UPDATE episodes SET query = NULL; UPDATE settings SET lacks_query_text = 1");
  return texts;
}

}  // namespace

ReportOutput normalize_recording(const Options& options) {
  const std::string& path = options.target_file;
  if (!platform::stat_file(path.c_str()))
    throw Failure("cannot use the recording {}: {}", path, strerror(errno));
  platform::survive_file_size_limit();
  const RecordingLock lock(path);
  const RecordingDatabase database(path, RecordingDatabase::kModify);
  // A write-ahead log would keep old pages. Leaving that mode fails while another program has the file open.
  database.execute("PRAGMA journal_mode = delete; PRAGMA secure_delete = on; BEGIN EXCLUSIVE");
  database.migrate();
  remove_query_ids_that_reveal_passwords(database);
  const int64_t changed = options.no_query_text ? remove_texts(database) : normalize_texts(database);
  database.execute("UPDATE settings SET keeps_constants = 0; COMMIT");
  // Texts that were pruned earlier can still lie in unused parts of pages.
  database.execute("VACUUM");
  return {fmt::format("{} texts {}\n", changed, options.no_query_text ? "removed" : "normalized"), true};
}

}  // namespace fastpaths
