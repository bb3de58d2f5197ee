// The segments of platform.h, made of plain memory.
//
// A segment is a *body*, named by its identity, whose head tells its size and its holder. Its name is a
// *label*, a small piece of memory that holds that identity. A process keeps open what it has named, and
// tells those names in a *list* that is named by its pid.
#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>
#include <utility>

#include "platform/segment_primitives.h"

namespace fastpaths::platform {
namespace {

constexpr size_t kMostNames = 8;

struct Head {
  std::atomic<uint64_t> bytes;
  std::atomic<int32_t> holder;
  uint64_t holders_birth;
};
using Label = std::atomic<uint64_t>;
using List = std::array<SegmentName, kMostNames>;

using MemoryName = std::array<char, 31>;
MemoryName memory_name(char kind, uint64_t number) {
  MemoryName name{};
  snprintf(name.data(), name.size(), "pgfp.%c%llx", kind, static_cast<unsigned long long>(number));
  return name;
}

// FNV-1a: the library and pg_fastps may come from different compilers.
uint64_t hash_of(std::string_view bytes) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  return hash;
}

MemoryName label_name(const char* name) { return memory_name('n', hash_of(name)); }
MemoryName body_name(uint64_t identity) { return memory_name('b', identity); }

// Open, with its beginning mapped. Closing it keeps errno.
template <class T>
struct Mapped {
  Mapped() = default;
  Mapped(Memory opened, Access access) : memory(opened) {
    if (memory == Memory::kNone) return;
    if (const auto examined = examine_memory(memory)) {
      facts = *examined;
      content = static_cast<T*>(map_memory(memory, 0, sizeof(T), access));
    }
    if (content == nullptr) close();
  }

  void close() {
    const int cause = errno;
    if (content != nullptr) unmap(std::exchange(content, nullptr), sizeof(T));
    if (memory != Memory::kNone) close_memory(std::exchange(memory, Memory::kNone));
    errno = cause;
  }

  bool is_own() const { return content != nullptr && facts.owner == own_user() && !facts.others_may_write; }

  Memory memory = Memory::kNone;
  MemoryFacts facts{};
  T* content = nullptr;
};

// An earlier one of ours may still be there.
template <class T>
Mapped<T> make_own(const MemoryName& name, std::optional<GroupId> readers) {
  Memory memory = create_memory(name.data(), sizeof(T), readers);
  if (memory == Memory::kNone && errno == EEXIST) memory = open_memory(name.data(), Access::kWrite);
  Mapped<T> made(memory, Access::kWrite);
  if (made.content != nullptr && !made.is_own()) made.close(), errno = EEXIST;
  return made;
}

struct Segment {
  Mapped<Head> body;
  uint64_t identity;
  MemoryFacts label_facts;
  bool is_held_by_this;
  Watch watch = Watch::kNone;
};
Segment& segment_of(Handle handle) {
  return *reinterpret_cast<Segment*>(handle);  // NOLINT(performance-no-int-to-ptr)
}

// ---- The names that this process has given ----

struct Binding {
  SegmentName name;
  Mapped<Label> label;
  Memory body = Memory::kNone;
};
std::array<Binding, kMostNames> bindings;
Mapped<List> own_list;
std::optional<GroupId> last_readers;

void publish_names() {
  const MemoryName name = memory_name('p', own_pid());
  Mapped<List> list = make_own<List>(name, last_readers);
  own_list.close();
  own_list = list;
  for (size_t i = 0; i < kMostNames && list.content != nullptr; ++i) (*list.content)[i] = bindings[i].name;
  if (std::any_of(bindings.begin(), bindings.end(), [](const Binding& b) { return b.name[0] != '\0'; }))
    return;
  own_list.close();
  remove_memory(name.data());
}

void forget_binding(const char* name) {
  for (Binding& binding : bindings) {
    if (strcmp(binding.name.data(), name) != 0) continue;
    binding.label.close();
    if (binding.body != Memory::kNone) close_memory(binding.body);
    binding = {};
    publish_names();
  }
}

bool has_body(uint64_t identity) {
  const Memory body = open_memory(body_name(identity).data(), Access::kRead);
  if (body == Memory::kNone) return errno != ENOENT;
  close_memory(body);
  return true;
}

// One that was killed has left its list behind.
void clear_up_after_holder(uint64_t identity) {
  Mapped<Head> body(open_memory(body_name(identity).data(), Access::kRead), Access::kRead);
  if (const int32_t pid = body.is_own() ? body.content->holder.load() : 0; pid > 0 && !process_stats(pid))
    remove_memory(memory_name('p', pid).data());
  body.close();
}

bool bind(const char* name, uint64_t identity) {
  auto* binding =
      std::find_if(bindings.begin(), bindings.end(), [](const Binding& b) { return b.name[0] == '\0'; });
  errno = EMFILE;
  if (binding == bindings.end()) return false;
  Mapped<Label> label = make_own<Label>(label_name(name), last_readers);
  if (label.content == nullptr) return false;
  if (uint64_t old = label.content->load();
      (old != 0 && has_body(old)) || !label.content->compare_exchange_strong(old, identity)) {
    label.close();
    errno = EEXIST;
    return false;
  }
  forget_binding(name);
  *binding = {segment_name(name), label, open_memory(body_name(identity).data(), Access::kRead)};
  publish_names();
  return true;
}

// Returns the identity that it had, or zero.
uint64_t unbind(const char* name) {
  Mapped<Label> label(open_memory(label_name(name).data(), Access::kWrite), Access::kWrite);
  const uint64_t identity = label.is_own() ? label.content->exchange(0) : 0;
  label.close();
  remove_memory(label_name(name).data());
  forget_binding(name);
  if (identity != 0) clear_up_after_holder(identity);
  return identity;
}

Handle handle_of(Segment segment) {
  void* room = segment.body.content != nullptr ? malloc(sizeof segment) : nullptr;
  if (room != nullptr) return Handle{reinterpret_cast<intptr_t>(new (room) Segment(segment))};
  segment.body.close();
  return Handle::kNone;
}

}  // namespace

SegmentName segment_name(const char* short_name) {
  SegmentName name{};
  std::string_view(short_name).copy(name.data(), name.size() - 1);
  return name;
}

// Only those that a living process has named, and that the caller may read.
bool list_segments(std::string_view prefix, void (*visit)(const char*, void*), void* context) {
  auto visit_list = [&](int32_t pid) {
    Mapped<List> list(open_memory(memory_name('p', pid).data(), Access::kRead), Access::kRead);
    for (SegmentName name : list.content != nullptr ? *list.content : List{}) {
      name.back() = '\0';
      if (name[0] != '\0' && std::string_view(name.data()).substr(0, prefix.size()) == prefix)
        visit(name.data(), context);
    }
    list.close();
  };
  return list_processes([](int32_t pid, void* call) { (*static_cast<decltype(visit_list)*>(call))(pid); },
                        &visit_list);
}

// NOLINTBEGIN(clang-analyzer-unix.Malloc): it loses a pointer that becomes a Handle
Handle create_segment(const char* name, size_t bytes, std::optional<GroupId> readers) {
  static uint64_t made;
  const uint64_t start_id = process_stats(own_pid()).value_or(ProcessStats{}).start_id;
  const std::array<uint64_t, 3> parts{static_cast<uint64_t>(own_pid()), start_id, ++made};
  const uint64_t identity = hash_of({reinterpret_cast<const char*>(parts.data()), sizeof parts}) | 1;
  last_readers = readers;
  const Mapped<Head> body(create_memory(body_name(identity).data(), kGranule + bytes, readers),
                          Access::kWrite);
  const Handle handle = handle_of({body, identity, body.facts, true});
  if (handle != Handle::kNone) {
    body.content->holders_birth = start_id;
    body.content->holder = own_pid();
    body.content->bytes = bytes;
    if (bind(name, identity)) return handle;
    close_segment(handle);
  }
  const int cause = errno;
  remove_memory(body_name(identity).data());
  errno = cause;
  return Handle::kNone;
}

Handle open_segment(const char* name, Access access) {
  Mapped<Label> label(open_memory(label_name(name).data(), Access::kRead), Access::kRead);
  if (label.content == nullptr) return Handle::kNone;
  const uint64_t identity = label.content->load();
  label.close();
  return handle_of({{open_memory(body_name(identity).data(), access), access}, identity, label.facts, false});
}

void close_segment(Handle segment) {
  Segment& closed = segment_of(segment);
  const int cause = errno;
  if (closed.is_held_by_this && closed.body.content->holder == own_pid()) closed.body.content->holder = 0;
  if (closed.watch != Watch::kNone) close_watch(closed.watch);
  closed.body.close();
  free(&closed);
  errno = cause;
}

// The watch first: if the pid is still the holder's after that, the watch is on the holder.
std::optional<int32_t> segment_holder(Handle segment) {
  Segment& held = segment_of(segment);
  const int32_t pid = held.body.content->holder;
  if (pid <= 0) return std::nullopt;
  if (held.watch == Watch::kNone && (held.watch = watch_process(pid)) != Watch::kNone) {
    const std::optional<ProcessStats> figures = process_stats(pid);
    if (!figures || figures->start_id != held.body.content->holders_birth)
      close_watch(std::exchange(held.watch, Watch::kNone));
  }
  return held.watch != Watch::kNone && !has_died(held.watch) ? std::optional(pid) : std::nullopt;
}

std::optional<SegmentInfo> examine_segment(Handle segment) {
  const Segment& seen = segment_of(segment);
  const MemoryFacts& facts = seen.body.facts;
  return SegmentInfo{seen.identity,
                     static_cast<size_t>(seen.body.content->bytes.load()),
                     facts.owner,
                     facts.owner == seen.label_facts.owner,
                     facts.others_may_write || seen.label_facts.others_may_write,
                     false};
}

std::optional<SegmentInfo> examine_segment(const char* name) {
  const Handle segment = open_segment(name, Access::kRead);
  if (segment == Handle::kNone) return std::nullopt;
  const std::optional<SegmentInfo> facts = examine_segment(segment);
  close_segment(segment);
  return facts;
}

void rename_segment(const char* from, const char* to) {
  const Handle segment = open_segment(from, Access::kRead);
  if (segment == Handle::kNone) return;
  last_readers = segment_of(segment).label_facts.readers;
  remove_segment(to);
  if (bind(to, segment_of(segment).identity)) unbind(from);
  close_segment(segment);
}

// NOLINTEND(clang-analyzer-unix.Malloc)

void remove_segment(const char* name) {
  if (const uint64_t identity = unbind(name)) remove_memory(body_name(identity).data());
}

bool shorten_segment(Handle segment, size_t bytes) {
  std::atomic<uint64_t>& size = segment_of(segment).body.content->bytes;
  size = std::min<uint64_t>(size, bytes);
  return true;
}

void* map_segment(Handle segment, size_t bytes, Access access) {
  return map_memory(segment_of(segment).body.memory, kGranule, bytes, access);
}

size_t room_for_segments() { return 0; }

}  // namespace fastpaths::platform
