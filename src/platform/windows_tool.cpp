// tool.h on Windows, where pg_fastps reads and writes UTF-8.
#include "platform/windows_security.h"
// These need that first.
#include <fcntl.h>
#include <io.h>

#include <algorithm>
#include <boost/locale/utf.hpp>
#include <cstdlib>
#include <ctime>

#include "platform/tool.h"

namespace fastpaths::platform {
namespace {

UINT consoles_code_page;

bool is_console(DWORD stream) {
  DWORD mode = 0;
  return GetConsoleMode(GetStdHandle(stream), &mode) != FALSE;
}

// Zero if Windows has none.
UINT code_page_of(std::string_view charset) {
  constexpr std::array<std::pair<std::string_view, UINT>, 7> kPrefixes{{{"CP", 0},
                                                                        {"ISO-8859-", 28590},
                                                                        {"KOI8-R", 20866},
                                                                        {"KOI8-U", 21866},
                                                                        {"EUC-JP", 20932},
                                                                        {"EUC-CN", 936},
                                                                        {"EUC-KR", 949}}};
  for (const auto& [prefix, first] : kPrefixes)
    if (charset.substr(0, prefix.size()) == prefix)
      return first + strtoul(std::string(charset.substr(prefix.size())).c_str(), nullptr, 10);
  return 0;
}

}  // namespace

bool create_private_file(const char* path) {
  PrivateAttributes attributes;
  if (attributes.lpSecurityDescriptor == nullptr) return failed();
  HANDLE file = CreateFileA(path, GENERIC_WRITE, 0, &attributes, CREATE_NEW, FILE_ATTRIBUTE_NORMAL, nullptr);
  if (file != INVALID_HANDLE_VALUE) return CloseHandle(file) != FALSE;
  if (GetLastError() != ERROR_FILE_EXISTS) return failed();
  errno = EEXIST;
  return false;
}

bool lock_file(const char* path) {
  PrivateAttributes attributes;
  if (attributes.lpSecurityDescriptor == nullptr) return failed();
  HANDLE file =
      CreateFileA(path, GENERIC_READ | GENERIC_WRITE, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
                  &attributes, OPEN_ALWAYS, FILE_ATTRIBUTE_NORMAL, nullptr);
  OVERLAPPED place{};
  return (file != INVALID_HANDLE_VALUE &&
          LockFileEx(file, LOCKFILE_EXCLUSIVE_LOCK | LOCKFILE_FAIL_IMMEDIATELY, 0, 1, 0, &place) != FALSE) ||
         failed();
}

// Windows has no such limit, and cannot cut a section.
void survive_file_size_limit() {}
void exit_if_segment_is_cut(std::string_view /*message*/, int /*status*/) {}

bool try_reading_segment(const std::function<void()>& read) {
  read();
  return true;
}

bool input_is_terminal() { return is_console(STD_INPUT_HANDLE); }
bool output_is_terminal() { return is_console(STD_OUTPUT_HANDLE); }

std::optional<size_t> terminal_width() {
  CONSOLE_SCREEN_BUFFER_INFO screen{};
  if (GetConsoleScreenBufferInfo(GetStdHandle(STD_OUTPUT_HANDLE), &screen) == FALSE) return std::nullopt;
  return screen.srWindow.Right - screen.srWindow.Left + 1;
}

// A closed pipe is an error of the next write here.
void prepare_streams() {
  // The C runtime would take a name such as Europe/Berlin for UTC.
  _putenv("TZ=");
  _tzset();
  for (FILE* stream : {stdout, stderr}) _setmode(_fileno(stream), _O_BINARY);
  consoles_code_page = GetConsoleOutputCP();
  if (SetConsoleOutputCP(CP_UTF8) != FALSE) atexit([] { SetConsoleOutputCP(consoles_code_page); });
}

Woken wait_for_user(std::chrono::nanoseconds longest, bool /*hears_keys*/) {
  Sleep(static_cast<DWORD>(std::chrono::ceil<std::chrono::milliseconds>(longest).count()));
  return Woken::kByTime;
}

Character first_character(std::string_view bytes) {
  namespace utf = boost::locale::utf;
  const char* end = bytes.data();
  const utf::code_point code = utf::utf_traits<char>::decode(end, bytes.data() + bytes.size());
  if (code == utf::illegal || code == utf::incomplete) return {0, 1, -1};
  const auto unit = static_cast<wchar_t>(code);
  WORD type = C3_FULLWIDTH;  // most of those beyond 16 bits are
  if (unit == code) GetStringTypeW(CT_CTYPE3, &unit, 1, &type);
  const bool is_mark = (type & (C3_NONSPACING | C3_ALPHA)) == C3_NONSPACING && code >= 0x300;
  const bool is_wide =
      (type & (C3_FULLWIDTH | C3_IDEOGRAPH | C3_HIRAGANA | C3_KATAKANA)) != 0 && (type & C3_HALFWIDTH) == 0;
  return {code, static_cast<size_t>(end - bytes.data()), is_mark ? 0 : is_wide ? 2 : 1};
}

std::string convert_to_utf8(std::string text, std::string_view charset) {
  const UINT code_page = code_page_of(charset);
  const auto size = static_cast<int>(text.size());
  std::wstring wide(size, L'\0');
  const int units =
      code_page != 0 ? MultiByteToWideChar(code_page, 0, text.data(), size, wide.data(), size) : 0;
  if (units == 0) return text;
  text.resize(size_t{3} * units);
  text.resize(WideCharToMultiByte(CP_UTF8, 0, wide.data(), units, text.data(), 3 * units, nullptr, nullptr));
  return text;
}

}  // namespace fastpaths::platform
