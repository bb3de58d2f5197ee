// A program for Windows that prints the owner and the access control list of the shared memory segment whose
// name is its argument. The output is in the Security Descriptor Definition Language, and t/ports/windows.pl
// checks it.
//
// With the argument --denied-holder, the program checks instead that a segment keeps its holder when nobody
// may open the holder's process.
#ifdef _WIN32
#include "platform/windows_security.h"
// The following headers need <windows.h> to be included first.
#include <aclapi.h>
#include <sddl.h>

#include <cstdio>
#include <cstring>

#include "platform/segment_primitives.h"

namespace {

using namespace fastpaths::platform;

// Creates a segment, and then takes away all access to this process. Returns a word for the outcome, which is
// "held" if all is well.
const char* check_denied_holder() {
  constexpr size_t kSegmentBytes = 4096;
  const SegmentName name = segment_name("fastpaths_test.denied_holder");
  if (create_segment(name.data(), kSegmentBytes, /*reader_group=*/std::nullopt) == SegmentHandle::kNone)
    return "not created";
  const SegmentHandle segment = open_segment(name.data(), Access::kRead);
  if (segment == SegmentHandle::kNone) return "not opened";

  // An empty access control list grants nothing to anybody.
  ACL empty_acl{};
  InitializeAcl(&empty_acl, sizeof empty_acl, ACL_REVISION);
  SetSecurityInfo(GetCurrentProcess(), SE_KERNEL_OBJECT, DACL_SECURITY_INFORMATION, /*psidOwner=*/nullptr,
                  /*psidGroup=*/nullptr, &empty_acl, /*pSacl=*/nullptr);
  if (process_stats(own_pid())) return "not denied";
  return segment_holder(segment) == own_pid() ? "held" : "not held";
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return 1;
  if (strcmp(argv[1], "--denied-holder") == 0) {
    fputs(check_denied_holder(), stdout);
    return 0;
  }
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
