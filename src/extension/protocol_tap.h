// Observes the protocol messages that a client backend sends, by wrapping PqCommMethods. PostgreSQL has no
// hook at the end of a statement, so the replies to the client are how we learn of it.
#pragma once

namespace fastpaths {

void attach_protocol_tap();

// Another library may have wrapped our methods since, so they stay in place and only pass each message on.
void detach_protocol_tap();

}  // namespace fastpaths
