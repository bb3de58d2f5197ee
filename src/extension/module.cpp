// The library's entry point. It runs in the postmaster, and again in each child that is not forked.
#include "extension/attach.h"
#include "extension/board_lifecycle.h"
#include "extension/core/preloaded.h"
#include "extension/core/settings.h"
#include "extension/core/workers.h"
#include "extension/postmaster_log.h"
#include "extension/hooks.h"
#include "extension/transaction_hooks.h"
#include "locks/server/exhaustion.h"
#include "pg/private_table.h"
#include "sessions/server/exit_timer.h"

extern "C" {

PG_MODULE_MAGIC;

// NOLINTNEXTLINE(bugprone-reserved-identifier): the server's name for it
PGDLLEXPORT void _PG_init() {
  using namespace fastpaths;
  // Loaded later, it does nothing, and each SQL function says why or turns to the copy that was preloaded.
  if (!process_shared_preload_libraries_in_progress || !claim_preloading()) return;
  define_settings(apply_settings);
  EnableQueryId();
  learn_table_layout();
  prepare_exit_timer();
  install_board_hooks();
  install_crash_note_hook();
  install_exhaustion_hook();
  install_session_hooks();
  install_transaction_hooks();
  install_query_hooks();
  register_collector();
}
}
