// Decides whether a signal is safe to send. A signal to the wrong process could cancel somebody else's work
// or, if that is a background process, stop the whole server. So whatever is in doubt is refused.
#include "cli/screen/signals.h"

#include <cerrno>
#include <cstring>

#include "board/diagnoses.h"
#include "cli/ps/columns.h"
#include "cli/ps/table.h"
#include "cli/screen/details.h"
#include "cli/source/reported_states.h"
#include "cli/text/output.h"
#include "cli/text/statement_text.h"

namespace fastpaths {
namespace {

using platform::Interruption;

bool is_autovacuum_worker(const ProcessRow& row) { return row.backend_type == "autovacuum worker"; }

// An autovacuum worker publishes no titles, but its statement names the table that it is working on.
bool can_tell_if_it_moves_on(const ProcessRow& row) {
  return is_autovacuum_worker(row) ? !row.query().value_or("").empty() : row.activity_since != 0;
}

// All transactions that begin in one query string have the same start time. So that time identifies a
// transaction only after its query string has ended.
bool is_transaction_identified(const ProcessRow& row) {
  if (row.transaction_start == 0) return false;
  return classify_row(row) == ProcessState::kIdleInTransaction || row.transaction_start < row.query_start;
}

// A cancel is meant for one statement. A termination is meant for one transaction if that can be identified,
// and otherwise for one statement or idle time.
bool has_moved_on(const ProcessRow& before, const ProcessRow& now, Interruption interruption) {
  if (now.transaction_start != before.transaction_start) return true;
  if (is_autovacuum_worker(before)) return now.query() != before.query();
  const bool is_meant_for_transaction =
      interruption == Interruption::kTerminate && is_transaction_identified(before);
  return !is_meant_for_transaction && now.activity_since != before.activity_since;
}

std::string describe_waiters(const ProcessRow& row) {
  if (!row.blocked_count) return "It is not known how many processes wait behind it.";
  if (*row.blocked_count == 0) return "No process waits behind it.";
  if (*row.blocked_count == 1) return "1 process waits behind it.";
  return fmt::format("{} processes wait behind it.", *row.blocked_count);
}

std::string describe_consequences(const SignalRequest& request) {
  const ProcessRow& row = request.target;
  if (row.wait_event == "SyncRep") return "It has committed here already, but no standby has confirmed that.";
  if (is_dump_application(row.application_name.value_or(""))) return "It is a dump, which would fail.";
  if (is_autovacuum_worker(row)) {
    const bool prevents_wraparound =
        row.query().value_or("").find("(to prevent wraparound)") != std::string::npos;
    return prevents_wraparound ? "It is preventing wraparound, and would start again from the beginning."
                               : "Autovacuum would return to the table later.";
  }
  if (request.interruption == Interruption::kCancel)
    return "The statement would fail, and so would its transaction.";
  return row.transaction_start != 0 ? "The session would end, and its transaction would be rolled back."
                                    : "The session would end.";
}

}  // namespace

std::string find_reason_against(const SignalRequest& request) {
  const ProcessRow& row = request.target;
  switch (row.server->visibility) {
    case ProcessVisibility::kFull: break;
    case ProcessVisibility::kHidden: return "No signal: the system hides this server's processes from you.";
    case ProcessVisibility::kOtherNamespace: return "No signal: this server is in another pid namespace.";
    case ProcessVisibility::kGone: return "No signal: this is the history. Press n for the present.";
  }
  if (row.backend_type != kClientBackend && !is_autovacuum_worker(row))
    return fmt::format("No signal: pid {} is not a client or an autovacuum worker.", row.pid);
  if (row.kernel_stats().parent != row.server->postmaster_pid)
    return fmt::format("No signal: pid {} has exited.", row.pid);
  if (!can_tell_if_it_moves_on(row))
    return fmt::format("No signal: it is not known what pid {} is doing.", row.pid);

  const ProcessState state = classify_row(row);
  const bool is_idle = state == ProcessState::kIdle || state == ProcessState::kIdleInTransaction;
  if (request.interruption == Interruption::kCancel && is_idle && row.wait_event != "SyncRep")
    return fmt::format("No signal: pid {} has no statement to cancel. K would end its session.", row.pid);
  return "";
}

ScreenLines format_question(const SignalRequest& request, size_t width) {
  const ProcessRow& row = request.target;
  const char* verb = request.interruption == Interruption::kCancel ? "Cancel the statement of" : "Terminate";
  ScreenLines lines{{fmt::format("{} pid {}?", verb, row.pid), LineStyle::kAlarm},
                    {describe_waiters(row)},
                    {describe_consequences(request)},
                    {""}};
  const auto text_of = [&](const char* column) { return cell_text(find_column(column), row); };
  add_labeled_value(lines, "client",
                    fmt::format("{} (role {}, database {})", text_of("who"), text_of("role"), text_of("db")),
                    width);
  add_labeled_value(lines, "activity", fmt::format("{}, for {}", text_of("activity"), text_of("age")), width);
  // The question cannot be scrolled, so the statement gets about four lines.
  const std::string query = to_single_line(row.query().value_or("-"));
  const size_t room = 3 * width;
  const PrintableText shown_query = fit_statement(query, room);
  const bool has_end = to_printable(without_select_lists(query)).width <= room;
  add_labeled_value(lines, "query", has_end ? shown_query.text : shown_query.text + " ...", width);
  for (const std::string& statement : row.earlier_statements)
    add_labeled_value(lines, "earlier locking", statement, width);
  return lines;
}

std::string send_if_unchanged(const SignalRequest& request, const LiveBoards& boards) {
  const ProcessRow& before = request.target;
  std::string exited = fmt::format("No signal: pid {} has exited.", before.pid);
  const auto is_servers_board = [&](const auto& board) { return &board->server() == before.server; };
  const auto board = std::find_if(boards.begin(), boards.end(), is_servers_board);
  if (board == boards.end() || !(*board)->is_live()) return exited;
  const std::optional<ProcessRow> now = (*board)->find_process(before.pid);
  if (!now || now->backend_type != before.backend_type) return exited;
  if (has_moved_on(before, *now, request.interruption)) {
    const bool is_same_transaction =
        before.transaction_start != 0 && now->transaction_start == before.transaction_start;
    return fmt::format("No signal: pid {} has moved on to another {}.", before.pid,
                       is_same_transaction ? "statement" : "transaction");
  }

  if (!platform::interrupt_process(before.pid, before.kernel_stats().start_id, request.interruption)) {
    if (errno == ESRCH) return exited;
    if (errno == EPERM) return "No signal: only the server's user and root may signal its processes.";
    return fmt::format("No signal: {}.", strerror(errno));
  }
  const bool is_cancel = request.interruption == Interruption::kCancel;
  return fmt::format("Sent pid {} the signal to {}.", before.pid,
                     is_cancel ? "cancel its statement" : "terminate");
}

}  // namespace fastpaths
