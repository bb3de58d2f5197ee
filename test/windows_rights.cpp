// Prints who may do what with the segment of a name, as Windows spells it.
#ifdef _WIN32
#include "platform/windows_security.h"
// These need that first.
#include <aclapi.h>
#include <sddl.h>

#include <cstdio>

#include "platform/segment_primitives.h"

int main(int argc, char** argv) {
  using namespace fastpaths::platform;
  const std::optional<SegmentInfo> facts = argc == 2 ? examine_segment(argv[1]) : std::nullopt;
  if (!facts) return 1;
  std::array<char, 40> name{};
  snprintf(name.data(), name.size(), "pgfp.b%llx", static_cast<unsigned long long>(facts->identity));
  PSECURITY_DESCRIPTOR descriptor = nullptr;
  constexpr DWORD kParts = OWNER_SECURITY_INFORMATION | DACL_SECURITY_INFORMATION;
  char* text = nullptr;
  if (GetSecurityInfo(reinterpret_cast<HANDLE>(open_memory(name.data(), Access::kRead)), SE_KERNEL_OBJECT,
                      kParts, nullptr, nullptr, nullptr, nullptr, &descriptor) != ERROR_SUCCESS ||
      ConvertSecurityDescriptorToStringSecurityDescriptorA(descriptor, SDDL_REVISION_1, kParts, &text,
                                                           nullptr) == FALSE)
    return 1;
  fputs(text, stdout);
}
#endif
