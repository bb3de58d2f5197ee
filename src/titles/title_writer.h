// The writer of a client backend's ring of titles.
#pragma once

#include "board/records.h"
#include "lockfree/ring.h"

namespace fastpaths {

class TitleWriter {
 public:
  void attach(const Ring<Title>& ring) { ring_ = Ring<Title>::Writer(ring); }

  bool is_on() const { return on_; }
  void switch_on() { on_ = true; }
  void switch_off() { on_ = can_amend_ = false; }

  // We use times that the server has taken already. It takes none for the later statements of one query
  // string, and none at all with track_activities off.
  bool is_new(Timestamp time) const { return time > newest_since_; }

  [[gnu::always_inline]] void publish(const Activity& activity, Timestamp since, uint64_t query_id) {
    if (!on_) return;
    can_amend_ = true;
    newest_since_ = since;
    ring_.push({0, since, query_id, activity});
  }

  // These complete the newest title, when more is known than at first.
  void amend_activity(const Activity& activity) {
    if (can_amend_) ring_.amend<offsetof(Title, activity)>(activity);
  }
  void amend_query_id(uint64_t query_id) {
    if (can_amend_) ring_.amend<offsetof(Title, query_id)>(query_id);
  }

 private:
  bool on_ = false;
  bool can_amend_ = false;  // a title has been published since the switch was last off
  Timestamp newest_since_ = 0;
  Ring<Title>::Writer ring_;
};

}  // namespace fastpaths
