// See windows_security.h. It has the users of platform.h too.
#include "platform/windows_security.h"

#include <sddl.h>

#include <cerrno>
#include <cstdio>

namespace fastpaths::platform {
namespace {

struct Account {
  alignas(SID) std::array<BYTE, SECURITY_MAX_SID_SIZE> bytes;
};
std::array<Account, 64> accounts;
UserId account_count;

PSID account_of(UserId user) { return user - 1 < account_count ? &accounts[user - 1] : nullptr; }

}  // namespace

bool failed() {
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
  return false;
}

UserId user_of(PSID account) {
  for (UserId i = 0; i < account_count; ++i)
    if (EqualSid(&accounts[i], account) != FALSE) return i + 1;
  if (account_count == accounts.size() ||
      CopySid(sizeof(Account), &accounts[account_count], account) == FALSE)
    return 0;
  return ++account_count;
}

std::optional<UserId> user_of_process(HANDLE process) {
  HANDLE token = nullptr;
  if (OpenProcessToken(process, TOKEN_QUERY, &token) == FALSE) return std::nullopt;
  struct {
    TOKEN_USER user;
    Account room;
  } answer{};
  DWORD length = 0;
  const bool is_known = GetTokenInformation(token, TokenUser, &answer, sizeof answer, &length) != FALSE;
  CloseHandle(token);
  return is_known ? std::optional(user_of(answer.user.User.Sid)) : std::nullopt;
}

PrivateAttributes::PrivateAttributes() : SECURITY_ATTRIBUTES{sizeof(SECURITY_ATTRIBUTES), nullptr, FALSE} {
  char* account = nullptr;
  if (ConvertSidToStringSidA(account_of(own_user()), &account) == FALSE) return;
  std::array<char, 512> text{};
  snprintf(text.data(), text.size(), "O:%sD:P(A;;GA;;;%s)(A;;GR;;;BA)", account, account);
  LocalFree(account);
  ConvertStringSecurityDescriptorToSecurityDescriptorA(text.data(), SDDL_REVISION_1, &lpSecurityDescriptor,
                                                       nullptr);
}

UserId own_user() { return user_of_process(GetCurrentProcess()).value_or(UINT32_MAX); }

std::optional<UserId> find_user(const char* name) {
  Account account{};
  std::array<char, 256> domain{};
  DWORD size = sizeof account;
  DWORD domain_size = domain.size();
  SID_NAME_USE use = SidTypeUnknown;
  if (LookupAccountNameA(nullptr, name, &account, &size, domain.data(), &domain_size, &use) == FALSE)
    return std::nullopt;
  return user_of(&account);
}

const char* user_name(UserId user) {
  static std::array<char, 256> name;
  std::array<char, 256> domain{};
  DWORD size = name.size();
  DWORD domain_size = domain.size();
  SID_NAME_USE use = SidTypeUnknown;
  PSID account = account_of(user);
  const bool is_found = account != nullptr && LookupAccountSidA(nullptr, account, name.data(), &size,
                                                                domain.data(), &domain_size, &use) != FALSE;
  return is_found ? name.data() : "?";
}

}  // namespace fastpaths::platform
