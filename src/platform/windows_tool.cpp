// The functions that the pg_fastps program needs on Windows: private files, file locks, the console and
// character encodings. On Windows, pg_fastps always reads and writes UTF-8.
#include "platform/windows_security.h"
// The following headers need <windows.h> to be included first.
#include <fcntl.h>
#include <io.h>

#include <boost/locale/utf.hpp>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <ctime>

#include "platform/tool.h"

namespace fastpaths::platform {
namespace {

// The console outlives this program, so its code page is restored at exit.
UINT original_console_code_page;

void restore_console_code_page() { SetConsoleOutputCP(original_console_code_page); }

bool is_console(DWORD standard_stream) {
  DWORD mode = 0;
  return GetConsoleMode(GetStdHandle(standard_stream), &mode) != FALSE;
}

// The processes of a service can be closed even to administrators. An elevated administrator has
// SeDebugPrivilege, with which OpenProcess() succeeds, but a program must enable it first. For an account
// that does not have the privilege, this changes nothing.
void enable_debug_privilege() {
  HANDLE token = nullptr;
  if (OpenProcessToken(GetCurrentProcess(), TOKEN_ADJUST_PRIVILEGES, &token) == FALSE) return;
  TOKEN_PRIVILEGES privileges{};
  privileges.PrivilegeCount = 1;
  privileges.Privileges[0].Attributes = SE_PRIVILEGE_ENABLED;
  if (LookupPrivilegeValueA(nullptr, "SeDebugPrivilege", &privileges.Privileges[0].Luid) != FALSE)
    AdjustTokenPrivileges(token, /*DisableAllPrivileges=*/FALSE, &privileges, /*BufferLength=*/0, nullptr,
                          nullptr);
  CloseHandle(token);
}

// Translates iconv's name of an encoding into a code page. Returns 0 if Windows has no such code page.
UINT code_page_of(std::string_view charset) {
  // If a number comes after the prefix, it is added to the base. So "CP1252" is code page 1252, and
  // "ISO-8859-5" is code page 28595.
  struct CharsetFamily {
    std::string_view prefix;
    UINT base_code_page;
  };
  constexpr std::array<CharsetFamily, 7> kFamilies{{
      {"CP", 0},
      {"ISO-8859-", 28590},
      {"KOI8-R", 20866},
      {"KOI8-U", 21866},
      {"EUC-JP", 20932},
      {"EUC-CN", 936},
      {"EUC-KR", 949},
  }};
  for (const CharsetFamily& family : kFamilies) {
    if (charset.substr(0, family.prefix.size()) != family.prefix) continue;
    const std::string suffix(charset.substr(family.prefix.size()));
    return family.base_code_page + strtoul(suffix.c_str(), nullptr, 10);
  }
  return 0;
}

// Windows has no wcwidth(), so this estimates the number of columns from the character's type.
int character_width(char32_t code) {
  constexpr char32_t kFirstCombiningMark = 0x300;
  constexpr char32_t kLast16BitCode = 0xffff;
  constexpr WORD kWideTypes = C3_FULLWIDTH | C3_IDEOGRAPH | C3_HIRAGANA | C3_KATAKANA;

  // GetStringTypeW() cannot classify characters beyond 16 bits. Most of them are wide.
  if (code > kLast16BitCode) return 2;
  const auto character = static_cast<wchar_t>(code);
  WORD type = C3_FULLWIDTH;  // the result if the call fails
  GetStringTypeW(CT_CTYPE3, &character, /*cchSrc=*/1, &type);

  const bool is_nonspacing = (type & C3_NONSPACING) != 0 && (type & C3_ALPHA) == 0;
  if (is_nonspacing && code >= kFirstCombiningMark) return 0;
  const bool is_wide = (type & kWideTypes) != 0 && (type & C3_HALFWIDTH) == 0;
  return is_wide ? 2 : 1;
}

}  // namespace

// ---- Files ----

bool create_private_file(const char* path) {
  PrivateAttributes attributes;
  if (!attributes.is_valid()) return false;
  HANDLE file = CreateFileA(path, GENERIC_WRITE, /*dwShareMode=*/0, &attributes, CREATE_NEW,
                            FILE_ATTRIBUTE_NORMAL, nullptr);
  if (file != INVALID_HANDLE_VALUE) return CloseHandle(file) != FALSE;
  if (GetLastError() == ERROR_FILE_EXISTS) {
    errno = EEXIST;
  } else {
    set_errno_from_last_error();
  }
  return false;
}

bool lock_file(const char* path) {
  PrivateAttributes attributes;
  if (!attributes.is_valid()) return false;
  HANDLE file =
      CreateFileA(path, GENERIC_READ | GENERIC_WRITE, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
                  &attributes, OPEN_ALWAYS, FILE_ATTRIBUTE_NORMAL, nullptr);
  if (file != INVALID_HANDLE_VALUE) {
    // The lock covers the first byte. It is held for as long as the handle is open.
    constexpr DWORD kLockFlags = LOCKFILE_EXCLUSIVE_LOCK | LOCKFILE_FAIL_IMMEDIATELY;
    constexpr DWORD kLockedBytes = 1;
    OVERLAPPED start_of_file{};
    if (LockFileEx(file, kLockFlags, /*dwReserved=*/0, kLockedBytes, /*nNumberOfBytesToLockHigh=*/0,
                   &start_of_file) != FALSE)
      return true;
  }
  set_errno_from_last_error();
  return false;
}

// Windows has no file size limit like ulimit -f, and no SIGXFSZ.
void ignore_file_size_signal() {}

// ---- Processes ----

// The counters of Windows include reads from its cache.
std::optional<ProcessIo> process_io(int32_t /*pid*/) { return std::nullopt; }

// ---- Truncated segments ----

// On Unix, these two functions handle the SIGBUS from reading shared memory that the server has truncated. On
// Windows a file mapping never shrinks, so there is nothing to handle.
void install_truncated_segment_handler(std::string_view /*message*/, int /*status*/) {}

bool try_reading_segment(const std::function<void()>& read) {
  read();
  return true;
}

// ---- The standard streams ----

bool input_is_terminal() { return is_console(STD_INPUT_HANDLE); }
bool output_is_terminal() { return is_console(STD_OUTPUT_HANDLE); }

std::optional<size_t> terminal_width() {
  CONSOLE_SCREEN_BUFFER_INFO screen{};
  if (GetConsoleScreenBufferInfo(GetStdHandle(STD_OUTPUT_HANDLE), &screen) == FALSE) return std::nullopt;
  return screen.srWindow.Right - screen.srWindow.Left + 1;
}

// Lets an administrator inspect the processes of a service. Also selects the system's time zone, and UTF-8
// output without newline translation.
void prepare_process() {
  enable_debug_privilege();

  // The C runtime does not understand a TZ such as Europe/Berlin, and would treat it as UTC.
  _putenv("TZ=");
  _tzset();

  _setmode(_fileno(stdout), _O_BINARY);
  _setmode(_fileno(stderr), _O_BINARY);
  original_console_code_page = GetConsoleOutputCP();
  if (SetConsoleOutputCP(CP_UTF8) != FALSE) atexit(restore_console_code_page);
}

// pg_fastps has no interactive screen on Windows, so there are no keys to wait for.
WakeReason wait_for_user(std::chrono::nanoseconds timeout, bool /*wake_on_key*/) {
  Sleep(static_cast<DWORD>(std::chrono::ceil<std::chrono::milliseconds>(timeout).count()));
  return WakeReason::kTimedOut;
}

// ---- Text ----

Character first_character(std::string_view text) {
  namespace utf = boost::locale::utf;
  const char* position = text.data();  // decode() advances this past the character
  const utf::code_point code = utf::utf_traits<char>::decode(position, text.data() + text.size());
  if (code == utf::illegal || code == utf::incomplete) return kInvalidCharacter;
  return {code, static_cast<size_t>(position - text.data()), character_width(code)};
}

// Windows converts only to and from UTF-16, so this takes two steps.
std::string convert_to_utf8(std::string text, std::string_view charset) {
  const UINT code_page = code_page_of(charset);
  if (code_page == 0) return text;

  const auto text_length = static_cast<int>(text.size());
  std::wstring utf16(text_length, L'\0');
  const int utf16_length =
      MultiByteToWideChar(code_page, /*dwFlags=*/0, text.data(), text_length, utf16.data(), text_length);
  if (utf16_length == 0) return text;

  constexpr int kMaxUtf8BytesPerUtf16Unit = 3;
  const int capacity = kMaxUtf8BytesPerUtf16Unit * utf16_length;
  std::string utf8(capacity, '\0');
  const int utf8_length = WideCharToMultiByte(CP_UTF8, /*dwFlags=*/0, utf16.data(), utf16_length, utf8.data(),
                                              capacity, nullptr, nullptr);
  utf8.resize(utf8_length);
  return utf8;
}

}  // namespace fastpaths::platform
