// Notes on the board whose death caused a crash restart. The postmaster tells only its log, so we listen
// there.
#pragma once

namespace fastpaths {

void install_crash_note_hook();

}  // namespace fastpaths
