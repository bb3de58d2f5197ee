// Replaces the constants in the statements of a recording (the SQLite file of --record) with placeholders, or
// removes the statements altogether. That is done in one transaction, and VACUUM then rewrites the file.
//
// Two tables have statements. `queries` has the texts of sampled statements, to which the sample groups
// (combinations of statement, client and wait event) in the table `kinds` refer. `episodes` has each long or
// blocking statement, wait or idle transaction, with its own text.
#include "cli/history/normalize_recording.h"

#include <cstring>

#include "cli/source/recording_database.h"
#include "cli/text/output.h"
#include "cli/text/statement_text.h"
#include "history/normalize.h"
#include "platform/tool.h"

namespace fastpaths {
namespace {

// A row of the table `queries` or `episodes`.
struct StoredStatement {
  int64_t rowid;
  std::string text;
  std::string backend_type;
  std::string activity;  // empty for a row of `queries`

  std::string normalized() const { return normalize_recorded_text(text, backend_type, activity); }
};

// Each of these queries selects the first row after a given rowid. The columns are the members of
// StoredStatement. The table `queries` has no backend type, so that is taken from any matching row of
// `kinds`.
constexpr const char* kSelectNextQuery =
    "SELECT rowid, query, "
    "  (SELECT max(backend_type) FROM kinds k "
    "   WHERE (k.query_key, k.userid, k.datid) = (q.query_key, q.userid, q.datid)), "
    "  NULL "
    "FROM queries q WHERE rowid > ? ORDER BY rowid LIMIT 1";
constexpr const char* kSelectNextEpisode =
    "SELECT rowid, query, backend_type, activity "
    "FROM episodes WHERE rowid > ? AND query IS NOT NULL ORDER BY rowid LIMIT 1";

// Calls visit(statement) for each row of a table. `select_next_sql` is one of the two queries above. It is
// run anew for each row, so that no scan is open while visit() changes the table.
template <class Visit>
void for_each_statement(const RecordingDatabase& database, const char* select_next_sql, Visit visit) {
  RecordingDatabase::Query select_next = database.query(select_next_sql);
  int64_t last_rowid = INT64_MIN;
  while (select_next.with_parameters(last_rowid).next_row()) {
    StoredStatement statement{};
    statement.rowid = select_next.read_int_column();
    statement.text = select_next.read_text_column();
    statement.backend_type = select_next.read_text_column();
    statement.activity = select_next.read_text_column();
    select_next.run();  // ends the scan
    visit(statement);
    last_rowid = statement.rowid;
  }
}

// The server computes the query id of a utility statement from its constants. Anybody who has the id of a
// statement such as ALTER ROLE ... PASSWORD can therefore test guesses at the password, even without the
// text. This function must run while the texts are still unchanged, because it finds those ids by their text.
void remove_query_ids_that_reveal_passwords(const RecordingDatabase& database) {
  // The column query_key, which joins `kinds` to `queries`, holds the query id too. It is set to the hash of
  // the normalized text, as for any statement that has no query id.
  RecordingDatabase::Query update_groups = database.query(
      "UPDATE kinds SET query_key = ?1, query_id = NULL "
      "WHERE (query_key, userid, datid) = (SELECT query_key, userid, datid FROM queries WHERE rowid = ?2)");
  // OR REPLACE is needed because statements that differed only in their constants get the same key.
  RecordingDatabase::Query update_query =
      database.query("UPDATE OR REPLACE queries SET query_key = ? WHERE rowid = ?");
  for_each_statement(database, kSelectNextQuery, [&](const StoredStatement& statement) {
    if (!query_id_may_reveal_password(statement.text)) return;
    const uint64_t text_hash = hash_statement(statement.normalized());
    update_groups.with_parameters(text_hash, statement.rowid).run();
    update_query.with_parameters(text_hash, statement.rowid).run();
  });

  RecordingDatabase::Query update_episode =
      database.query("UPDATE episodes SET query_id = NULL WHERE rowid = ?");
  for_each_statement(database, kSelectNextEpisode, [&](const StoredStatement& statement) {
    if (query_id_may_reveal_password(statement.text)) update_episode.with_parameters(statement.rowid).run();
  });
}

// Returns the number of texts that have changed.
int64_t normalize_texts(const RecordingDatabase& database) {
  int64_t changed_count = 0;
  const auto normalize_table = [&](const char* select_next_sql, const char* update_sql) {
    RecordingDatabase::Query update = database.query(update_sql);
    for_each_statement(database, select_next_sql, [&](const StoredStatement& statement) {
      const std::string normalized = statement.normalized();
      if (normalized == statement.text) return;
      update.with_parameters(normalized, statement.rowid).run();
      ++changed_count;
    });
  };
  // An empty text is bound as NULL, which the column queries.query does not allow.
  normalize_table(kSelectNextQuery, "UPDATE queries SET query = coalesce(?, '') WHERE rowid = ?");
  normalize_table(kSelectNextEpisode, "UPDATE episodes SET query = ? WHERE rowid = ?");
  return changed_count;
}

// Returns the number of texts that have been removed.
int64_t remove_texts(const RecordingDatabase& database) {
  const int64_t text_count =
      database.select_int("SELECT (SELECT count(*) FROM queries) + (SELECT count(query) FROM episodes)")
          .value_or(0);

  // An episode that has no query id will be labelled with the hash of its text.
  RecordingDatabase::Query insert_hash = database.query(
      "INSERT OR REPLACE INTO episode_hashes "
      "SELECT began_us, pid, ? FROM episodes WHERE rowid = ? AND query_id IS NULL");
  for_each_statement(database, kSelectNextEpisode, [&](const StoredStatement& statement) {
    insert_hash.with_parameters(hash_statement(statement.normalized()), statement.rowid).run();
  });

  database.execute("DELETE FROM queries");
  database.execute("UPDATE episodes SET query = NULL");
  database.execute("UPDATE settings SET lacks_query_text = 1");
  return text_count;
}

}  // namespace

ReportOutput normalize_recording(const Options& options) {
  const std::string& path = options.target_file;
  if (!platform::stat_file(path.c_str()))
    throw Failure("cannot use the recording {}: {}", path, strerror(errno));
  platform::ignore_file_size_signal();
  const RecordingLock lock(path);
  const RecordingDatabase database(path, RecordingDatabase::kModify);

  // A write-ahead log would keep copies of the old pages. Switching it off fails if another program has the
  // file open.
  database.execute("PRAGMA journal_mode = delete");
  database.execute("PRAGMA secure_delete = on");

  database.execute("BEGIN EXCLUSIVE");
  database.migrate();
  remove_query_ids_that_reveal_passwords(database);
  const int64_t text_count = options.no_query_text ? remove_texts(database) : normalize_texts(database);
  database.execute("UPDATE settings SET keeps_constants = 0");
  database.execute("COMMIT");

  // The free space in the pages can still contain texts that were pruned earlier.
  database.execute("VACUUM");
  const char* action = options.no_query_text ? "removed" : "normalized";
  return {fmt::format("{} texts {}\n", text_count, action), /*has_matches=*/true};
}

}  // namespace fastpaths
