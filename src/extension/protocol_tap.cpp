// See protocol.h.
#include "extension/protocol_tap.h"

#include "extension/core/globals.h"
#include "sessions/server/client_session.h"

namespace fastpaths {
namespace {

// The types of message that matter here.
constexpr char kParseComplete = '1';
constexpr char kBindComplete = '2';
constexpr char kRowDescription = 'T';
constexpr char kDataRow = 'D';
constexpr char kCommandComplete = 'C';
constexpr char kEmptyQuery = 'I';
constexpr char kPortalSuspended = 's';
constexpr char kError = 'E';
constexpr char kReadyForQuery = 'Z';

enum class Stage { kLogin, kSession, kDetached };

HOT_DATA PQcommMethods tapped_comm;
HOT_DATA decltype(PQcommMethods::putmessage) prev_putmessage;
HOT_DATA Stage stage;

const Activity& step_of(char type) {
  static constexpr std::array kSteps{Activity::of("PARSE"), Activity::of("BIND")};
  return kSteps[type - kParseComplete];
}

// As the server finds it for its own title. What it tells the client can differ.
TransactionStatus transaction_status() {
  return IsAbortedTransactionBlockState()    ? TransactionStatus::kAborted
         : IsTransactionOrTransactionBlock() ? TransactionStatus::kInTransaction
                                             : TransactionStatus::kIdle;
}

void decode(char type) {
  switch (type) {
    case kDataRow:  // one that a portal had stored has passed no hook
      backend.notice_work();
      break;
    case kParseComplete:
    case kBindComplete: backend.step_completed<Path::kSlow>(step_of(type)); break;
    case kCommandComplete:
    case kEmptyQuery:
    case kPortalSuspended:
    case kError: backend.message_ended<Path::kSlow>(type == kError ? Ending::kFailed : Ending::kDone); break;
    case kReadyForQuery:
      if (std::exchange(stage, Stage::kSession) == Stage::kLogin) begin_client_session();
      backend.ready_for_query<Path::kSlow>(transaction_status());
      break;
    default: break;
  }
}

[[gnu::cold, gnu::noinline]] int on_message_slow(char type, const char* body, size_t length) {
  if (stage != Stage::kDetached) decode(type);
  return prev_putmessage(type, body, length);
}

// Apart, since it needs a stack frame.
[[gnu::hot, gnu::noinline]] int on_ready(char type, const char* body, size_t length) {
  if (MyBEEntry->st_state == STATE_IDLE && backend.ready_for_query<Path::kFast>(TransactionStatus::kIdle))
    return prev_putmessage(type, body, length);
  return on_message_slow(type, body, length);
}

// Comparisons, since the processor would have forgotten where a table's jump leads.
[[gnu::hot]] int on_message(char type, const char* body, size_t length) {
  if (type == kDataRow && !backend.statement().awaits_work()) return prev_putmessage(type, body, length);
  if (type == kRowDescription) return prev_putmessage(type, body, length);
  if (stage != Stage::kSession) return on_message_slow(type, body, length);
  if (type == kReadyForQuery) return on_ready(type, body, length);
  if (type == kCommandComplete) {
    if (backend.message_ended<Path::kFast>(Ending::kDone)) return prev_putmessage(type, body, length);
  } else if (type == kBindComplete || type == kParseComplete) {
    if (backend.step_completed<Path::kFast>(step_of(type))) return prev_putmessage(type, body, length);
  }
  return on_message_slow(type, body, length);
}

}  // namespace

void attach_protocol_tap() {
  tapped_comm = *PqCommMethods;
  prev_putmessage = std::exchange(tapped_comm.putmessage, on_message);
  PqCommMethods = &tapped_comm;
}

void detach_protocol_tap() { stage = Stage::kDetached; }

}  // namespace fastpaths
