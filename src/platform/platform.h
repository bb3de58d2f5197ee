// All that we ask of the operating system. The Makefile says which files provide it on each system, and
// test/platform_test.cpp what they must do.
//
// The server calls this too, so nothing here throws, and nothing is left open but a Handle. A call that fails
// says why in errno.
//
// A hardened service kills a process for a system call that is not on its list. So in the server we make only
// calls that a stock server makes too.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string_view>

namespace fastpaths::platform {

// What messages call things here.
struct Words {
  const char* shared_memory;    // where segments are kept
  const char* process_list;     // where ps looks
  const char* usual_remover;    // of a segment's name
  const char* against_removal;  // a sentence
  const char* for_more_room;    // how shared memory is enlarged
  const char* end_of_record;    // what removes the board of a crash
};
extern const Words kSystemTerms;

// Otherwise a user has no number, and a process no group, session, terminal, state, nice value or virtual
// size.
extern const bool kIsUnix;

// ---- Users and files ----

using UserId = uint32_t;
using GroupId = uint32_t;

UserId own_user();
std::optional<UserId> find_user(const char* name);

// Null if it has none. It lasts until the next look-up of a user.
const char* user_name(UserId user);

// A directory or a file. It is the same for every spelling of its path.
struct FileInfo {
  uint64_t device;
  uint64_t inode;
  std::optional<UserId> owner;  // empty where a server need not own its data directory
  GroupId group;
  bool is_directory;
  bool is_regular_file;

  bool is(const FileInfo& other) const { return device == other.device && inode == other.inode; }
};
std::optional<FileInfo> stat_file(const char* path);

// A path of this process as pg_fastps would spell it, which on Windows is in UTF-8. It may be held in
// `buffer`.
std::string_view path_for_tool(const char* path, char* buffer, size_t size);

// The file of the program or library that this address lies in, as its loader was given it.
const char* library_path(const void* address);

// ---- Segments: shared memory that has a name ----

// In full, as users are shown it.
using SegmentName = std::array<char, 96>;
SegmentName segment_name(const char* short_name);

// Calls visit(name, context) for each segment whose short name begins so. False if they cannot be listed.
bool list_segments(std::string_view prefix, void (*visit)(const char*, void*), void* context);

enum class Handle : intptr_t { kNone = -1 };
enum class Access { kRead, kWrite };

// Makes a zeroed segment under a name that is free. All its pages are claimed now, so that a lack of room is
// an error here and not a fault later. Only its owner may open it, and the group `readers` if that is the
// caller's own group.
//
// The caller is its holder until it dies or closes that handle; it must close no other. Children are not.
Handle create_segment(const char* name, size_t bytes, std::optional<GroupId> readers);

// Anybody may have put something under the name. This does not wait for it or follow it elsewhere.
Handle open_segment(const char* name, Access access);
void close_segment(Handle segment);

// The holder's pid as the caller numbers it, which is zero if that is in another container. Empty if there is
// no holder. Not for the holder to ask.
std::optional<int32_t> segment_holder(Handle segment);

struct SegmentInfo {
  uint64_t identity;  // not zero; a later segment of the same name has another while this one is open
  size_t bytes;
  UserId owner;
  bool is_segment;  // and not some other thing under such a name
  bool others_may_write;
  bool has_other_names;
};
std::optional<SegmentInfo> examine_segment(Handle segment);
std::optional<SegmentInfo> examine_segment(const char* name);

// Neither disturbs those that have it open or mapped.
void rename_segment(const char* from, const char* to);
void remove_segment(const char* name);

// Where the system can, this gives the memory beyond `bytes` back, even if others have it mapped.
bool shorten_segment(Handle segment, size_t bytes);

// How much all segments together may take. Zero if there is no limit, or it is not known.
size_t room_for_segments();

// Null on failure. A mapping outlasts its handle.
void* map_segment(Handle segment, size_t bytes, Access access);

// Zeroed memory that is shared with children, if they are forked.
void* map_unnamed(size_t bytes);

void unmap(void* memory, size_t bytes);

// Takes whole pages of shared memory out of this process's page tables, as its exit would. Other processes
// keep their contents, and this one reads zeroes there from now on. False if this system cannot.
bool unmap_pages_early(void* memory, size_t bytes);

// What the PostgreSQL server that works in a directory has of a segment.
enum class SegmentUse { kNoServerVisible, kNotMapped, kMapped, kMappedButRemoved };
SegmentUse find_segment_use(const char* directory, const char* name);

// ---- Processes ----

// Stores up to `capacity` of a process's children, sorted, and returns how many it stored. One that comes or
// goes meanwhile may hide another.
size_t list_children(int32_t parent, int32_t* pids, size_t capacity);

// The title as ps shows it, less trailing blanks, held in `buffer`. Empty if the process is gone.
std::string_view process_title(int32_t pid, char* buffer, size_t size);

struct ProcessStats {
  std::array<char, 16> program;   // NUL-terminated
  std::array<char, 16> terminal;  // likewise; empty if it has none
  char state;                     // ps's letter
  bool is_in_foreground;
  int64_t parent;
  int64_t group;
  int64_t session;
  int64_t nice;
  int64_t threads;
  int64_t virtual_bytes;
  uint64_t start_id;  // tells it from a later process with its pid
  double started;     // by seconds_since_boot()
  double cpu_seconds;
};
std::optional<ProcessStats> process_stats(int32_t pid);

// All are empty if the process is gone.
struct ProcessMemory {
  std::optional<int64_t> resident_bytes;
  std::optional<int64_t> locked_bytes;
  std::optional<int64_t> shared_bytes;  // of shared memory that it has touched
  std::optional<int64_t> page_table_bytes;
  bool has_huge_pages = false;  // reserved ones
  int64_t virtual_bytes = 0;    // known where the page tables are
};
ProcessMemory process_memory(int32_t pid);

std::optional<UserId> process_user(int32_t pid);

// A nudge is a signal that the server has no use for, and that does nothing to a process without a handler.
// It wakes nobody: a sleep on a latch or a socket goes on afterwards. False if it could not be sent.
bool send_pin_signal(int32_t pid);

// The handler runs with all other signals blocked. False, and no change, if that signal has been put to
// another use.
bool install_pin_signal_handler(void (*handler)());

// The processor time that this process has used.
std::chrono::microseconds own_cpu_time();

// ---- The machine ----

double seconds_since_boot();
int64_t boot_time();  // in seconds of Unix time
int64_t memory_bytes();
size_t pid_digits();  // of the largest that there can be

}  // namespace fastpaths::platform
