// See titles.h.
#include "server/titles.h"

namespace fastpaths {

Titles titles;

namespace {

constexpr size_t kMaxCommandTags = 512;
std::array<Activity, kMaxCommandTags> command_tags;

template <class Change>
void amend(Change change) {
  if (!titles.on) return;
  titles.ring.amend([&](Title& title) {
    // Otherwise tracking came on in mid-statement, and this statement has no title.
    if (!title.activity.empty()) change(title);
  });
}

}  // namespace

void prepare_command_tags() {
  // The tags are in alphabetical order, and 17 dropped the name for their count.
  for (int tag = 0; tag <= CMDTAG_VACUUM; ++tag)
    command_tags[tag].assign(GetCommandTagName(static_cast<CommandTag>(tag)));
  static_assert(CMDTAG_VACUUM < kMaxCommandTags);
}

const Activity& activity_of(CommandTag tag) { return command_tags[tag]; }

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
}

void switch_titles(bool on) {
  // An empty title keeps readers from taking the last one for current.
  if (titles.on && !on && backend.slot != nullptr) publish_title({}, 0, 0);
  titles.on = on;
}

void amend_activity(const Activity& activity) {
  amend([&](Title& title) { title.activity = activity; });
}

void amend_query_id(uint64_t query_id) {
  amend([&](Title& title) { title.query_id = query_id; });
}

}  // namespace fastpaths
