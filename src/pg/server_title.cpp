// See server_title.h.
#include "pg/server_title.h"

#include "pg/compat.h"

namespace fastpaths {

// It ends with a NUL, so its length does not matter, as long as all that we read is on its page.
const Activity* find_server_title() {
  constexpr size_t kLeastPageSize = 4096;
  int length = 0;
  const char* text = get_ps_display(&length);
  const bool is_on_one_page =
      reinterpret_cast<uintptr_t>(text) % kLeastPageSize <= kLeastPageSize - sizeof(Activity);
  return length > 0 && is_on_one_page ? reinterpret_cast<const Activity*>(text) : nullptr;
}

Activity copy_server_title() {
  int length = 0;
  const char* text = get_ps_display(&length);
  Activity activity{};
  if (length > 0) activity.assign({text, static_cast<size_t>(length)});
  return activity;
}

}  // namespace fastpaths
