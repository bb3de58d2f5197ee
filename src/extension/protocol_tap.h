// Sees the messages that a client backend sends, by wrapping PqCommMethods. They tell where statements end.
#pragma once

namespace fastpaths {

void attach_protocol_tap();
void detach_protocol_tap();

}  // namespace fastpaths
