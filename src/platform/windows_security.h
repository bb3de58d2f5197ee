// Declares what the source files for Windows share: the translation of error codes, the mapping of accounts
// to user ids, and the permissions of the objects that we create.
#pragma once

#include <windows.h>

#include "platform/platform.h"

namespace fastpaths::platform {

// Translates GetLastError() into errno, like the server's _dosmaperr().
void set_errno_from_last_error();

// Windows identifies an account by a SID, and has no numeric user ids. This function numbers the SIDs in the
// order in which it first sees them, so an id has a meaning only within this process. Returns 0 if there are
// too many different SIDs.
UserId user_id_of_sid(PSID sid);

std::optional<UserId> user_of_process(HANDLE process);

// Security attributes that give this process's account full access and administrators read access.
struct PrivateAttributes : SECURITY_ATTRIBUTES {
  PrivateAttributes();
  PrivateAttributes(const PrivateAttributes&) = delete;
  PrivateAttributes& operator=(const PrivateAttributes&) = delete;
  ~PrivateAttributes() { LocalFree(lpSecurityDescriptor); }

  // False if the constructor failed, in which case it has set errno.
  bool is_valid() const { return lpSecurityDescriptor != nullptr; }
};

}  // namespace fastpaths::platform
