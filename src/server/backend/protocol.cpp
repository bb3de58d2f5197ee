// See protocol.h.
#include "server/backend/protocol.h"

#include "server/backend/backend.h"
#include "server/backend/client_session.h"

namespace fastpaths {
namespace {

using PutMessage = int (*)(char type, const char* body, size_t length);

HOT_DATA PQcommMethods tapped_comm;
HOT_DATA PutMessage next_put;
HOT_DATA std::array<PutMessage, 256> handlers;  // by message type

const Activity& step_of(char type) {
  static constexpr std::array kSteps{Activity::of("PARSE"), Activity::of("BIND")};
  return kSteps[type - '1'];
}

TransactionStatus status_of(const char* body) {
  return body[0] == 'I'   ? TransactionStatus::kIdle
         : body[0] == 'T' ? TransactionStatus::kInTransaction
                          : TransactionStatus::kAborted;
}

[[gnu::hot, gnu::noinline]] int on_step_slow(char type, const char* body, size_t length) {
  backend.step_completed<Path::kSlow>(step_of(type));
  return next_put(type, body, length);
}

[[gnu::hot]] int on_step(char type, const char* body, size_t length) {
  if (!backend.step_completed<Path::kFast>(step_of(type))) return on_step_slow(type, body, length);
  return next_put(type, body, length);
}

[[gnu::noinline]] int on_end_slow(char type, const char* body, size_t length) {
  backend.message_ended<Path::kSlow>(type == 'E' ? Ending::kFailed : Ending::kDone);
  return next_put(type, body, length);
}

[[gnu::hot]] int on_end(char type, const char* body, size_t length) {
  if (!backend.message_ended<Path::kFast>(Ending::kDone)) return on_end_slow(type, body, length);
  return next_put(type, body, length);
}

[[gnu::noinline]] int on_ready_slow(char type, const char* body, size_t length) {
  backend.ready_for_query<Path::kSlow>(status_of(body));
  return next_put(type, body, length);
}

[[gnu::hot]] int on_ready(char type, const char* body, size_t length) {
  if (!backend.ready_for_query<Path::kFast>(status_of(body))) return on_ready_slow(type, body, length);
  return next_put(type, body, length);
}

int on_first_ready(char type, const char* body, size_t length) {
  handlers['Z'] = on_ready;
  begin_client_session();
  return on_ready(type, body, length);
}

int on_parameter_status(char type, const char* body, size_t length) {
  if (backend.own().owner().application_name.view() != application_name) backend.application_name_changed();
  return next_put(type, body, length);
}

[[gnu::hot]] int on_message(char type, const char* body, size_t length) {
  return handlers[static_cast<unsigned char>(type)](type, body, length);
}

constexpr std::array<std::pair<unsigned char, PutMessage>, 8> kTapped{{
    {'1', on_step},              // ParseComplete
    {'2', on_step},              // BindComplete
    {'C', on_end},               // CommandComplete
    {'I', on_end},               // EmptyQueryResponse
    {'s', on_end},               // PortalSuspended
    {'E', on_end_slow},          // ErrorResponse
    {'Z', on_first_ready},       // ReadyForQuery
    {'S', on_parameter_status},  // ParameterStatus
}};

}  // namespace

void attach_protocol_tap() {
  tapped_comm = *PqCommMethods;
  next_put = std::exchange(tapped_comm.putmessage, on_message);
  handlers.fill(next_put);
  for (const auto& [type, handler] : kTapped) handlers[type] = handler;
  PqCommMethods = &tapped_comm;
}

void detach_protocol_tap() {
  for (const auto& [type, handler] : kTapped) handlers[type] = next_put;
}

}  // namespace fastpaths
