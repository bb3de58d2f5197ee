// A program for Windows that prints the owner and the access control list of the segment whose name is its
// argument. The output is in the Security Descriptor Definition Language, and t/ports/windows.pl checks it.
#ifdef _WIN32
#include "platform/windows_security.h"
// The following headers need <windows.h> to be included first.
#include <aclapi.h>
#include <sddl.h>

#include <cstdio>

#include "platform/segment_primitives.h"

int main(int argc, char** argv) {
  using namespace fastpaths::platform;
  if (argc != 2) return 1;
  const std::optional<SegmentInfo> segment = examine_segment(argv[1]);
  if (!segment) return 1;

  // This must be the name that data_object_for() in src/platform gives to the object with the contents.
  std::array<char, kMaxObjectNameLength + 1> object_name{};
  snprintf(object_name.data(), object_name.size(), "pgfp.b%llx",
           static_cast<unsigned long long>(segment->identity));
  auto* object = reinterpret_cast<HANDLE>(open_object(object_name.data(), Access::kRead));

  constexpr DWORD kOwnerAndAcl = OWNER_SECURITY_INFORMATION | DACL_SECURITY_INFORMATION;
  PSECURITY_DESCRIPTOR descriptor = nullptr;
  const DWORD status = GetSecurityInfo(object, SE_KERNEL_OBJECT, kOwnerAndAcl, nullptr, nullptr, nullptr,
                                       nullptr, &descriptor);
  if (status != ERROR_SUCCESS) return 1;

  char* sddl = nullptr;
  const BOOL was_converted = ConvertSecurityDescriptorToStringSecurityDescriptorA(
      descriptor, SDDL_REVISION_1, kOwnerAndAcl, &sddl, nullptr);
  if (was_converted == FALSE) return 1;
  fputs(sddl, stdout);
}
#endif
