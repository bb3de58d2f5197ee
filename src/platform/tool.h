// What only pg_fastps asks of the operating system. The library is not linked with it.
#pragma once

#include <functional>
#include <string>

#include "platform/platform.h"

namespace fastpaths::platform {

// Makes a new, empty file that only its owner may open, from its first moment. If there is one already, errno
// is EEXIST.
bool create_private_file(const char* path);

// Makes the file if there is none, and locks it against other callers until this process ends. If another has
// it, errno is EWOULDBLOCK. The process that has the lock may remove the file.
bool lock_file(const char* path);

// From now on, a write beyond this process's limit fails, and does not end it.
void survive_file_size_limit();

// From now on, touching what has been cut off ends this process so. The message must last.
void exit_if_segment_is_cut(std::string_view message, int status);

// Runs `read`, and returns false instead of ending the process if that touches what has been cut off. It is
// then left by a jump, so it must have nothing that needs its destructor to run while it reads.
bool try_reading_segment(const std::function<void()>& read);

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
