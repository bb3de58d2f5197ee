// Publishes a client backend's titles to its ring. statements.cpp decides when.
#pragma once

#include "server/backend.h"

namespace fastpaths {

struct Titles {
  bool on = false;
  Timestamp newest_since = 0;
  Ring<Title>::Writer ring;
};

extern Titles titles;

// Once, in the postmaster.
void prepare_command_tags();

const Activity& activity_of(CommandTag tag);

// What the server has put in the kernel's title, or "active" if it does not keep that up.
Activity server_activity();

void attach_titles(const Ring<Title>& ring);
void switch_titles(bool on);

// `since` is a time that the server has taken already. It takes none for the later statements of one query
// string, and none for idleness when track_activities is off.
[[gnu::always_inline]] inline void publish_title(const Activity& activity, Timestamp since,
                                                 uint64_t query_id) {
  if (unlikely(since <= titles.newest_since)) since = GetCurrentTimestamp();
  titles.newest_since = since;
  titles.ring.push({0, since, query_id, activity});
}

// These complete the newest title, when more is known than at first.
void amend_activity(const Activity& activity);
void amend_query_id(uint64_t query_id);

}  // namespace fastpaths
