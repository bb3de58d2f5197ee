// The protocol tap is our wrapper around the function that sends a message to the client. It reports the type
// of each message to the global `backend`, which tracks this process's statements. The message itself is not
// changed.
#include "extension/protocol_tap.h"

#include "extension/core/globals.h"
#include "limits/server/statement_limits.h"
#include "plans/server/plan_sampler.h"
#include "sessions/server/client_session.h"

namespace fastpaths {
namespace {

constexpr char kParseComplete = '1';
constexpr char kBindComplete = '2';
constexpr char kRowDescription = 'T';
constexpr char kDataRow = 'D';
constexpr char kCommandComplete = 'C';
constexpr char kEmptyQueryResponse = 'I';
constexpr char kPortalSuspended = 's';
constexpr char kErrorResponse = 'E';
constexpr char kReadyForQuery = 'Z';

// The server shows these words in the process title while it handles a Parse or a Bind message.
constexpr Activity kParseTitle = Activity::of("PARSE");
constexpr Activity kBindTitle = Activity::of("BIND");

enum class ConnectionStage { kLoggingIn, kInSession, kMuted };

ConnectionStage connection_stage;
PQcommMethods tapped_methods;
decltype(PQcommMethods::putmessage) prev_putmessage;

// This is how PostgresMain() chooses its idle title. We do not use the status byte of ReadyForQuery, which
// can disagree with that title.
TransactionStatus transaction_status() {
  if (IsAbortedTransactionBlockState()) return TransactionStatus::kAborted;
  if (IsTransactionOrTransactionBlock()) return TransactionStatus::kInTransaction;
  return TransactionStatus::kIdle;
}

void on_ready_for_query() {
  if (connection_stage == ConnectionStage::kLoggingIn) {
    connection_stage = ConnectionStage::kInSession;
    begin_client_session();
  }
  backend.on_ready_for_query(transaction_status());
}

// The body of an ErrorResponse is a list of fields, each of which is a letter and a zero-terminated string.
[[gnu::cold]] void on_error_response(std::string_view body) {
  using namespace std::string_view_literals;
  constexpr std::string_view kUndefinedColumnField = "\0C42703\0"sv;
  const bool is_unknown_column = body.find(kUndefinedColumnField) != std::string_view::npos;
  backend.statements().on_error_sent(is_unknown_column ? kFailedOnUnknownColumn : kFailed);
  end_plan_sample_after_error();
  check_statement_limits();
  backend.end_message(MessageEnd::kStatementFailed);
}

// `type` is the type of the outgoing reply. The message that backend.end_message() ends is the client's
// request, such as Query or Execute.
[[gnu::hot, gnu::noinline]] void observe_reply(char type, std::string_view body) {
  switch (type) {
    case kDataRow:
      // An Execute that only fetches stored rows from a portal runs no hook, so a DataRow may be the first
      // sign that the Execute has started.
      backend.statements().note_activity();
      break;
    case kParseComplete: backend.on_parse_or_bind_complete(kParseTitle); break;
    case kBindComplete: backend.on_parse_or_bind_complete(kBindTitle); break;
    case kCommandComplete:
    case kEmptyQueryResponse:
    case kPortalSuspended:
      check_statement_limits();
      backend.end_message(MessageEnd::kStatementDone);
      break;
    case kErrorResponse: on_error_response(body); break;
    case kReadyForQuery: on_ready_for_query(); break;
    default: break;
  }
}

[[gnu::hot]] int tapped_putmessage(char type, const char* body, size_t length) {
  // A result can have millions of rows, and only the first of them can start a statement.
  const bool is_ignored_result =
      type == kRowDescription || (type == kDataRow && !backend.statement().awaits_first_activity());
  if (!is_ignored_result && connection_stage != ConnectionStage::kMuted) observe_reply(type, {body, length});
  return prev_putmessage(type, body, length);
}

}  // namespace

[[gnu::cold]] void attach_protocol_tap() {
  tapped_methods = *PqCommMethods;
  prev_putmessage = tapped_methods.putmessage;
  tapped_methods.putmessage = tapped_putmessage;
  PqCommMethods = &tapped_methods;
}

[[gnu::cold]] void mute_protocol_tap() { connection_stage = ConnectionStage::kMuted; }

}  // namespace fastpaths
