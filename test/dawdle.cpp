// A library for the TAP tests that delays the naming worker, our short-lived background worker that looks up
// relation names. A test can then act while the worker is connected to a database.
//
// If the database's name begins with "slow", the worker is delayed for 200 ms. If it begins with "stuck", the
// worker sleeps until it is terminated.
#include "pg/compat.h"

namespace {

constexpr long kShortDelayMicros = 200'000;

bool has_delayed;

bool is_naming_worker() {
  return MyBgworkerEntry != nullptr && strstr(MyBgworkerEntry->bgw_name, "naming") != nullptr;
}

void sleep_until_terminated() {
  while (true) {
    WaitLatch(MyLatch, WL_LATCH_SET | WL_EXIT_ON_PM_DEATH, /*timeout=*/-1, PG_WAIT_EXTENSION);
    ResetLatch(MyLatch);
    CHECK_FOR_INTERRUPTS();
  }
}

void delay_first_commit(XactEvent event, void* /*unused*/) {
  if (event != XACT_EVENT_PRE_COMMIT || !is_naming_worker() || has_delayed) return;
  has_delayed = true;
  const char* database = get_database_name(MyDatabaseId);
  if (fastpaths::starts_with(database, "slow")) pg_usleep(kShortDelayMicros);
  if (fastpaths::starts_with(database, "stuck")) sleep_until_terminated();
}

}  // namespace

extern "C" {

PG_MODULE_MAGIC;

// NOLINTNEXTLINE(bugprone-reserved-identifier): the server looks for this name
PGDLLEXPORT void _PG_init() { RegisterXactCallback(delay_first_commit, nullptr); }
}
