// Information about files, processes and the machine on Windows, for platform.h and segment_primitives.h.
#include "platform/windows_security.h"
// The following headers need <windows.h> to be included first.
#include <psapi.h>
#include <tlhelp32.h>
#include <winternl.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <cwchar>
#include <type_traits>

#include "platform/segment_primitives.h"

// Microsoft documents these two functions of ntdll.dll, but declares them in no header.
extern "C" {
NTSTATUS NTAPI NtOpenDirectoryObject(HANDLE* directory, ACCESS_MASK rights, OBJECT_ATTRIBUTES* attributes);
NTSTATUS NTAPI NtQueryDirectoryObject(HANDLE directory, void* buffer, ULONG size, BOOLEAN single_entry,
                                      BOOLEAN restart, ULONG* position, ULONG* length);
}

namespace fastpaths::platform {
namespace {

// ---- Times ----

// A FILETIME counts ticks of 100 nanoseconds. As a point in time, it counts from the year 1601.
constexpr double kTicksPerSecond = 1e7;
constexpr uint64_t kTicksPerMicrosecond = 10;
constexpr int64_t kSecondsFrom1601To1970 = 11'644'473'600;

uint64_t join_halves(DWORD high, DWORD low) { return (uint64_t{high} << 32) | low; }

uint64_t to_ticks(FILETIME time) { return join_halves(time.dwHighDateTime, time.dwLowDateTime); }

double to_unix_time(FILETIME time) {
  return static_cast<double>(to_ticks(time)) / kTicksPerSecond - kSecondsFrom1601To1970;
}

struct ProcessTimes {
  FILETIME created;
  uint64_t cpu_ticks;  // in kernel mode and in user mode
};

std::optional<ProcessTimes> process_times(HANDLE process) {
  FILETIME created{};
  FILETIME exited{};
  FILETIME kernel_time{};
  FILETIME user_time{};
  if (GetProcessTimes(process, &created, &exited, &kernel_time, &user_time) == FALSE) return std::nullopt;
  return ProcessTimes{created, to_ticks(kernel_time) + to_ticks(user_time)};
}

// ---- Inspecting processes ----

// A ProcessWatch is a process handle.
HANDLE to_handle(ProcessWatch watch) { return reinterpret_cast<HANDLE>(watch); }

// Opens a process, and returns inspect(process_handle). If the process has exited or cannot be opened, this
// returns an empty value of the same type.
template <class Inspect>
auto inspect_process(int32_t pid, Inspect inspect) {
  std::invoke_result_t<Inspect, HANDLE> result{};
  const ProcessWatch watch = watch_process(pid);
  if (watch == ProcessWatch::kNone) return result;
  if (!has_exited(watch)) result = inspect(to_handle(watch));
  close_watch(watch);
  return result;
}

// Calls visit(entry) for each process of the machine. Returns false if they cannot be listed.
template <class Visit>
bool for_each_process(Visit visit) {
  HANDLE snapshot = CreateToolhelp32Snapshot(TH32CS_SNAPPROCESS, /*th32ProcessID=*/0);
  if (snapshot == INVALID_HANDLE_VALUE) {
    set_errno_from_last_error();
    return false;
  }
  PROCESSENTRY32 entry{};
  entry.dwSize = sizeof entry;
  BOOL has_entry = Process32First(snapshot, &entry);
  while (has_entry != FALSE) {
    visit(entry);
    has_entry = Process32Next(snapshot, &entry);
  }
  CloseHandle(snapshot);
  return true;
}

// Copies the path of the process's executable into `buffer`. The result is empty on failure.
std::string_view executable_path(HANDLE process, char* buffer, size_t size) {
  auto length = static_cast<DWORD>(size);
  if (QueryFullProcessImageNameA(process, /*dwFlags=*/0, buffer, &length) == FALSE) length = 0;
  return {buffer, length};
}

// Removes the directory and ".exe" from a path, so that the name is the same as on other systems.
std::array<char, 16> program_name_from_path(std::string_view path) {
  const std::string_view file_name = path.substr(path.rfind('\\') + 1);
  const std::string_view stem = file_name.substr(0, file_name.rfind('.'));
  std::array<char, 16> name{};
  stem.copy(name.data(), name.size() - 1);
  return name;
}

std::array<char, 16> program_name(HANDLE process) {
  std::array<char, 1024> buffer{};
  return program_name_from_path(executable_path(process, buffer.data(), buffer.size()));
}

// ---- Process titles ----
//
// A process cannot change its command line on Windows. Instead, the server's ps_status.c creates an event
// object whose name is "pgident(PID): TITLE". To read a title, we search the kernel's directory of named
// objects for that name.

// The OBJECT_DIRECTORY_INFORMATION struct, which NtQueryDirectoryObject() returns.
struct DirectoryEntry {
  UNICODE_STRING name;
  UNICODE_STRING type_name;
};

// Opens the directory of named objects of the logon session in which the process runs. Returns null on
// failure.
HANDLE open_object_directory(HANDLE process) {
  // These are the values of Windows' ProcessSessionInformation and DIRECTORY_QUERY.
  constexpr auto kProcessSessionInformation = static_cast<PROCESSINFOCLASS>(24);
  constexpr ACCESS_MASK kDirectoryQuery = 1;

  ULONG session_id = 0;
  NtQueryInformationProcess(process, kProcessSessionInformation, &session_id, sizeof session_id, nullptr);
  // Services run in session 0, which uses the global directory.
  std::array<wchar_t, 64> path{L"\\BaseNamedObjects"};
  if (session_id != 0) swprintf(path.data(), path.size(), L"\\Sessions\\%lu\\BaseNamedObjects", session_id);

  UNICODE_STRING directory_name{};
  RtlInitUnicodeString(&directory_name, path.data());
  OBJECT_ATTRIBUTES attributes{};
  InitializeObjectAttributes(&attributes, &directory_name, /*Attributes=*/0, nullptr, nullptr);
  HANDLE directory = nullptr;
  if (!NT_SUCCESS(NtOpenDirectoryObject(&directory, kDirectoryQuery, &attributes))) return nullptr;
  return directory;
}

// Reads the next entries of the directory into `buffer`, and advances `position`. The last entry in the
// buffer is followed by an entry with an empty name. Returns false at the end of the directory.
bool read_directory_entries(HANDLE directory, void* buffer, ULONG size, ULONG& position) {
  const auto query = [&](BOOLEAN single_entry) {
    return NT_SUCCESS(
        NtQueryDirectoryObject(directory, buffer, size, single_entry, /*restart=*/FALSE, &position, nullptr));
  };
  // The second call is for Wine, which can return only one entry at a time.
  return query(/*single_entry=*/FALSE) || query(/*single_entry=*/TRUE);
}

// Returns the system's ANSI code page, in which the server has written its process titles. CP_ACP normally
// means that code page, but in the pg_fastps program it means UTF-8, because of windows.manifest.
UINT server_code_page() {
  UINT code_page = CP_ACP;
  if (GetACP() == CP_UTF8) {
    GetLocaleInfoA(LOCALE_SYSTEM_DEFAULT, LOCALE_IDEFAULTANSICODEPAGE | LOCALE_RETURN_NUMBER,
                   reinterpret_cast<char*>(&code_page), sizeof code_page);
  }
  return code_page;
}

// Copies the title into `buffer`, and returns its length. Returns 0 if the event is not found.
size_t read_title_from_event(HANDLE process, int32_t pid, char* buffer, size_t size) {
  std::array<wchar_t, 32> prefix{};
  const size_t prefix_length = swprintf(prefix.data(), prefix.size(), L"pgident(%d): ", pid);
  HANDLE directory = open_object_directory(process);
  if (directory == nullptr) return 0;

  std::array<DirectoryEntry, 1024> entries{};
  ULONG position = 0;
  int title_length = 0;
  while (title_length == 0 && read_directory_entries(directory, entries.data(), sizeof entries, position)) {
    for (const DirectoryEntry* entry = entries.data(); entry->name.Length != 0; ++entry) {
      const std::wstring_view name(entry->name.Buffer, entry->name.Length / sizeof(wchar_t));
      if (name.substr(0, prefix_length) != prefix.data()) continue;
      const std::wstring_view title = name.substr(prefix_length);
      title_length =
          WideCharToMultiByte(server_code_page(), /*dwFlags=*/0, title.data(), static_cast<int>(title.size()),
                              buffer, static_cast<int>(size), nullptr, nullptr);
      if (title_length != 0) break;
    }
  }
  CloseHandle(directory);
  return title_length;
}

}  // namespace

const SystemTerms kSystemTerms{
    /*shared_memory=*/"session",  // a logon session has its own namespace of shared memory objects
    /*process_list=*/"Windows",
    /*likely_cause_of_removal=*/"another program",
    /*how_to_prevent_removal=*/"Keep other programs away from the server's handles.",
    /*how_to_enlarge=*/"with more memory or a larger paging file",
    /*what_removes_crashed_board=*/"the postmaster's exit",
};
const bool kIsUnix = false;

// ---- Files ----

std::optional<FileInfo> stat_file(const char* path) {
  // FILE_FLAG_BACKUP_SEMANTICS is needed to open a directory.
  HANDLE handle =
      CreateFileA(path, /*dwDesiredAccess=*/0, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
                  nullptr, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, nullptr);
  if (handle == INVALID_HANDLE_VALUE) {
    set_errno_from_last_error();
    return std::nullopt;
  }
  BY_HANDLE_FILE_INFORMATION information{};
  const bool succeeded = GetFileInformationByHandle(handle, &information) != FALSE;
  if (!succeeded) set_errno_from_last_error();
  CloseHandle(handle);
  if (!succeeded) return std::nullopt;

  FileInfo file{};
  file.device = information.dwVolumeSerialNumber;
  file.inode = join_halves(information.nFileIndexHigh, information.nFileIndexLow);
  file.is_directory = (information.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0;
  file.is_regular_file = !file.is_directory;
  return file;
}

// Converts a path from the server's ANSI code page to UTF-8, by way of UTF-16. A length of -1 means that the
// input is NUL-terminated.
std::string_view path_for_pg_fastps(const char* path, char* buffer, size_t size) {
  std::array<wchar_t, 1024> wide_path{};
  MultiByteToWideChar(CP_ACP, /*dwFlags=*/0, path, -1, wide_path.data(), wide_path.size() - 1);
  const int length_with_nul = WideCharToMultiByte(CP_UTF8, /*dwFlags=*/0, wide_path.data(), -1, buffer,
                                                  static_cast<int>(size), nullptr, nullptr);
  const bool was_converted = length_with_nul > 1;
  return was_converted ? buffer : path;
}

const char* library_path(const void* address) {
  static std::array<char, 1024> path;
  HMODULE library = nullptr;
  GetModuleHandleExA(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT,
                     static_cast<const char*>(address), &library);
  GetModuleFileNameA(library, path.data(), path.size() - 1);
  // The path may be passed to the server to load the library. Without a forward slash in it, the server would
  // take it for a bare name, and search dynamic_library_path.
  std::replace(path.begin(), path.end(), '\\', '/');
  return path.data();
}

// ---- Processes ----

int32_t own_pid() { return static_cast<int32_t>(GetCurrentProcessId()); }

ProcessWatch watch_process(int32_t pid) {
  HANDLE process =
      OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION | SYNCHRONIZE, /*bInheritHandle=*/FALSE, pid);
  if (process == nullptr) return ProcessWatch::kNone;
  return ProcessWatch{reinterpret_cast<intptr_t>(process)};
}

bool has_exited(ProcessWatch watch) {
  return WaitForSingleObject(to_handle(watch), /*dwMilliseconds=*/0) == WAIT_OBJECT_0;
}

void close_watch(ProcessWatch watch) { CloseHandle(to_handle(watch)); }

// OpenProcess() can be refused even to an administrator, but the list of processes is open to every account.
bool may_be_running(int32_t pid, UserId /*user*/) {
  bool is_listed = false;
  const bool has_list = for_each_process([&](const PROCESSENTRY32& entry) {
    if (entry.th32ProcessID == static_cast<DWORD>(pid)) is_listed = true;
  });
  return is_listed || !has_list;
}

bool list_processes(void (*visit)(int32_t, void*), void* context) {
  return for_each_process(
      [&](const PROCESSENTRY32& entry) { visit(static_cast<int32_t>(entry.th32ProcessID), context); });
}

// On Windows an orphan keeps the pid of its dead parent, and that pid can be reused. To exclude such orphans,
// this lists only the children that run the same program as the parent.
size_t list_children(int32_t parent_pid, int32_t* pids, size_t capacity) {
  const std::array<char, 16> parent_program = inspect_process(parent_pid, program_name);
  size_t count = 0;
  for_each_process([&](const PROCESSENTRY32& entry) {
    if (entry.th32ParentProcessID != static_cast<DWORD>(parent_pid) || count == capacity) return;
    const std::array<char, 16> program = program_name_from_path(entry.szExeFile);
    if (_stricmp(program.data(), parent_program.data()) == 0)
      pids[count++] = static_cast<int32_t>(entry.th32ProcessID);
  });
  std::sort(pids, pids + count);
  return count;
}

// For a process that has no title, this returns the path of its executable.
std::string_view process_title(int32_t pid, char* buffer, size_t size) {
  // The object directory is read by position, so a search can skip an object if another is deleted meanwhile.
  constexpr int kSearchAttempts = 3;
  return inspect_process(pid, [&](HANDLE process) {
    for (int attempt = 0; attempt < kSearchAttempts; ++attempt) {
      const std::string_view title(buffer, read_title_from_event(process, pid, buffer, size));
      if (!title.empty()) return title.substr(0, title.find_last_not_of(' ') + 1);  // no trailing spaces
    }
    return executable_path(process, buffer, size);
  });
}

std::optional<ProcessStats> process_stats(int32_t pid) {
  return inspect_process(pid, [](HANDLE process) -> std::optional<ProcessStats> {
    const std::optional<ProcessTimes> times = process_times(process);
    if (!times) return std::nullopt;
    PROCESS_BASIC_INFORMATION information{};
    const NTSTATUS status = NtQueryInformationProcess(process, ProcessBasicInformation, &information,
                                                      sizeof information, nullptr);
    if (!NT_SUCCESS(status)) return std::nullopt;

    ProcessStats stats{};
    stats.program = program_name(process);
    stats.state = '?';
    stats.parent = static_cast<int64_t>(information.InheritedFromUniqueProcessId);
    stats.start_id = to_ticks(times->created);
    stats.started_after_boot = to_unix_time(times->created);  // see seconds_since_boot()
    stats.cpu_seconds = static_cast<double>(times->cpu_ticks) / kTicksPerSecond;
    return stats;
  });
}

ProcessMemory process_memory(int32_t pid) {
  return inspect_process(pid, [](HANDLE process) {
    ProcessMemory memory;
    PROCESS_MEMORY_COUNTERS counters{};
    if (GetProcessMemoryInfo(process, &counters, sizeof counters) != FALSE)
      memory.resident_bytes = counters.WorkingSetSize;
    return memory;
  });
}

// Windows reports the committed memory, whether or not it is resident.
std::optional<int64_t> process_private_bytes(int32_t pid) {
  return inspect_process(pid, [](HANDLE process) -> std::optional<int64_t> {
    PROCESS_MEMORY_COUNTERS counters{};
    if (GetProcessMemoryInfo(process, &counters, sizeof counters) == FALSE) return std::nullopt;
    return counters.PagefileUsage;
  });
}

std::optional<UserId> process_user(int32_t pid) { return inspect_process(pid, user_of_process); }

// On Unix, we use a signal to ask a sleeping backend whether it has a buffer pinned, without waking it up.
// That is not possible on Windows, where the server emulates signals and each of them sets the latch.
bool send_pin_signal(int32_t /*pid*/) { return false; }
bool install_pin_signal_handler(void (* /*handler*/)()) { return false; }

int64_t monotonic_nanos() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

std::chrono::microseconds own_cpu_time() {
  const ProcessTimes times = process_times(GetCurrentProcess()).value_or(ProcessTimes{});
  return std::chrono::microseconds(times.cpu_ticks / kTicksPerMicrosecond);
}

// ---- The machine ----

// Windows reports the start of a process as a time of the system clock, and not relative to the boot. So we
// treat the beginning of Unix time as the time of the boot.
double seconds_since_boot() {
  FILETIME now{};
  GetSystemTimeAsFileTime(&now);
  return to_unix_time(now);
}

int64_t boot_time() { return 0; }  // see seconds_since_boot()

int64_t physical_memory_bytes() {
  MEMORYSTATUSEX status{};
  status.dwLength = sizeof status;
  GlobalMemoryStatusEx(&status);
  return static_cast<int64_t>(status.ullTotalPhys);
}

// Windows documents no largest pid, but a pid rarely has more digits than this.
size_t max_pid_digits() { return 6; }

}  // namespace fastpaths::platform
