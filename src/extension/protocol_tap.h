// The protocol tap is our wrapper around PqCommMethods, which observes the messages that a backend sends to
// its client. PostgreSQL has no hook at the end of a statement, so these messages are how we learn that a
// statement has ended.
#pragma once

namespace fastpaths {

void attach_protocol_tap();

// Stops observing. Our wrapper stays in place and only passes each message on, because another library may
// have wrapped it in turn.
void mute_protocol_tap();

}  // namespace fastpaths
