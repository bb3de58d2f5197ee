// Cancels or terminates a process from the --watch screen, by sending it the signal that pg_cancel_backend()
// or pg_terminate_backend() would send.
#pragma once

#include "cli/screen/terminal.h"
#include "cli/source/live_board.h"
#include "platform/tool.h"

namespace fastpaths {

struct SignalRequest {
  ProcessRow target;  // as the user saw it; its kernel statistics have been read already
  platform::Interruption interruption;
};

// Returns a sentence if this signal must not be sent, and otherwise an empty string.
std::string find_reason_against(const SignalRequest& request);

// Returns the lines that ask the user for confirmation.
ScreenLines format_question(const SignalRequest& request, size_t width);

// Sends the signal, unless the process has exited or moved on since the user saw it. Returns a sentence that
// says what was done.
std::string send_if_unchanged(const SignalRequest& request, const LiveBoards& boards);

}  // namespace fastpaths
