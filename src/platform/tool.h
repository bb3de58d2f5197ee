// What only pg_fastps asks of the operating system. The library is not linked with it.
#pragma once

#include <string>

#include "platform/platform.h"

namespace fastpaths::platform {

// Makes the file if there is none, for its owner alone, and locks it against other callers until this process
// ends. That is in the way of nobody who merely uses it. If another has it, errno is EWOULDBLOCK.
bool lock_private_file(const char* path);

// From now on, a write beyond this process's limit fails, and does not end it.
void survive_file_size_limit();

// From now on, touching what has been cut off ends this process so. The message must last.
void exit_if_segment_is_cut(std::string_view message, int status);

// Moves this thread to another core, if it may use one. Linux can leave a new thread waiting behind its maker
// for longer than a listing takes.
void change_core();

// ---- The standard streams ----

bool input_is_terminal();
bool output_is_terminal();
std::optional<size_t> terminal_width();

// Bytes go out as they are, and a closed pipe ends the program quietly, whatever its caller had set. On
// Windows, times are in the system's zone from now on.
void prepare_streams();

// A resize of the terminal counts as the user's doing, even if it came since the last call.
enum class Woken { kByTime, kByUser, kByClosedOutput };
Woken wait_for_user(std::chrono::nanoseconds longest, bool hears_keys);

// ---- Text ----

// In the encoding of the user's terminal. A byte that begins none is a character without a width.
struct Character {
  char32_t code;
  size_t bytes;
  int width;  // negative if it cannot be printed
};
Character first_character(std::string_view bytes);

// `charset` is as iconv names it. If that is unknown here, the text stays as it is.
std::string convert_to_utf8(std::string text, std::string_view charset);

}  // namespace fastpaths::platform
