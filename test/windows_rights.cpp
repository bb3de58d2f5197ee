// A program for Windows that prints the owner and the access control list of the shared memory segment whose
// name is its argument. The output is in the Security Descriptor Definition Language, and t/ports/windows.pl
// checks it.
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

  // On Windows, a segment consists of several file mappings. This is the name of the mapping that holds the
  // segment's data. It must match data_object_for() in src/platform/emulated_segments.cpp.
  std::array<char, kMaxObjectNameLength + 1> object_name{};
  snprintf(object_name.data(), object_name.size(), "pgfp.b%llx",
           static_cast<unsigned long long>(segment->identity));
  auto* object = reinterpret_cast<HANDLE>(open_object(object_name.data(), Access::kRead));

  constexpr DWORD kOwnerAndAcl = OWNER_SECURITY_INFORMATION | DACL_SECURITY_INFORMATION;
  PSECURITY_DESCRIPTOR descriptor = nullptr;
  const DWORD status =
      GetSecurityInfo(object, SE_KERNEL_OBJECT, kOwnerAndAcl, /*ppsidOwner=*/nullptr, /*ppsidGroup=*/nullptr,
                      /*ppDacl=*/nullptr, /*ppSacl=*/nullptr, &descriptor);
  if (status != ERROR_SUCCESS) return 1;

  char* sddl = nullptr;
  const BOOL was_converted = ConvertSecurityDescriptorToStringSecurityDescriptorA(
      descriptor, SDDL_REVISION_1, kOwnerAndAcl, &sddl, nullptr);
  if (was_converted == FALSE) return 1;
  fputs(sddl, stdout);
}
#endif
