// Recognizes a few log messages of postmaster.c by their format strings, which do not depend on lc_messages.
// They reveal a crash or a shutdown request, which this file records on the board (our shared memory
// segment).
#include "extension/postmaster_log.h"

#include <charconv>

#include "extension/core/globals.h"

namespace fastpaths {
namespace {

// All messages of LogChildExit() begin like this, such as "%s (PID %d) was terminated by signal %d: %s".
constexpr std::string_view kChildExitPrefix = "%s (PID %d) ";
constexpr std::string_view kCrashRestartMessage = "terminating any other active server processes";
constexpr std::string_view kSmartShutdownMessage = "received smart shutdown request";
constexpr std::string_view kFastShutdownMessage = "received fast shutdown request";
constexpr std::string_view kImmediateShutdownMessage = "received immediate shutdown request";

std::string_view last_shutdown_request;
emit_log_hook_type prev_emit_log_hook;

// The child whose exit was logged last. It has caused a crash only if kCrashRestartMessage follows, because a
// background worker that exits with code 1 is logged too.
CrashedProcess last_exited_child;

void remember_child_exit(std::string_view message) {
  last_exited_child = {};
  last_exited_child.died_at = GetCurrentTimestamp();
  last_exited_child.message.assign(message);

  constexpr std::string_view kPidLabel = "PID ";
  const size_t label_position = message.rfind(kPidLabel);
  if (label_position == std::string_view::npos) return;
  const std::string_view after_label = message.substr(label_position + kPidLabel.size());
  std::from_chars(after_label.data(), after_label.data() + after_label.size(), last_exited_child.pid);
}

void record_first_crash() {
  Seqlock<CrashedProcess>& crashed_process = board.global_state().crashed_process;
  const bool is_already_recorded = crashed_process.get().died_at != 0;
  if (is_already_recorded) return;
  crashed_process.store(last_exited_child);
  last_exited_child = {};
}

void observe_postmaster_message(std::string_view format, std::string_view message) {
  if (starts_with(format, kChildExitPrefix)) {
    remember_child_exit(message);
  } else if (format == kCrashRestartMessage) {
    record_first_crash();
  } else if (format == kSmartShutdownMessage || format == kFastShutdownMessage) {
    board.global_state().is_stopping.set(1);
    last_shutdown_request = format == kSmartShutdownMessage ? "smart shutdown" : "fast shutdown";
  } else if (format == kImmediateShutdownMessage) {
    last_shutdown_request = "immediate shutdown";
  }
}

void on_emit_log(ErrorData* error) {
  const bool has_message = error->message_id != nullptr && error->message != nullptr;
  if (!IsUnderPostmaster && board && has_message)
    observe_postmaster_message(error->message_id, error->message);
  if (prev_emit_log_hook != nullptr) prev_emit_log_hook(error);
}

}  // namespace

std::string_view requested_shutdown() { return last_shutdown_request; }

void install_postmaster_log_hook() {
  prev_emit_log_hook = emit_log_hook;
  emit_log_hook = on_emit_log;
}

}  // namespace fastpaths
