// Declares everything that the extension needs from the operating system. tool.h adds what only the pg_fastps
// program needs. The Makefile says which files implement these functions on each system, and
// test/platform_test.cpp checks their behaviour.
//
// This code runs inside the server, so it throws no exceptions, and a segment's handle is the only thing that
// a caller has to close. A function that fails sets errno.
//
// A service that is hardened with seccomp kills a process for any system call that is not on its list. So the
// functions that the server uses make only system calls that an unmodified server makes too.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string_view>

namespace fastpaths::platform {

// The parts of our messages that differ between operating systems. The examples are those of Linux. The
// "board" is our shared memory segment.
struct SystemTerms {
  // Where shared memory is kept, as in "the server uses another /dev/shm".
  const char* shared_memory;
  // Where ps finds processes: "/proc".
  const char* process_list;
  // The likely cause if the board has been removed: "systemd's RemoveIPC".
  const char* likely_cause_of_removal;
  // A full sentence that says how to prevent the board's removal.
  const char* how_to_prevent_removal;
  // How to enlarge shared memory: "in Docker, with --shm-size".
  const char* how_to_enlarge;
  // What removes the board of a crashed server: "a clean stop or a reboot".
  const char* what_removes_crashed_board;
};
extern const SystemTerms kSystemTerms;

// False on Windows. There a user has no numeric id that could be shown, and a process has no process group,
// session, terminal, state, nice value or virtual size.
extern const bool kIsUnix;

// ---- Users ----

using UserId = uint32_t;
using GroupId = uint32_t;

// The effective user of this process.
UserId own_user();

std::optional<UserId> find_user(const char* name);

// If the user has no name, this returns null or, on Windows, "?". The result is valid until the next lookup
// of a user.
const char* user_name(UserId user);

// ---- Files ----

// Describes a file or a directory. `device` and `inode` identify it, however its path is spelled.
struct FileInfo {
  uint64_t device;
  uint64_t inode;
  std::optional<UserId> owner;  // empty on Windows, where the server need not own its data directory
  GroupId group;
  bool is_directory;
  bool is_regular_file;

  bool is_same_file(const FileInfo& other) const { return device == other.device && inode == other.inode; }
};
std::optional<FileInfo> stat_file(const char* path);

// Converts a path to the encoding that pg_fastps uses for paths. On Windows that is UTF-8, and elsewhere no
// conversion is needed. The result points into `path` or into `buffer`.
std::string_view path_for_pg_fastps(const char* path, char* buffer, size_t size);

// The path under which the program or shared library that contains this address was loaded.
const char* library_path(const void* address);

// ---- Shared memory ----
//
// A "segment" is shared memory that has a name, by which unrelated processes can open it. The "holder" of a
// segment is the process that created it, until that process exits or closes its handle. The postmaster is
// the holder of the board, so a reader can find out whether the server is still running.

// The full name of a segment, as it is shown to users. On Linux it is a path in /dev/shm.
using SegmentName = std::array<char, 96>;
SegmentName segment_name(const char* short_name);

// Calls visit(full_name, context) for each segment whose short name begins with `prefix`. Returns false if
// the segments cannot be listed.
bool list_segments(std::string_view prefix, void (*visit)(const char*, void*), void* context);

// An open segment. Functions return kNone on failure.
enum class SegmentHandle : intptr_t { kNone = -1 };

enum class Access { kRead, kWrite };

// Creates a zeroed segment, or fails with EEXIST if the name is in use. All pages are allocated at once, so
// that a lack of memory is an error here and not a SIGBUS later. Only the caller's user may open the segment.
// If `reader_group` is the caller's own group, that group may also read it.
//
// The caller becomes the holder, and its children do not. The holder must not close any other handle of the
// same segment, because on Linux that releases the file lock that identifies the holder.
SegmentHandle create_segment(const char* name, size_t bytes, std::optional<GroupId> reader_group);

// Opens an existing segment. Any user could have created a different kind of file under this name. So this
// neither follows a symbolic link nor blocks on a FIFO, and the caller should check the result of
// examine_segment().
SegmentHandle open_segment(const char* name, Access access);

void close_segment(SegmentHandle segment);

// Returns the holder's pid, or nothing if the segment has no holder. The pid is 0 if the holder is in another
// container's pid namespace. The holder itself must not call this, because on Linux a process does not see
// its own file lock.
//
// If the system does not let the caller find out whether the holder has exited, it still counts as the
// holder.
std::optional<int32_t> segment_holder(SegmentHandle segment);

struct SegmentInfo {
  // A number that is never zero, such as an inode number. If the segment is replaced by another of the same
  // name while the caller has it open, the two have different identities.
  uint64_t identity;
  size_t bytes;
  UserId owner;
  bool is_segment;            // false if something else, such as a directory, has the name
  bool others_may_write;      // a user other than the owner has write permission
  bool has_other_hard_links;  // the file has more than one hard link
};
std::optional<SegmentInfo> examine_segment(SegmentHandle segment);
std::optional<SegmentInfo> examine_segment(const char* name);

// Renaming or removing a segment does not affect the processes that have it open or mapped.
void rename_segment(const char* old_name, const char* new_name);
void remove_segment(const char* name);

// Reduces the segment's size to `bytes`. On Linux this frees the memory beyond that size, even if other
// processes have mapped it. Elsewhere only the reported size changes.
bool shorten_segment(SegmentHandle segment, size_t bytes);

// The limit on the total size of all segments, in bytes. Returns 0 if there is no limit or it is unknown.
size_t shared_memory_limit();

// Returns null on failure. The mapping stays valid after the handle has been closed.
void* map_segment(SegmentHandle segment, size_t bytes, Access access);

// Maps zeroed memory that has no name, and that only forked children share. Returns null on failure.
void* map_anonymous(size_t bytes);

void unmap(void* memory, size_t bytes);

// Removes whole pages of shared memory from this process's page tables, which the kernel would otherwise do
// when the process exits. This process reads zeroes there afterwards, and other processes are not affected.
// Returns false if this system cannot do it.
bool unmap_pages_early(void* memory, size_t bytes);

// Whether a PostgreSQL server has mapped a segment of a given name.
enum class SegmentUse {
  kNoServerVisible,   // no server process was found that the caller may inspect
  kNotMapped,         // the server has no such segment
  kMapped,            // the server has it, though perhaps in another container's shared memory
  kMappedButRemoved,  // the server has it, but its name has been removed
};

// Inspects the server that runs in `data_directory`. This helps to explain why a board cannot be opened. It
// works only on Linux.
SegmentUse find_segment_use(const char* data_directory, const char* name);

// ---- Processes ----

// Stores the pids of up to `capacity` children of a process in ascending order, and returns their number. A
// child can be missed if another child starts or exits during the call.
size_t list_children(int32_t parent_pid, int32_t* pids, size_t capacity);

// Copies the process title, as ps shows it, into `buffer`. Returns the title without trailing spaces, or an
// empty string if the process does not exist.
std::string_view process_title(int32_t pid, char* buffer, size_t size);

// What ps shows about a process.
struct ProcessStats {
  std::array<char, 16> program;   // the executable's name, NUL-terminated
  std::array<char, 16> terminal;  // the controlling terminal, NUL-terminated; empty if there is none
  char state;                     // the state letter of ps, such as R or S
  bool is_in_foreground;          // the process is in its terminal's foreground process group
  int64_t parent;                 // the parent's pid
  int64_t process_group;          // the process group id
  int64_t session;                // the session id, as from getsid()
  int64_t nice;
  int64_t threads;
  int64_t virtual_bytes;
  uint64_t start_id;          // the start time in a system-specific unit, for detecting a reused pid
  double started_after_boot;  // the value of seconds_since_boot() when the process started
  double cpu_seconds;         // user and system time
  // The system does not show the caller this process's title, memory, threads and CPU time. macOS shows them
  // only to the process's own user and to root.
  bool is_restricted;
};

// Returns nothing if the process does not exist, or if the system hides it from the caller.
std::optional<ProcessStats> process_stats(int32_t pid);

// A member is empty if the process does not exist, or if this system does not report the value.
struct ProcessMemory {
  std::optional<int64_t> resident_bytes;
  std::optional<int64_t> locked_bytes;  // locked into RAM, as by mlock()
  std::optional<int64_t> shared_bytes;  // the shared memory that the process has touched
  std::optional<int64_t> page_table_bytes;
  bool has_huge_pages = false;  // the process uses reserved huge pages; transparent ones do not count
  int64_t virtual_bytes = 0;    // set only on systems that report page_table_bytes
};
ProcessMemory process_memory(int32_t pid);

// The memory that belongs to the process alone, without what has been swapped out. This is cheaper than
// process_memory(). Returns nothing if the process does not exist, or if this system does not report the
// value.
std::optional<int64_t> process_private_bytes(int32_t pid);

std::optional<UserId> process_user(int32_t pid);

// Sends the "pin signal", with which we ask a backend whether it has a certain buffer pinned. The server does
// not use this signal, and a process without a handler ignores it. The signal does not set the latch, so a
// process that is sleeping on its latch or its socket continues to sleep. Returns false if the signal could
// not be sent.
bool send_pin_signal(int32_t pid);

// Installs the handler of the pin signal. The handler runs with all other signals blocked, and errno is
// restored after it. Returns false, and changes nothing, if the signal already has a handler. On Windows
// there is no such signal, so this always returns false.
bool install_pin_signal_handler(void (*handler)());

// Nanoseconds on a clock that is not affected when the system clock is set.
int64_t monotonic_nanos();

// The CPU time that this process has used.
std::chrono::microseconds own_cpu_time();

// ---- The machine ----

double seconds_since_boot();

// The Unix time at which seconds_since_boot() was zero.
int64_t boot_time();

int64_t physical_memory_bytes();

// The number of decimal digits in the largest possible pid.
size_t max_pid_digits();

}  // namespace fastpaths::platform
