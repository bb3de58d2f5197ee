// Publishes a client backend's titles to its ring. statements.cpp decides when.
#pragma once

#include "server/backend/attach.h"

namespace fastpaths {

constexpr size_t kMaxCommandTags = 512;

struct Titles {
  bool on = false;
  bool can_amend = false;  // the newest title is not the empty one
  Timestamp newest_since = 0;
  const Activity* servers = nullptr;  // in the server's own title buffer; null if that cannot be read as one
  Ring<Title>::Writer ring;
  std::array<Activity, kMaxCommandTags> command_tags{};
};

[[gnu::visibility("hidden")]] extern Titles titles;

// Once, in the postmaster.
void prepare_command_tags();

// What the server has put in the kernel's title, or "active" if it does not keep that up.
Activity server_activity();

void attach_titles(const Ring<Title>& ring);
void switch_titles(bool on);

// We use times that the server has taken already. It takes none for the later statements of one query string,
// and none at all with track_activities off.
inline bool is_new_time(Timestamp time) { return time > titles.newest_since; }
inline Timestamp new_time(Timestamp time) { return is_new_time(time) ? time : GetCurrentTimestamp(); }

[[gnu::always_inline]] inline void publish_title(const Activity& activity, Timestamp since,
                                                 uint64_t query_id) {
  if (!titles.on) return;
  titles.can_amend = true;
  titles.newest_since = since;
  titles.ring.push({0, since, query_id, activity});
}

// These complete the newest title, when more is known than at first.
inline void amend_activity(const Activity& activity) {
  if (titles.can_amend) titles.ring.amend<offsetof(Title, activity)>(activity);
}

inline void amend_query_id(uint64_t query_id) {
  if (titles.can_amend) titles.ring.amend<offsetof(Title, query_id)>(query_id);
}

}  // namespace fastpaths
