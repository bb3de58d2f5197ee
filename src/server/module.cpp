// The library's entry point. It runs in the postmaster, and again in each child that is not forked.
#include "server/backend/attach.h"
#include "server/backend/exhaustion.h"
#include "server/backend/exit_timer.h"
#include "server/backend/query_hooks.h"
#include "server/backend/transaction_hooks.h"
#include "server/collector/workers.h"
#include "server/pg/private_table.h"
#include "server/preload/board_file.h"
#include "server/preload/crash_note.h"
#include "server/preload/preloaded.h"
#include "server/preload/settings.h"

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
