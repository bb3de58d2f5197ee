// Users and permissions on Windows. This file maps accounts to user ids, builds the security descriptor of
// the objects that we create, and translates error codes.
#include "platform/windows_security.h"

#include <sddl.h>

#include <cerrno>
#include <cstdio>

namespace fastpaths::platform {
namespace {

// Room for a security identifier (SID) of any length.
struct SidBuffer {
  alignas(SID) std::array<BYTE, SECURITY_MAX_SID_SIZE> bytes;
};

// The SIDs that this process has seen. Windows has no numeric user ids, so we use the index in this array
// plus 1 as the id. The id 0 means failure.
std::array<SidBuffer, 64> seen_sids;
UserId seen_sid_count;

// Returns null if no SID has this user id.
PSID sid_of_user(UserId user) {
  if (user == 0 || user > seen_sid_count) return nullptr;
  return &seen_sids[user - 1];
}

// Returns the descriptor for PrivateAttributes, or null on failure. It must be freed with LocalFree().
PSECURITY_DESCRIPTOR make_private_descriptor() {
  char* own_sid = nullptr;
  if (ConvertSidToStringSidA(sid_of_user(own_user()), &own_sid) == FALSE) return nullptr;

  // In the Security Descriptor Definition Language, this says: the owner (O) is our account, and the access
  // list (D) inherits nothing (P). It allows (A) all access (GA) to our account, and reading (GR) to the
  // built-in administrators (BA).
  std::array<char, 512> sddl{};
  snprintf(sddl.data(), sddl.size(), "O:%sD:P(A;;GA;;;%s)(A;;GR;;;BA)", own_sid, own_sid);
  LocalFree(own_sid);

  PSECURITY_DESCRIPTOR descriptor = nullptr;
  ConvertStringSecurityDescriptorToSecurityDescriptorA(sddl.data(), SDDL_REVISION_1, &descriptor, nullptr);
  return descriptor;
}

}  // namespace

void set_errno_from_last_error() {
  switch (GetLastError()) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND: errno = ENOENT; break;
    case ERROR_ACCESS_DENIED: errno = EACCES; break;
    case ERROR_ALREADY_EXISTS: errno = EEXIST; break;
    case ERROR_LOCK_VIOLATION: errno = EWOULDBLOCK; break;
    case ERROR_COMMITMENT_LIMIT:
    case ERROR_NOT_ENOUGH_MEMORY: errno = ENOMEM; break;
    default: errno = EINVAL;
  }
}

UserId user_id_of_sid(PSID sid) {
  for (UserId user = 1; user <= seen_sid_count; ++user) {
    if (EqualSid(sid_of_user(user), sid) != FALSE) return user;
  }
  if (seen_sid_count == seen_sids.size()) return 0;
  if (CopySid(sizeof(SidBuffer), &seen_sids[seen_sid_count], sid) == FALSE) return 0;
  ++seen_sid_count;
  return seen_sid_count;
}

std::optional<UserId> user_of_process(HANDLE process) {
  HANDLE token = nullptr;
  if (OpenProcessToken(process, TOKEN_QUERY, &token) == FALSE) return std::nullopt;
  // GetTokenInformation() stores a TOKEN_USER, and after it the SID to which the TOKEN_USER points.
  struct {
    TOKEN_USER token_user;
    SidBuffer room_for_sid;
  } result{};
  DWORD length = 0;
  const bool succeeded = GetTokenInformation(token, TokenUser, &result, sizeof result, &length) != FALSE;
  CloseHandle(token);
  if (!succeeded) return std::nullopt;
  return user_id_of_sid(result.token_user.User.Sid);
}

PrivateAttributes::PrivateAttributes() : SECURITY_ATTRIBUTES{} {
  nLength = sizeof(SECURITY_ATTRIBUTES);
  bInheritHandle = FALSE;
  lpSecurityDescriptor = make_private_descriptor();
  if (!is_valid()) set_errno_from_last_error();
}

// On failure this returns an id that no account has, so that nothing seems to belong to this process's user.
UserId own_user() { return user_of_process(GetCurrentProcess()).value_or(UINT32_MAX); }

std::optional<UserId> find_user(const char* name) {
  SidBuffer sid{};
  DWORD sid_size = sizeof sid;
  std::array<char, 256> domain{};
  DWORD domain_size = domain.size();
  SID_NAME_USE account_type = SidTypeUnknown;
  if (LookupAccountNameA(nullptr, name, &sid, &sid_size, domain.data(), &domain_size, &account_type) == FALSE)
    return std::nullopt;
  return user_id_of_sid(&sid);
}

const char* user_name(UserId user) {
  PSID sid = sid_of_user(user);
  if (sid == nullptr) return "?";
  static std::array<char, 256> name;
  DWORD name_size = name.size();
  std::array<char, 256> domain{};
  DWORD domain_size = domain.size();
  SID_NAME_USE account_type = SidTypeUnknown;
  const BOOL is_found =
      LookupAccountSidA(nullptr, sid, name.data(), &name_size, domain.data(), &domain_size, &account_type);
  return is_found != FALSE ? name.data() : "?";
}

}  // namespace fastpaths::platform
