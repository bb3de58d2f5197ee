// Declares what the pg_fastps program needs from the operating system, in addition to platform.h. Code that
// runs in the server must not call these functions.
#pragma once

#include <functional>
#include <string>

#include "platform/platform.h"

namespace fastpaths::platform {

// ---- Files ----

// Creates an empty file that only its owner may open. The permissions are set as the file is created, so no
// other user can open it in between. Fails with EEXIST if the file exists.
bool create_private_file(const char* path);

// Locks a file until this process exits, and creates the file first if necessary. Fails with EWOULDBLOCK if
// another process holds the lock. The process that holds the lock may remove the file.
bool lock_file(const char* path);

// Makes a write beyond the file size limit (ulimit -f) fail with an error, instead of killing this process.
void ignore_file_size_signal();

// ---- Processes ----

// What a process has read from storage and written to it. Reads from the kernel's cache do not count.
struct ProcessIo {
  int64_t read_bytes;
  int64_t written_bytes;
};

// Returns nothing if this system does not report the numbers, or not to this user.
std::optional<ProcessIo> process_io(int32_t pid);

// The signals that pg_cancel_backend() and pg_terminate_backend() send.
enum class Interruption { kCancel, kTerminate };

// Signals the process, but fails with ESRCH unless it has this ProcessStats::start_id. Windows lacks this
// function.
bool interrupt_process(int32_t pid, uint64_t start_id, Interruption interruption);

// ---- Truncated segments ----
//
// The server may truncate a shared memory segment that pg_fastps has mapped. On Linux, an access beyond the
// new end then raises SIGBUS.

// Installs a SIGBUS handler. If the truncated part of a segment is accessed later, the handler prints
// `message` and exits with `status`. The message is not copied, so it must stay valid.
void install_truncated_segment_handler(std::string_view message, int status);

// Calls the callback `read`. If the callback accesses the truncated part of a segment, this returns false
// instead of exiting. The handler then jumps out of the callback with siglongjmp(), so the callback must not
// depend on destructors being run. install_truncated_segment_handler() must have been called first.
bool try_reading_segment(const std::function<void()>& read);

// ---- The standard streams ----

bool input_is_terminal();
bool output_is_terminal();

// The number of columns of the terminal that is standard output.
std::optional<size_t> terminal_width();

// Sets up the process, and must be called before any output. On Unix it makes a closed pipe end the program
// silently, even if the parent process has ignored SIGPIPE. On Windows it selects UTF-8 output without
// newline translation, and makes the C runtime use the system's time zone.
void prepare_process();

// Why wait_for_user() returned.
enum class WakeReason {
  kTimedOut,      // the timeout has passed
  kUserInput,     // the user has pressed a key or resized the terminal
  kOutputClosed,  // the terminal or the output pipe has been closed
};

// Sleeps for at most `timeout`. A key press ends the sleep only if `wake_on_key` is true. On Linux, a resize
// of the terminal since the previous call ends it too.
WakeReason wait_for_user(std::chrono::nanoseconds timeout, bool wake_on_key);

// ---- Text ----

struct Character {
  char32_t code;
  size_t bytes;  // the length of its encoded form
  int width;     // in terminal columns; negative if the character cannot be printed
};

// The result for a byte that does not begin a valid character.
constexpr Character kInvalidCharacter{0, 1, -1};

// Decodes the first character of a text that is in the encoding of the user's terminal.
Character first_character(std::string_view text);

// `charset` is the text's encoding, as iconv names it. If this system does not know that encoding, the text
// is returned unchanged.
std::string convert_to_utf8(std::string text, std::string_view charset);

}  // namespace fastpaths::platform
