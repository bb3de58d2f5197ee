// Emulates the shared memory segments of platform.h on Windows, FreeBSD and macOS. Those systems can create,
// open and map a named piece of shared memory, here called a "memory object". Unlike a file in Linux's
// /dev/shm, a memory object cannot be listed, renamed, truncated or locked.
//
// Each segment has an "identity", a number that is chosen when the segment is created. The emulation uses
// three kinds of memory objects:
//
//   - A "data object" holds a header and the segment's contents. It is named after the identity. The header
//     has the segment's size, and the pid of its holder, which is the process that created the segment.
//   - A "name object" holds only an identity, as a directory entry holds an inode number. It is named after a
//     hash of the segment's name.
//   - A "name list" holds the segment names that one process has assigned. It is named after that process's
//     pid.
//
// Opening a segment reads the identity from the name object, and then opens the data object. Renaming stores
// the identity in another name object. Listing tries to open a name list for each process of the machine.
// Truncating only lowers the size in the header.
//
// Windows destroys a memory object when its last handle is closed. So a process keeps the name object and the
// data object open for every name that it has assigned.
#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>

#include "platform/segment_primitives.h"

namespace fastpaths::platform {
namespace {

// ---- The contents and the names of the memory objects ----

constexpr size_t kMaxNamesPerProcess = 8;

// The beginning of a data object. The segment's contents begin at kContentsOffset.
struct SegmentHeader {
  std::atomic<uint64_t> bytes;
  std::atomic<int32_t> holder_pid;  // 0 after the holder has closed its handle
  uint64_t holder_start_id;         // see ProcessStats::start_id
};
constexpr size_t kContentsOffset = kMappingAlignment;

// The contents of a name object. It is 0 while the name belongs to no segment.
using StoredIdentity = std::atomic<uint64_t>;

// The contents of a name list. Unused elements are empty strings.
using NameList = std::array<SegmentName, kMaxNamesPerProcess>;

// std::hash is not suitable, because the extension and pg_fastps may be built with different compilers.
uint64_t fnv1a_hash(std::string_view bytes) {
  constexpr uint64_t kOffsetBasis = 0xcbf29ce484222325;
  constexpr uint64_t kPrime = 0x100000001b3;
  uint64_t hash = kOffsetBasis;
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * kPrime;
  return hash;
}

using ObjectName = std::array<char, kMaxObjectNameLength + 1>;

// Returns a name such as "pgfp.n1a2b". The letter `kind` is 'b' for a data object, 'n' for a name object and
// 'p' for a name list.
ObjectName format_object_name(char kind, uint64_t number) {
  ObjectName name{};
  snprintf(name.data(), name.size(), "pgfp.%c%llx", kind, static_cast<unsigned long long>(number));
  return name;
}

// These three functions return the system's name for a memory object. They do not open the object.
ObjectName data_object_for(uint64_t identity) { return format_object_name('b', identity); }
ObjectName name_object_for(const char* name) { return format_object_name('n', fnv1a_hash(name)); }
ObjectName name_list_for(int32_t pid) { return format_object_name('p', pid); }

// ---- Opening and mapping a memory object ----

// An open memory object whose beginning is mapped as a T. There is no destructor, because this code runs in
// the server, where an error skips destructors. The caller must call close().
template <class T>
struct MappedObject {
  // Takes ownership of `opened`, which may be kNone. If anything fails, is_mapped() is false, errno is set,
  // and nothing stays open.
  static MappedObject map(MemoryObject opened, Access access) {
    MappedObject result;
    if (opened == MemoryObject::kNone) return result;
    result.object = opened;
    if (const std::optional<ObjectPermissions> permissions = object_permissions(opened)) {
      result.permissions = *permissions;
      result.contents = static_cast<T*>(map_object(opened, /*offset=*/0, sizeof(T), access));
    }
    if (!result.is_mapped()) result.close();
    return result;
  }

  static MappedObject open(const ObjectName& name, Access access) {
    return map(open_object(name.data(), access), access);
  }

  // Creates the object, or reuses an existing object if is_trusted() is true for it.
  static MappedObject create_or_reuse(const ObjectName& name, std::optional<GroupId> reader_group) {
    MemoryObject opened = create_object(name.data(), sizeof(T), reader_group);
    if (opened == MemoryObject::kNone && errno == EEXIST) opened = open_object(name.data(), Access::kWrite);
    MappedObject result = map(opened, Access::kWrite);
    if (result.is_mapped() && !result.is_trusted()) {
      result.close();
      errno = EEXIST;
    }
    return result;
  }

  // This preserves errno and `permissions`. It does nothing if the object is closed already.
  void close() {
    const int saved_errno = errno;
    if (contents != nullptr) unmap(contents, sizeof(T));
    if (object != MemoryObject::kNone) close_object(object);
    contents = nullptr;
    object = MemoryObject::kNone;
    errno = saved_errno;
  }

  bool is_mapped() const { return contents != nullptr; }

  // Whether the object is mapped, and only this process's user can have written it.
  bool is_trusted() const {
    return is_mapped() && permissions.owner == own_user() && !permissions.others_may_write;
  }

  MemoryObject object = MemoryObject::kNone;
  ObjectPermissions permissions{};
  T* contents = nullptr;
};

// ---- The names that this process has assigned ----

// One segment name, with the two objects that are kept open for it.
struct AssignedName {
  SegmentName name{};  // empty if this element of `assigned_names` is unused
  MappedObject<StoredIdentity> name_object;
  MemoryObject data_object = MemoryObject::kNone;
};

std::array<AssignedName, kMaxNamesPerProcess> assigned_names;
MappedObject<NameList> own_name_list;

// The group that may read the name objects and the name list that this process creates. It is the group that
// may read the most recently created or renamed segment.
std::optional<GroupId> current_reader_group;

bool is_unused(const AssignedName& assigned) { return assigned.name[0] == '\0'; }

// Copies `assigned_names` to this process's name list, or removes the list if there are no names.
void publish_name_list() {
  // The list is opened again before the old handle is closed, so that Windows does not destroy it in between.
  const ObjectName list_name = name_list_for(own_pid());
  const auto list = MappedObject<NameList>::create_or_reuse(list_name, current_reader_group);
  own_name_list.close();
  own_name_list = list;
  if (list.is_mapped()) {
    for (size_t i = 0; i < kMaxNamesPerProcess; ++i) (*list.contents)[i] = assigned_names[i].name;
  }

  if (std::all_of(assigned_names.begin(), assigned_names.end(), is_unused)) {
    own_name_list.close();
    remove_object(list_name.data());
  }
}

// If this process has assigned the name, this closes the name's objects and takes it off the name list.
void forget_assigned_name(const char* name) {
  for (AssignedName& assigned : assigned_names) {
    if (strcmp(assigned.name.data(), name) != 0) continue;
    assigned.name_object.close();
    if (assigned.data_object != MemoryObject::kNone) close_object(assigned.data_object);
    assigned = {};
    publish_name_list();
  }
}

// An object that the caller has no permission to open counts as existing.
bool data_object_exists(uint64_t identity) {
  const MemoryObject data_object = open_object(data_object_for(identity).data(), Access::kRead);
  if (data_object == MemoryObject::kNone) return errno != ENOENT;
  close_object(data_object);
  return true;
}

// Stores `identity` in a name object, unless the name belongs to another segment that still exists.
bool try_store_identity(StoredIdentity& stored, uint64_t identity) {
  uint64_t old_identity = stored.load();
  if (old_identity != 0 && data_object_exists(old_identity)) return false;
  return stored.compare_exchange_strong(old_identity, identity);
}

// Gives a name to the segment with this identity. Fails with EEXIST if the name is in use.
bool assign_name(const char* name, uint64_t identity) {
  auto* assigned = std::find_if(assigned_names.begin(), assigned_names.end(), is_unused);
  if (assigned == assigned_names.end()) {
    errno = EMFILE;
    return false;
  }
  auto name_object =
      MappedObject<StoredIdentity>::create_or_reuse(name_object_for(name), current_reader_group);
  if (!name_object.is_mapped()) return false;
  if (!try_store_identity(*name_object.contents, identity)) {
    name_object.close();
    errno = EEXIST;
    return false;
  }

  // If this process gave the same name to an earlier segment, and another process removed that segment,
  // `assigned_names` still has the old element.
  forget_assigned_name(name);
  assigned->name = segment_name(name);
  assigned->name_object = name_object;
  assigned->data_object = open_object(data_object_for(identity).data(), Access::kRead);
  publish_name_list();
  return true;
}

// A holder that was killed has not removed its name list. This removes the list if the holder is gone.
void remove_name_list_of_dead_holder(uint64_t identity) {
  auto data_object = MappedObject<SegmentHeader>::open(data_object_for(identity), Access::kRead);
  if (data_object.is_trusted()) {
    const int32_t holder_pid = data_object.contents->holder_pid.load();
    const bool is_holder_dead = holder_pid > 0 && !process_stats(holder_pid).has_value() &&
                                !may_be_running(holder_pid, data_object.permissions.owner);
    if (is_holder_dead) remove_object(name_list_for(holder_pid).data());
  }
  data_object.close();
}

// Removes a name, but not the data object. Returns the identity of the segment that had the name, or 0.
uint64_t remove_name(const char* name) {
  auto name_object = MappedObject<StoredIdentity>::open(name_object_for(name), Access::kWrite);
  const uint64_t identity = name_object.is_trusted() ? name_object.contents->exchange(0) : 0;
  name_object.close();
  remove_object(name_object_for(name).data());
  forget_assigned_name(name);
  if (identity != 0) remove_name_list_of_dead_holder(identity);
  return identity;
}

// ---- Listing segments ----

// The arguments of list_segments(), and what it has found so far.
struct ListRequest {
  std::string_view prefix;
  void (*visit)(const char*, void*);
  void* context;
  bool has_found_name = false;
  bool was_denied = false;  // some process has a name list that the caller may not read
};

// Visits the matching names that one process has assigned. `list_request` points to a ListRequest.
void visit_names_of_process(int32_t pid, void* list_request) {
  ListRequest& request = *static_cast<ListRequest*>(list_request);
  auto list = MappedObject<NameList>::open(name_list_for(pid), Access::kRead);
  if (!list.is_mapped()) {
    if (errno == EACCES) request.was_denied = true;
    return;
  }
  // Any user can create a name list, so the names are copied and terminated before they are used.
  NameList names = *list.contents;
  for (SegmentName& name : names) {
    name.back() = '\0';
    const std::string_view text = name.data();
    const bool has_prefix = text.substr(0, request.prefix.size()) == request.prefix;
    if (text.empty() || !has_prefix) continue;
    request.has_found_name = true;
    request.visit(name.data(), request.context);
  }
  list.close();
}

// ---- Open segments ----

// A segment's handle is a pointer to this struct, which is allocated with malloc().
struct OpenSegment {
  SegmentHeader& header() const { return *data_object.contents; }

  MappedObject<SegmentHeader> data_object;
  uint64_t identity = 0;
  ObjectPermissions name_object_permissions{};
  bool is_from_create = false;  // the handle was returned by create_segment(), and not by open_segment()
  ProcessWatch holder_watch = ProcessWatch::kNone;  // opened by segment_holder()
  bool has_holder_exited = false;                   // segment_holder() has seen that the holder is gone
};

OpenSegment& segment_of(SegmentHandle handle) { return *reinterpret_cast<OpenSegment*>(handle); }

// Moves `segment` to the heap. Returns kNone, and closes the data object, if that object is not mapped or if
// there is no memory.
SegmentHandle make_handle(OpenSegment segment) {
  if (!segment.data_object.is_mapped()) return SegmentHandle::kNone;
  void* memory = malloc(sizeof(OpenSegment));
  if (memory == nullptr) {
    segment.data_object.close();
    return SegmentHandle::kNone;
  }
  return SegmentHandle{reinterpret_cast<intptr_t>(new (memory) OpenSegment(segment))};
}

// The pid and the start time identify this process, and a counter distinguishes its segments.
uint64_t choose_identity(uint64_t own_start_id) {
  static uint64_t segments_created;
  ++segments_created;
  const std::array<uint64_t, 3> parts{static_cast<uint64_t>(own_pid()), own_start_id, segments_created};
  const uint64_t hash = fnv1a_hash({reinterpret_cast<const char*>(parts.data()), sizeof parts});
  return hash | 1;  // an identity must not be 0
}

// Returns a handle for detecting the holder's exit, or kNone if the holder cannot be watched. Its pid may
// have been reused, so the process's start time is checked. That is done after opening the handle, so that a
// match proves that the handle refers to the holder.
ProcessWatch watch_holder(int32_t holder_pid, const SegmentHeader& header) {
  const ProcessWatch watch = watch_process(holder_pid);
  if (watch == ProcessWatch::kNone) return watch;
  const std::optional<ProcessStats> stats = process_stats(holder_pid);
  if (stats && stats->start_id == header.holder_start_id) return watch;
  close_watch(watch);
  return ProcessWatch::kNone;
}

// Returns true only if the holder is known to have exited. A watch cannot be opened without permission or
// without a free descriptor, so in those cases the holder is looked up by its pid on every call.
bool is_holder_gone(OpenSegment& segment, int32_t holder_pid) {
  constexpr char kZombieState = 'Z';
  if (segment.holder_watch == ProcessWatch::kNone)
    segment.holder_watch = watch_holder(holder_pid, segment.header());
  if (segment.holder_watch != ProcessWatch::kNone) return has_exited(segment.holder_watch);

  const std::optional<ProcessStats> stats = process_stats(holder_pid);
  if (!stats) return !may_be_running(holder_pid, segment.data_object.permissions.owner);
  return stats->start_id != segment.header().holder_start_id || stats->state == kZombieState;
}

void stop_watching_holder(OpenSegment& segment) {
  if (segment.holder_watch != ProcessWatch::kNone) close_watch(segment.holder_watch);
  segment.holder_watch = ProcessWatch::kNone;
}

}  // namespace

SegmentName segment_name(const char* short_name) {
  SegmentName name{};
  std::string_view(short_name).copy(name.data(), name.size() - 1);
  return name;
}

// This finds a name only if the process that assigned it is still running, and the caller may read that
// process's name list. If it finds no name and could not read some list, it fails with EACCES.
bool list_segments(std::string_view prefix, void (*visit)(const char*, void*), void* context) {
  ListRequest request{prefix, visit, context};
  if (!list_processes(visit_names_of_process, &request)) return false;
  if (request.has_found_name || !request.was_denied) return true;
  errno = EACCES;
  return false;
}

// NOLINTBEGIN(clang-analyzer-unix.Malloc): the analyzer reports a leak when a pointer is cast to a handle

SegmentHandle create_segment(const char* name, size_t bytes, std::optional<GroupId> reader_group) {
  const uint64_t own_start_id = process_stats(own_pid()).value_or(ProcessStats{}).start_id;
  const uint64_t identity = choose_identity(own_start_id);
  const ObjectName data_object_name = data_object_for(identity);
  current_reader_group = reader_group;

  const MemoryObject created = create_object(data_object_name.data(), kContentsOffset + bytes, reader_group);
  OpenSegment segment;
  segment.data_object = MappedObject<SegmentHeader>::map(created, Access::kWrite);
  segment.identity = identity;
  // assign_name() will create the name object with the same permissions as the data object.
  segment.name_object_permissions = segment.data_object.permissions;
  segment.is_from_create = true;

  const SegmentHandle handle = make_handle(segment);
  if (handle != SegmentHandle::kNone) {
    // The header must be complete before the name makes the segment visible.
    SegmentHeader& header = segment.header();
    header.holder_start_id = own_start_id;
    header.holder_pid = own_pid();
    header.bytes = bytes;
    if (assign_name(name, identity)) return handle;
    close_segment(handle);
  }
  const int saved_errno = errno;
  remove_object(data_object_name.data());
  errno = saved_errno;
  return SegmentHandle::kNone;
}

SegmentHandle open_segment(const char* name, Access access) {
  auto name_object = MappedObject<StoredIdentity>::open(name_object_for(name), Access::kRead);
  if (!name_object.is_mapped()) return SegmentHandle::kNone;
  OpenSegment segment;
  segment.identity = name_object.contents->load();
  segment.name_object_permissions = name_object.permissions;
  name_object.close();

  segment.data_object = MappedObject<SegmentHeader>::open(data_object_for(segment.identity), access);
  return make_handle(segment);
}

void close_segment(SegmentHandle segment) {
  OpenSegment& opened = segment_of(segment);
  const int saved_errno = errno;
  // A forked child inherits the creator's handle, but is not the holder.
  const bool is_holder = opened.is_from_create && opened.header().holder_pid == own_pid();
  if (is_holder) opened.header().holder_pid = 0;
  stop_watching_holder(opened);
  opened.data_object.close();
  free(&opened);
  errno = saved_errno;
}

std::optional<int32_t> segment_holder(SegmentHandle segment) {
  OpenSegment& opened = segment_of(segment);
  const int32_t holder_pid = opened.header().holder_pid;
  if (holder_pid <= 0 || opened.has_holder_exited) return std::nullopt;
  if (!is_holder_gone(opened, holder_pid)) return holder_pid;

  // The answer is remembered, because a process that the caller cannot inspect may get the same pid later.
  opened.has_holder_exited = true;
  stop_watching_holder(opened);
  return std::nullopt;
}

std::optional<SegmentInfo> examine_segment(SegmentHandle segment) {
  const OpenSegment& opened = segment_of(segment);
  const ObjectPermissions& data_permissions = opened.data_object.permissions;
  const ObjectPermissions& name_permissions = opened.name_object_permissions;
  SegmentInfo info{};
  info.identity = opened.identity;
  info.bytes = static_cast<size_t>(opened.header().bytes.load());
  info.owner = data_permissions.owner;
  // Another user could create a name object that refers to our data object, much like a symbolic link. So the
  // name counts as a segment only if both objects have the same owner.
  info.is_segment = data_permissions.owner == name_permissions.owner;
  info.others_may_write = data_permissions.others_may_write || name_permissions.others_may_write;
  return info;
}

std::optional<SegmentInfo> examine_segment(const char* name) {
  const SegmentHandle segment = open_segment(name, Access::kRead);
  if (segment == SegmentHandle::kNone) return std::nullopt;
  const std::optional<SegmentInfo> info = examine_segment(segment);
  close_segment(segment);
  return info;
}

void rename_segment(const char* old_name, const char* new_name) {
  const SegmentHandle segment = open_segment(old_name, Access::kRead);
  if (segment == SegmentHandle::kNone) return;
  const OpenSegment& opened = segment_of(segment);
  current_reader_group = opened.name_object_permissions.reader_group;
  remove_segment(new_name);
  if (assign_name(new_name, opened.identity)) remove_name(old_name);
  close_segment(segment);
}

// NOLINTEND(clang-analyzer-unix.Malloc)

void remove_segment(const char* name) {
  const uint64_t identity = remove_name(name);
  if (identity != 0) remove_object(data_object_for(identity).data());
}

bool shorten_segment(SegmentHandle segment, size_t bytes) {
  SegmentHeader& header = segment_of(segment).header();
  header.bytes = std::min<uint64_t>(header.bytes, bytes);
  return true;
}

// The limit is not known on these systems.
size_t shared_memory_limit() { return 0; }

void* map_segment(SegmentHandle segment, size_t bytes, Access access) {
  return map_object(segment_of(segment).data_object.object, kContentsOffset, bytes, access);
}

}  // namespace fastpaths::platform
