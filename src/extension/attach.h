// A process's life on the board: taking its slot, putting the taps in, saying who it is, and leaving.
#pragma once

namespace fastpaths {

// Takes the slot, if this process has none yet.
void attach();

// For the end of the first transaction, when the database and the role are known.
void finish_attaching();

// Brings the taps and the titles in line with the track_* settings.
void apply_settings();

void install_session_hooks();

}  // namespace fastpaths
