// See crash_note.h.
#include "extension/postmaster_log.h"

#include <charconv>

#include "extension/board_lifecycle.h"
#include "pg/compat.h"

namespace fastpaths {
namespace {

emit_log_hook_type prev_emit_log_hook;

// Not every death that is logged is a crash: a background worker may exit with 1.
CrashedProcess last_death;

// The message is translated, and its format is not.
void listen(std::string_view format, std::string_view message) {
  if (starts_with(format, "%s (PID %d) ")) {
    const size_t label = message.rfind("PID ");
    last_death = {0, GetCurrentTimestamp(), {}};
    if (label != std::string_view::npos)
      std::from_chars(message.data() + label + 4, message.data() + message.size(), last_death.pid);
    last_death.message.assign(message);
  } else if (format == "terminating any other active server processes" &&
             board.shared().crashed_process.get().at == 0) {
    board.shared().crashed_process.store(std::exchange(last_death, {}));
  } else if (format == "received smart shutdown request" || format == "received fast shutdown request") {
    board.shared().is_stopping.set(1);
  }
}

void on_log(ErrorData* error) {
  if (!IsUnderPostmaster && board && error->message_id != nullptr && error->message != nullptr)
    listen(error->message_id, error->message);
  if (prev_emit_log_hook != nullptr) prev_emit_log_hook(error);
}

}  // namespace

void install_crash_note_hook() { prev_emit_log_hook = std::exchange(emit_log_hook, on_log); }

}  // namespace fastpaths
