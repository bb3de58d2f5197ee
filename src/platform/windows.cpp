// The files, processes and machine of platform.h and segment_primitives.h on Windows.
#include "platform/windows_security.h"
// These need that first.
#include <psapi.h>
#include <tlhelp32.h>
#include <winternl.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <cwchar>

#include "platform/segment_primitives.h"

// Windows documents these two, but has no header for them.
extern "C" {
NTSTATUS NTAPI NtOpenDirectoryObject(HANDLE* directory, ACCESS_MASK rights, OBJECT_ATTRIBUTES* attributes);
NTSTATUS NTAPI NtQueryDirectoryObject(HANDLE directory, void* buffer, ULONG size, BOOLEAN only_one,
                                      BOOLEAN restart, ULONG* position, ULONG* length);
}

namespace fastpaths::platform {
namespace {

constexpr double kTicksPerSecond = 1e7;
constexpr int64_t kSecondsBeforeUnix = 11'644'473'600;

uint64_t ticks_of(FILETIME time) { return uint64_t{time.dwHighDateTime} << 32 | time.dwLowDateTime; }
double unix_time_of(FILETIME time) {
  return static_cast<double>(ticks_of(time)) / kTicksPerSecond - kSecondsBeforeUnix;
}

HANDLE handle_of(Watch watch) { return reinterpret_cast<HANDLE>(watch); }  // NOLINT(*-int-to-ptr)

// Returns read(process), or nothing if it has ended.
template <class Read>
auto read_process(int32_t pid, Read read) {
  decltype(read(nullptr)) result{};
  const Watch watch = watch_process(pid);
  if (watch == Watch::kNone) return result;
  if (!has_died(watch)) result = read(handle_of(watch));
  close_watch(watch);
  return result;
}

template <class Visit>
bool for_each_process(Visit visit) {
  HANDLE snapshot = CreateToolhelp32Snapshot(TH32CS_SNAPPROCESS, 0);
  if (snapshot == INVALID_HANDLE_VALUE) return failed();
  PROCESSENTRY32 entry{};
  entry.dwSize = sizeof entry;
  for (BOOL has_one = Process32First(snapshot, &entry); has_one != FALSE;
       has_one = Process32Next(snapshot, &entry))
    visit(entry);
  CloseHandle(snapshot);
  return true;
}

std::string_view path_of_program(HANDLE process, char* buffer, size_t size) {
  auto length = static_cast<DWORD>(size);
  return {buffer, QueryFullProcessImageNameA(process, 0, buffer, &length) != FALSE ? length : 0};
}

// Without ".exe", as elsewhere.
std::array<char, 16> name_of_program(std::string_view path) {
  const std::string_view file = path.substr(path.rfind('\\') + 1);
  std::array<char, 16> name{};
  file.substr(0, file.rfind('.')).copy(name.data(), name.size() - 1);
  return name;
}

std::array<char, 16> program_of(HANDLE process) {
  std::array<char, 1024> buffer{};
  return name_of_program(path_of_program(process, buffer.data(), buffer.size()));
}

// Null if it cannot be listed.
HANDLE open_objects_of_session(HANDLE process) {
  constexpr auto kSessionInformation = static_cast<PROCESSINFOCLASS>(24);
  constexpr ACCESS_MASK kListing = 1;
  ULONG session = 0;
  NtQueryInformationProcess(process, kSessionInformation, &session, sizeof session, nullptr);
  std::array<wchar_t, 64> path{L"\\BaseNamedObjects"};
  if (session != 0) swprintf(path.data(), path.size(), L"\\Sessions\\%lu\\BaseNamedObjects", session);
  UNICODE_STRING name{};
  RtlInitUnicodeString(&name, path.data());
  OBJECT_ATTRIBUTES attributes{};
  InitializeObjectAttributes(&attributes, &name, 0, nullptr, nullptr);
  HANDLE directory = nullptr;
  return NT_SUCCESS(NtOpenDirectoryObject(&directory, kListing, &attributes)) ? directory : nullptr;
}

// That of pg_fastps is UTF-8, whatever the system's.
UINT servers_code_page() {
  UINT page = CP_ACP;
  if (GetACP() == CP_UTF8)
    GetLocaleInfoA(LOCALE_SYSTEM_DEFAULT, LOCALE_IDEFAULTANSICODEPAGE | LOCALE_RETURN_NUMBER,
                   reinterpret_cast<char*>(&page), sizeof page);
  return page;
}

// PostgreSQL shows a title as the name of an event, "pgident(PID): TITLE".
size_t find_title(HANDLE process, int32_t pid, char* buffer, size_t size) {
  struct Entry {
    UNICODE_STRING name, type;
  };
  std::array<wchar_t, 32> opening{};
  const size_t skipped = swprintf(opening.data(), opening.size(), L"pgident(%d): ", pid);
  HANDLE directory = open_objects_of_session(process);
  if (directory == nullptr) return 0;
  std::array<Entry, 1024> entries{};
  ULONG position = 0;
  const auto read = [&](BOOLEAN only_one) {
    return NT_SUCCESS(NtQueryDirectoryObject(directory, entries.data(), sizeof entries, only_one, FALSE,
                                             &position, nullptr));
  };
  int length = 0;
  while (length == 0 && (read(FALSE) || read(TRUE))) {  // Wine gives only one at a time
    for (const Entry* entry = entries.data(); entry->name.Length != 0 && length == 0; ++entry) {
      const std::wstring_view name(entry->name.Buffer, entry->name.Length / sizeof(wchar_t));
      if (name.substr(0, skipped) != opening.data()) continue;
      length = WideCharToMultiByte(servers_code_page(), 0, name.data() + skipped,
                                   static_cast<int>(name.size() - skipped), buffer, static_cast<int>(size),
                                   nullptr, nullptr);
    }
  }
  CloseHandle(directory);
  return length;
}

}  // namespace

const Words kSystemTerms{"session",
                         "Windows",
                         "another program",
                         "Keep other programs away from the server's handles.",
                         "with more memory or a larger paging file",
                         "the postmaster's exit"};
const bool kIsUnix = false;

// ---- Files ----

std::optional<FileInfo> stat_file(const char* path) {
  HANDLE file = CreateFileA(path, 0, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, nullptr,
                            OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, nullptr);
  if (file == INVALID_HANDLE_VALUE) return failed(), std::nullopt;
  BY_HANDLE_FILE_INFORMATION facts{};
  const bool is_known = GetFileInformationByHandle(file, &facts) != FALSE || failed();
  CloseHandle(file);
  if (!is_known) return std::nullopt;
  const bool is_directory = (facts.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0;
  return FileInfo{facts.dwVolumeSerialNumber,
                  uint64_t{facts.nFileIndexHigh} << 32 | facts.nFileIndexLow,
                  std::nullopt,
                  0,
                  is_directory,
                  !is_directory};
}

std::string_view path_for_tool(const char* path, char* buffer, size_t size) {
  std::array<wchar_t, 1024> wide{};
  MultiByteToWideChar(CP_ACP, 0, path, -1, wide.data(), wide.size() - 1);
  const int length =
      WideCharToMultiByte(CP_UTF8, 0, wide.data(), -1, buffer, static_cast<int>(size), nullptr, nullptr);
  return length > 1 ? buffer : path;
}

// The server takes a name without a slash for one in its library path.
const char* library_path(const void* address) {
  static std::array<char, 1024> path;
  HMODULE library = nullptr;
  GetModuleHandleExA(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT,
                     static_cast<const char*>(address), &library);
  GetModuleFileNameA(library, path.data(), path.size() - 1);
  std::replace(path.begin(), path.end(), '\\', '/');
  return path.data();
}

// ---- Processes ----

int32_t own_pid() { return static_cast<int32_t>(GetCurrentProcessId()); }

Watch watch_process(int32_t pid) {
  HANDLE process = OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION | SYNCHRONIZE, FALSE, pid);
  return process != nullptr ? Watch{reinterpret_cast<intptr_t>(process)} : Watch::kNone;
}

bool has_died(Watch watch) { return WaitForSingleObject(handle_of(watch), 0) == WAIT_OBJECT_0; }
void close_watch(Watch watch) { CloseHandle(handle_of(watch)); }

bool list_processes(void (*visit)(int32_t, void*), void* context) {
  return for_each_process(
      [&](const PROCESSENTRY32& entry) { visit(static_cast<int32_t>(entry.th32ProcessID), context); });
}

// An orphan keeps its parent's pid, which may since be another's. So only those of the same program count.
size_t list_children(int32_t parent, int32_t* pids, size_t capacity) {
  const std::array<char, 16> program = read_process(parent, program_of);
  size_t count = 0;
  for_each_process([&](const PROCESSENTRY32& entry) {
    if (entry.th32ParentProcessID == static_cast<DWORD>(parent) && count < capacity &&
        _stricmp(name_of_program(entry.szExeFile).data(), program.data()) == 0)
      pids[count++] = static_cast<int32_t>(entry.th32ProcessID);
  });
  std::sort(pids, pids + count);
  return count;
}

std::string_view process_title(int32_t pid, char* buffer, size_t size) {
  return read_process(pid, [&](HANDLE process) {
    // The list is read by position, so an object that goes meanwhile hides another.
    size_t length = 0;
    for (int tries = 3; tries > 0 && length == 0; --tries) length = find_title(process, pid, buffer, size);
    const std::string_view title(buffer, length);
    return title.empty() ? path_of_program(process, buffer, size)
                         : title.substr(0, title.find_last_not_of(' ') + 1);
  });
}

std::optional<ProcessStats> process_stats(int32_t pid) {
  return read_process(pid, [](HANDLE process) -> std::optional<ProcessStats> {
    std::array<FILETIME, 4> times{};
    auto& [created, exited, kernel, user] = times;
    PROCESS_BASIC_INFORMATION basics{};
    if (GetProcessTimes(process, &created, &exited, &kernel, &user) == FALSE ||
        !NT_SUCCESS(
            NtQueryInformationProcess(process, ProcessBasicInformation, &basics, sizeof basics, nullptr)))
      return std::nullopt;
    ProcessStats figures{};
    figures.program = program_of(process);
    figures.state = '?';
    figures.parent = static_cast<int64_t>(basics.InheritedFromUniqueProcessId);
    figures.start_id = ticks_of(created);
    figures.started = unix_time_of(created);
    figures.cpu_seconds = static_cast<double>(ticks_of(kernel) + ticks_of(user)) / kTicksPerSecond;
    return figures;
  });
}

ProcessMemory process_memory(int32_t pid) {
  return read_process(pid, [](HANDLE process) {
    PROCESS_MEMORY_COUNTERS counters{};
    if (GetProcessMemoryInfo(process, &counters, sizeof counters) == FALSE) return ProcessMemory{};
    return ProcessMemory{counters.WorkingSetSize, {}, {}, {}};
  });
}

std::optional<UserId> process_user(int32_t pid) { return read_process(pid, user_of_process); }

// The server's signals are its own make here, and any of them sets the latch.
bool send_pin_signal(int32_t /*pid*/) { return false; }
bool install_pin_signal_handler(void (* /*handler*/)()) { return false; }

std::chrono::microseconds own_cpu_time() {
  std::array<FILETIME, 4> times{};
  auto& [created, exited, kernel, user] = times;
  GetProcessTimes(GetCurrentProcess(), &created, &exited, &kernel, &user);
  return std::chrono::microseconds((ticks_of(kernel) + ticks_of(user)) / 10);
}

// ---- The machine ----

// Processes are dated by the clock here, so the boot is taken to be at the beginning of Unix time.
double seconds_since_boot() {
  FILETIME now{};
  GetSystemTimeAsFileTime(&now);
  return unix_time_of(now);
}
int64_t boot_time() { return 0; }

int64_t memory_bytes() {
  MEMORYSTATUSEX status{};
  status.dwLength = sizeof status;
  GlobalMemoryStatusEx(&status);
  return static_cast<int64_t>(status.ullTotalPhys);
}

size_t pid_digits() { return 6; }

}  // namespace fastpaths::platform
