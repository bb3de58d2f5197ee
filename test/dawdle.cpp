// A test module: keeps the naming worker in a database, so that a test can meet it there. In one whose name
// begins with "slow" that is for a moment, and with "stuck" until it is ended.
#include "pg/compat.h"

namespace {

void dawdle(XactEvent event, void* /*unused*/) {
  static bool has_dawdled;
  if (event != XACT_EVENT_PRE_COMMIT || MyBgworkerEntry == nullptr ||
      strstr(MyBgworkerEntry->bgw_name, "naming") == nullptr || std::exchange(has_dawdled, true))
    return;
  const char* database = get_database_name(MyDatabaseId);
  if (fastpaths::starts_with(database, "slow")) pg_usleep(200'000);
  while (fastpaths::starts_with(database, "stuck")) {
    WaitLatch(MyLatch, WL_LATCH_SET | WL_EXIT_ON_PM_DEATH, -1, PG_WAIT_EXTENSION);
    ResetLatch(MyLatch);
    CHECK_FOR_INTERRUPTS();
  }
}

}  // namespace

extern "C" {

PG_MODULE_MAGIC;

// NOLINTNEXTLINE(bugprone-reserved-identifier): the server's name for it
PGDLLEXPORT void _PG_init() { RegisterXactCallback(dawdle, nullptr); }
}
