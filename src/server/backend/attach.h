// This process's slot on the board: taking it, saying who we are, and giving it back.
#pragma once

#include "server/pg/compat.h"
#include "server/preload/board_file.h"

namespace fastpaths {

struct Backend {
  Slot* slot;  // null until attached, and again from the end of shmem_exit
  uint32_t index;
  bool is_client;  // its statements are bounded by protocol messages, and it publishes titles
  bool has_begun;  // its first transaction has committed
  const char* known_application_name;
  Owner owner;
};

[[gnu::visibility("hidden")]] extern Backend backend;

// Takes the slot, if this process has none yet.
void attach();

// For the end of the first transaction, when the database and the role are known.
void finish_attaching();

void detach();

// Brings the taps and the titles in line with the track_* settings.
void apply_settings();

void publish_application_name();
void publish_database();

void install_authentication_hook();

inline uint32_t slot_index(const PGPROC* proc) { return static_cast<uint32_t>(proc - ProcGlobal->allProcs); }

// Null unless this is a parallel worker.
inline Slot* leader_slot() {
  const PGPROC* leader = IsParallelWorker() && MyProc != nullptr ? MyProc->lockGroupLeader : nullptr;
  return leader != nullptr ? &board.slot(slot_index(leader)) : nullptr;
}

}  // namespace fastpaths
