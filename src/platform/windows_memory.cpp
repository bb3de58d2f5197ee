// The memory of segment_primitives.h on Windows: named sections of the paging file, which go with their last
// handle.
#include "platform/windows_security.h"
// These need that first.
#include <aclapi.h>

#include <cerrno>
#include <cstdio>

#include "platform/segment_primitives.h"

namespace fastpaths::platform {
namespace {

// A service needs the global one to be seen from a user's session. Others may not create anything there.
constexpr std::array kNamespaces{"Global", "Local"};

std::array<char, 48> path_of(const char* space, const char* name) {
  std::array<char, 48> path{};
  snprintf(path.data(), path.size(), "%s\\%s", space, name);
  return path;
}

HANDLE handle_of(Memory memory) { return reinterpret_cast<HANDLE>(memory); }  // NOLINT(*-int-to-ptr)
Memory memory_of(HANDLE section) { return Memory{reinterpret_cast<intptr_t>(section)}; }
DWORD rights_for(Access access) { return FILE_MAP_READ | (access == Access::kWrite ? FILE_MAP_WRITE : 0); }

HANDLE create_section(const char* path, size_t bytes) {
  PrivateAttributes attributes;
  if (attributes.lpSecurityDescriptor == nullptr) return failed(), nullptr;
  SetLastError(ERROR_SUCCESS);
  HANDLE section = CreateFileMappingA(INVALID_HANDLE_VALUE, &attributes, PAGE_READWRITE, bytes >> 32,
                                      static_cast<DWORD>(bytes), path);
  if (section != nullptr && GetLastError() != ERROR_ALREADY_EXISTS) return section;
  failed();
  if (section != nullptr) CloseHandle(section);
  return nullptr;
}

bool lets_others_write(PACL list, PSID owner) {
  constexpr DWORD kWriting = SECTION_MAP_WRITE | GENERIC_WRITE | GENERIC_ALL | WRITE_DAC | WRITE_OWNER;
  void* entry = nullptr;
  for (DWORD i = 0; list != nullptr && i < list->AceCount && GetAce(list, i, &entry) != FALSE; ++i) {
    auto* grant = static_cast<ACCESS_ALLOWED_ACE*>(entry);
    if (grant->Header.AceType == ACCESS_ALLOWED_ACE_TYPE && (grant->Mask & kWriting) != 0 &&
        EqualSid(&grant->SidStart, owner) == FALSE)
      return true;
  }
  return list == nullptr;
}

}  // namespace

Memory create_memory(const char* name, size_t bytes, std::optional<GroupId> /*readers*/) {
  for (const char* space : kNamespaces) {
    if (HANDLE section = create_section(path_of(space, name).data(), bytes)) return memory_of(section);
    if (errno != EACCES) break;
  }
  return Memory::kNone;
}

Memory open_memory(const char* name, Access access) {
  int cause = ENOENT;
  for (const char* space : kNamespaces) {
    if (HANDLE section =
            OpenFileMappingA(rights_for(access) | READ_CONTROL, FALSE, path_of(space, name).data()))
      return memory_of(section);
    failed();
    if (errno != ENOENT) cause = errno;
  }
  errno = cause;
  return Memory::kNone;
}

void close_memory(Memory memory) { CloseHandle(handle_of(memory)); }
void remove_memory(const char* /*name*/) {}

std::optional<MemoryFacts> examine_memory(Memory memory) {
  PSID owner = nullptr;
  PACL list = nullptr;
  PSECURITY_DESCRIPTOR descriptor = nullptr;
  errno = EACCES;
  if (GetSecurityInfo(handle_of(memory), SE_KERNEL_OBJECT,
                      OWNER_SECURITY_INFORMATION | DACL_SECURITY_INFORMATION, &owner, nullptr, &list, nullptr,
                      &descriptor) != ERROR_SUCCESS)
    return std::nullopt;
  const auto facts = owner != nullptr
                         ? std::optional(MemoryFacts{user_of(owner), lets_others_write(list, owner), {}})
                         : std::nullopt;
  LocalFree(descriptor);
  return facts;
}

void* map_memory(Memory memory, size_t offset, size_t bytes, Access access) {
  void* mapped = MapViewOfFile(handle_of(memory), rights_for(access), 0, static_cast<DWORD>(offset), bytes);
  if (mapped == nullptr) failed();
  return mapped;
}

void* map_unnamed(size_t bytes) {
  HANDLE section = create_section(nullptr, bytes);
  if (section == nullptr) return nullptr;
  void* mapped = map_memory(memory_of(section), 0, bytes, Access::kWrite);
  CloseHandle(section);
  return mapped;
}

void unmap(void* memory, size_t /*bytes*/) { UnmapViewOfFile(memory); }
bool unmap_pages_early(void* /*memory*/, size_t /*bytes*/) { return false; }

SegmentUse find_segment_use(const char* /*directory*/, const char* /*name*/) {
  return SegmentUse::kNoServerVisible;
}

}  // namespace fastpaths::platform
