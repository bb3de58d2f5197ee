// Gives each part of the advice its input and its reader, and the phrases that depend on them.
#pragma once

#include "advice/advice_input.h"
#include "advice/advice_reader.h"
#include "advice/lost_time.h"

namespace fastpaths {

// A statement of one role in one database.
struct Statement {
  uint32_t userid;
  uint32_t datid;
  StatementRef ref;

  bool is_known() const { return ref.query_id_or_hash != 0; }
  TextKey text_key() const { return {userid, datid, ref.query_id_or_hash}; }
  bool operator<(const Statement& other) const { return text_key() < other.text_key(); }
};

inline Statement statement_of(const SampleGroup& group) {
  return {group.key.userid, group.key.datid, {group.key.query_id_or_hash, group.has_query_id}};
}

// Adds an amount to the tally, unless the statement is not known.
inline void add_if_known(Tally<Statement>& tally, const Statement& statement, uint64_t amount) {
  if (statement.is_known()) tally.add(statement, amount);
}

// Returns a text such as "the application web (role ann, database shop)".
const char* describe_client(std::string_view application_name, std::string_view usename,
                            std::string_view datname);

// Returns a text such as "pid 7 of the application web (role ann, database shop)" or "pid 8 (autovacuum
// worker)".
const char* describe_process(int32_t pid, std::string_view application_name, std::string_view usename,
                             std::string_view datname, std::string_view backend_type);

// Returns the application's name or, if it has none, the role's. Returns null if neither is known.
const char* client_object(std::string_view application_name, std::string_view usename);

class AdviceContext {
 public:
  AdviceContext(const AdviceInput& input, AdviceReader& advice_reader)
      : data(input.data), running(input.running), reader(advice_reader), load(input.data.timeline) {}

  const HistoryData& data;
  const std::optional<RunningServer>& running;
  AdviceReader& reader;
  const LoadFinder load;

  // Returns an empty text if the statement is not known, or if the reader may not see it.
  std::string_view text_of(const Statement& statement) const;

  // Like text_of(), but for any text of the history, and without a label in place of a missing text.
  std::string_view stored_text_of(const TextKey& key) const;

  // Returns the event's statement or, if that is not known, its detail.
  std::string_view detail_of(const Event& event) const;

  // Returns the counter's maximum in the last row that has the counter.
  std::optional<uint64_t> latest_counter(ServerCounter counter) const;

  // Sets the columns query_id and query.
  void set_statement(const Statement& statement, Advice& advice) const;
  void set_top_statement(const Tally<Statement>& statements, Advice& advice) const;

  // Returns the quoted texts of the first few statements, or null if none can be shown.
  const char* list_statements(const Tally<Statement>& statements) const;

  // Returns a text such as "From 2026-03-01 03:12:45+01 to 03:13:10+01", with which a sentence can begin.
  const char* when(const Periods& periods) const;

  // Whether a process that was last seen as a root blocker at this time is still one.
  bool is_still_blocking(int32_t pid, Timestamp last_seen) const;
};

}  // namespace fastpaths
