// See titles.h.
#include "server/backend/titles.h"

namespace fastpaths {

Titles titles;

void prepare_command_tags() {
  // The tags are in alphabetical order, and 17 dropped the name for their count.
  for (int tag = 0; tag <= CMDTAG_VACUUM; ++tag)
    titles.command_tags[tag].assign(GetCommandTagName(static_cast<CommandTag>(tag)));
  static_assert(CMDTAG_VACUUM < kMaxCommandTags);
}

Activity server_activity() {
  static constexpr Activity kPlaceholder = Activity::of(kActive);
  if (!update_process_title) return kPlaceholder;
  int length = 0;
  const char* text = get_ps_display(&length);
  if (length <= 0) return kPlaceholder;
  Activity activity;
  activity.assign({text, static_cast<size_t>(length)});
  return activity;
}

void attach_titles(const Ring<Title>& ring) {
  titles.ring = Ring<Title>::Writer(ring);
  titles.on = backend.is_client;

  // The activity keeps its place in the buffer and ends with a NUL, so its length does not matter, as long as
  // all that we read is on its page.
  constexpr size_t kLeastPageSize = 4096;
  int length = 0;
  const char* text = get_ps_display(&length);
  if (backend.is_client && length > 0 &&
      reinterpret_cast<uintptr_t>(text) % kLeastPageSize <= kLeastPageSize - sizeof(Activity))
    titles.servers = reinterpret_cast<const Activity*>(text);
}

void switch_titles(bool on) {
  if (titles.on && !on) {
    // An empty title keeps readers from taking the last one for current.
    if (backend.slot != nullptr) publish_title({}, GetCurrentTimestamp(), 0);
    titles.can_amend = false;
  }
  titles.on = on;
}

}  // namespace fastpaths
