// Creates, opens and maps shared memory on Windows. A MemoryObject (see segment_primitives.h) is a named file
// mapping object that is backed by the paging file. Windows destroys such an object when its last handle is
// closed.
#include "platform/windows_security.h"
// The following header needs <windows.h> to be included first.
#include <aclapi.h>

#include <cerrno>
#include <cstdio>

#include "platform/segment_primitives.h"

namespace fastpaths::platform {
namespace {

// The namespaces of kernel objects, in the order in which they are tried. A server that runs as a service
// must use Global, so that pg_fastps can see its objects from a user's logon session. An ordinary user has no
// permission to create a file mapping there, and uses Local.
constexpr std::array kNamespaces{"Global", "Local"};

std::array<char, 48> qualified_name(const char* object_namespace, const char* name) {
  std::array<char, 48> result{};
  snprintf(result.data(), result.size(), "%s\\%s", object_namespace, name);
  return result;
}

HANDLE to_handle(MemoryObject object) { return reinterpret_cast<HANDLE>(object); }
MemoryObject to_object(HANDLE mapping) { return MemoryObject{reinterpret_cast<intptr_t>(mapping)}; }

DWORD mapping_rights(Access access) {
  return access == Access::kWrite ? FILE_MAP_READ | FILE_MAP_WRITE : FILE_MAP_READ;
}

// `name` is null for an anonymous mapping. Returns null, and sets errno, on failure.
HANDLE create_file_mapping(const char* name, size_t bytes) {
  PrivateAttributes attributes;
  if (!attributes.is_valid()) return nullptr;
  const auto size_high = static_cast<DWORD>(bytes >> 32);
  const auto size_low = static_cast<DWORD>(bytes);

  // If the name is in use, CreateFileMapping() opens the existing object. Only GetLastError() shows that this
  // has happened.
  SetLastError(ERROR_SUCCESS);
  HANDLE mapping =
      CreateFileMappingA(INVALID_HANDLE_VALUE, &attributes, PAGE_READWRITE, size_high, size_low, name);
  if (mapping != nullptr && GetLastError() != ERROR_ALREADY_EXISTS) return mapping;
  set_errno_from_last_error();
  if (mapping != nullptr) CloseHandle(mapping);
  return nullptr;
}

// Whether an access control list lets any account but the owner write the object or change its permissions.
bool allows_others_to_write(PACL acl, PSID owner) {
  constexpr DWORD kWriteRights = SECTION_MAP_WRITE | GENERIC_WRITE | GENERIC_ALL | WRITE_DAC | WRITE_OWNER;
  // An object without a list gives everybody full access.
  if (acl == nullptr) return true;
  for (DWORD i = 0; i < acl->AceCount; ++i) {
    void* entry = nullptr;
    if (GetAce(acl, i, &entry) == FALSE) break;
    auto* grant = static_cast<ACCESS_ALLOWED_ACE*>(entry);
    if (grant->Header.AceType != ACCESS_ALLOWED_ACE_TYPE) continue;
    const bool allows_writing = (grant->Mask & kWriteRights) != 0;
    if (allows_writing && EqualSid(&grant->SidStart, owner) == FALSE) return true;
  }
  return false;
}

}  // namespace

MemoryObject create_object(const char* name, size_t bytes, std::optional<GroupId> /*reader_group*/) {
  for (const char* object_namespace : kNamespaces) {
    HANDLE mapping = create_file_mapping(qualified_name(object_namespace, name).data(), bytes);
    if (mapping != nullptr) return to_object(mapping);
    if (errno != EACCES) break;  // only a lack of permission is a reason to try the next namespace
  }
  return MemoryObject::kNone;
}

MemoryObject open_object(const char* name, Access access) {
  // READ_CONTROL is needed for object_permissions().
  const DWORD rights = mapping_rights(access) | READ_CONTROL;
  // ENOENT is reported only if no namespace gives a different error.
  int reported_errno = ENOENT;
  for (const char* object_namespace : kNamespaces) {
    HANDLE mapping =
        OpenFileMappingA(rights, /*bInheritHandle=*/FALSE, qualified_name(object_namespace, name).data());
    if (mapping != nullptr) return to_object(mapping);
    set_errno_from_last_error();
    if (errno != ENOENT) reported_errno = errno;
  }
  errno = reported_errno;
  return MemoryObject::kNone;
}

void close_object(MemoryObject object) { CloseHandle(to_handle(object)); }

// There is nothing to do, because the name disappears when the last handle is closed.
void remove_object(const char* /*name*/) {}

std::optional<ObjectPermissions> object_permissions(MemoryObject object) {
  // `owner` and `acl` will point into `descriptor`.
  PSECURITY_DESCRIPTOR descriptor = nullptr;
  PSID owner = nullptr;
  PACL acl = nullptr;
  errno = EACCES;  // the error for every failure below
  const DWORD status = GetSecurityInfo(to_handle(object), SE_KERNEL_OBJECT,
                                       OWNER_SECURITY_INFORMATION | DACL_SECURITY_INFORMATION, &owner,
                                       nullptr, &acl, nullptr, &descriptor);
  if (status != ERROR_SUCCESS) return std::nullopt;
  if (owner == nullptr) {
    LocalFree(descriptor);
    return std::nullopt;
  }
  ObjectPermissions permissions{};
  permissions.owner = user_id_of_sid(owner);
  permissions.others_may_write = allows_others_to_write(acl, owner);
  LocalFree(descriptor);
  return permissions;
}

void* map_object(MemoryObject object, size_t offset, size_t bytes, Access access) {
  void* memory = MapViewOfFile(to_handle(object), mapping_rights(access), /*dwFileOffsetHigh=*/0,
                               static_cast<DWORD>(offset), bytes);
  if (memory == nullptr) set_errno_from_last_error();
  return memory;
}

void* map_anonymous(size_t bytes) {
  HANDLE mapping = create_file_mapping(nullptr, bytes);
  if (mapping == nullptr) return nullptr;
  void* memory = map_object(to_object(mapping), /*offset=*/0, bytes, Access::kWrite);
  CloseHandle(mapping);
  return memory;
}

void unmap(void* memory, size_t /*bytes*/) { UnmapViewOfFile(memory); }

// The next two functions are implemented only on Linux.
bool unmap_pages_early(void* /*memory*/, size_t /*bytes*/) { return false; }

SegmentUse find_segment_use(const char* /*data_directory*/, const char* /*name*/) {
  return SegmentUse::kNoServerVisible;
}

}  // namespace fastpaths::platform
