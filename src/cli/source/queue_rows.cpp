// Builds a ProcessRow for each process that one scan of the lock queues has found.
#include "cli/source/queue_rows.h"

#include <nlohmann/json.hpp>

#include "cli/text/statement_text.h"

namespace fastpaths {
namespace {

// Returns zero, which means "not known", for an age of zero.
Timestamp start_from_age(const QueueSnapshot& snapshot, uint64_t age_ms) {
  if (age_ms == 0 || age_ms > static_cast<uint64_t>(snapshot.taken_at / 1000)) return 0;
  return snapshot.taken_at - static_cast<int64_t>(age_ms) * 1000;
}

std::string find_queued_text(const QueueSample& queues, const QueuedProcess& process, StatementRef statement,
                             bool uses_labels) {
  const auto found = queues.texts.find({process.userid, process.datid, statement.query_id_or_hash});
  if (found != queues.texts.end()) return to_utf8(std::string(found->second.text), found->second.charset);
  return uses_labels ? statement_label(statement.query_id(), statement.query_id_or_hash) : "";
}

void set_wait_of_row(const QueueSample& queues, const QueuedProcess& process, ProcessRow& row) {
  row.wait_event_type = process.wait_event_type;
  row.wait_event = process.wait_event;
  row.blocked_count = process.blocked_count;
  if (process.wait_kind == kNoWait || process.wait_kind > kRecoveryWait) {
    row.blockers = std::vector<int32_t>{};
    return;
  }
  row.wait_kind = static_cast<WaitKind>(process.wait_kind);
  row.blocked_since = start_from_age(queues.snapshot, process.wait_ms);
  row.waits_for = to_utf8(std::string(process.waits_for), process.charset);
  row.blockers = parse_pid_array(process.held_up_by);
  row.candidates = parse_pid_array(process.candidates).value_or(std::vector<int32_t>{});
}

}  // namespace

std::optional<std::vector<int32_t>> parse_pid_array(std::string_view text) {
  const auto json = nlohmann::json::parse(text, /*cb=*/nullptr, /*allow_exceptions=*/false);
  if (!json.is_array()) return std::nullopt;
  for (const auto& element : json) {
    if (!element.is_number_integer()) return std::nullopt;
  }
  return json.get<std::vector<int32_t>>();
}

std::vector<ProcessRow> queues_to_rows(const ServerInfo& server, const QueueSample& queues, Timestamp time,
                                       bool uses_labels) {
  std::vector<ProcessRow> rows;
  int64_t blocked_by_prepared = 0;
  for (const QueuedProcess& process : queues.processes) {
    if (process.pid == 0) {
      blocked_by_prepared = process.blocked_count;
      continue;
    }
    ProcessRow& row = rows.emplace_back(server, std::max(time, queues.snapshot.taken_at));
    row.is_from_history = true;
    row.pid = process.pid;
    row.backend_type = process.backend_type;
    row.datname = process.datname;
    row.usename = process.usename;
    row.application_name = process.application_name;
    row.activity = process.activity.empty() ? process.backend_type : process.activity;
    row.command = row.activity;
    row.has_title = true;
    row.activity_since = start_from_age(queues.snapshot, process.activity_ms);
    row.transaction_start = start_from_age(queues.snapshot, process.transaction_ms);
    row.query_id = process.statement.query_id();
    const std::string query = find_queued_text(queues, process, process.statement, uses_labels);
    if (!query.empty()) row.set_query(query);
    for (const uint64_t hash : process.locking_statements) {
      const std::string text = find_queued_text(queues, process, {hash, /*has_query_id=*/0}, uses_labels);
      if (!text.empty()) row.earlier_statements.push_back(text);
    }
    set_wait_of_row(queues, process, row);
  }
  for (ProcessRow& row : rows) row.count_blocked_by_prepared_xacts = blocked_by_prepared;
  std::sort(rows.begin(), rows.end(), [](const ProcessRow& a, const ProcessRow& b) { return a.pid < b.pid; });
  return rows;
}

}  // namespace fastpaths
