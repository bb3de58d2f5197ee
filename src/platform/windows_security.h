// What the files for Windows share: errors, accounts, and who may use what we make.
#pragma once

#include <windows.h>

#include "platform/platform.h"

namespace fastpaths::platform {

// Sets errno from the last error, and returns false.
bool failed();

// The same for the same account, within this process. Zero if it has met too many.
UserId user_of(PSID account);

// Lets the caller's account do anything, and administrators read. Without a descriptor if that failed.
struct PrivateAttributes : SECURITY_ATTRIBUTES {
  PrivateAttributes();
  PrivateAttributes(const PrivateAttributes&) = delete;
  PrivateAttributes& operator=(const PrivateAttributes&) = delete;
  ~PrivateAttributes() { LocalFree(lpSecurityDescriptor); }
};

std::optional<UserId> user_of_process(HANDLE process);

}  // namespace fastpaths::platform
