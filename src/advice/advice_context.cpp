// Looks up statement texts and writes times and clients as the reader of the advice may see them.
#include "advice/advice_context.h"

namespace fastpaths {

const char* describe_client(std::string_view application_name, std::string_view usename,
                            std::string_view datname) {
  const char* role = quote_name(usename);
  const char* database = quote_name(datname);
  if (usename.empty()) return "an unknown client";
  if (application_name.empty())
    return datname.empty() ? format("the role %s", role)
                           : format("the role %s (database %s)", role, database);
  const char* in_database = datname.empty() ? "" : format(", database %s", database);
  return format("the application %s (role %s%s)", quote_name(application_name), role, in_database);
}

const char* describe_process(int32_t pid, std::string_view application_name, std::string_view usename,
                             std::string_view datname, std::string_view backend_type) {
  const char* process = pid != 0 ? format("pid %d", pid) : "a session";
  if (!usename.empty())
    return format("%s of %s", process, describe_client(application_name, usename, datname));
  if (backend_type.empty()) return process;
  return format("%s (%s)", process, temporary_string(backend_type));
}

const char* client_object(std::string_view application_name, std::string_view usename) {
  if (!application_name.empty()) return quote_name(application_name);
  return usename.empty() ? nullptr : quote_name(usename);
}

std::string_view AdviceContext::stored_text_of(const TextKey& key) const {
  const auto found = data.texts.find(key);
  if (found == data.texts.end() || !reader.may_read_statements_of(key.userid)) return {};
  const StatementTextRecord& record = found->second;
  return reader.convert(record.text, record.encoding, record.charset);
}

std::string_view AdviceContext::text_of(const Statement& statement) const {
  if (!statement.is_known() || !reader.may_read_statements_of(statement.userid)) return {};
  const std::string_view text = stored_text_of(statement.text_key());
  return text.empty() ? reader.label_for(statement.ref) : text;
}

std::string_view AdviceContext::detail_of(const Event& event) const {
  const std::string_view text = stored_text_of(event.text_key());
  return text.empty() ? reader.convert(event.detail, event.encoding, event.charset) : text;
}

std::optional<uint64_t> AdviceContext::latest_counter(ServerCounter counter) const {
  for (auto sample = data.counters.samples.rbegin(); sample != data.counters.samples.rend(); ++sample) {
    if (data.counters.group_of(*sample).counter == counter) return sample->values[kCounterMaximum];
  }
  return std::nullopt;
}

void AdviceContext::set_statement(const Statement& statement, Advice& advice) const {
  if (!reader.may_read_statements_of(statement.userid)) return;
  advice.query_id = statement.ref.query_id();
  advice.query = text_of(statement);
}

void AdviceContext::set_top_statement(const Tally<Statement>& statements, Advice& advice) const {
  if (!statements.empty()) set_statement(statements.top(), advice);
}

const char* AdviceContext::list_statements(const Tally<Statement>& statements) const {
  constexpr size_t kMaxListedStatements = 3;
  const TempVector<Tally<Statement>::Entry> largest = statements.largest(kMaxListedStatements);
  TempVector<const char*> texts;
  TempSet<std::string_view> listed_texts;
  for (const auto& [statement, amount] : largest) {
    // A statement with less than a tenth of the first one's amount would only distract.
    if (amount * 10 < largest.front().second) break;
    const std::string_view text = text_of(statement);
    if (!text.empty() && listed_texts.insert(text).second) texts.push_back(quote_statement(text));
  }
  return texts.empty() ? nullptr : list_text(texts);
}

const char* AdviceContext::when(const Periods& periods) const {
  if (periods.empty()) return "In this period";
  const char* first = reader.time_text(periods.first());
  if (periods.last() - periods.first() <= kMicrosPerSecond) return format("At %s", first);

  // The second time needs no date if it is on the same day.
  constexpr size_t kDateLength = sizeof("2026-03-01 ") - 1;
  const char* last = reader.time_text(periods.last());
  if (strncmp(first, last, kDateLength) == 0) last += kDateLength;
  if (periods.list().size() == 1) return format("From %s to %s", first, last);
  return format("At times between %s and %s", first, last);
}

bool AdviceContext::is_still_blocking(int32_t pid, Timestamp last_seen) const {
  // The collector stores a second when that second is over, and a large queue is scanned less often.
  constexpr int64_t kMaxDelay = 5 * kMicrosPerSecond / 2;
  return running && running->now - last_seen < kMaxDelay && running->blocking_pids.count(pid) != 0;
}

}  // namespace fastpaths
