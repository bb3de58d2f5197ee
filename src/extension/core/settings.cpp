// Registers the pg_fastpaths.* settings with the server, with their descriptions and limits. In the
// descriptions, an overflow is a lock request that found no free fast-path slot, and the activity history is
// our stored samples of what all processes did.
#include "extension/core/settings.h"

#include "pg/compat.h"

namespace fastpaths {

Settings settings;

namespace {

void (*track_setting_callback)();

// The server stores a new value only after the assign hook has returned. The callback reads `settings`, so
// this hook stores the value itself.
template <bool Settings::*Member>
void assign_track_setting(bool value, void* /*extra*/) {
  settings.*Member = value;
  track_setting_callback();
}

// In these three functions, the variable's initial value becomes the setting's default.

template <bool Settings::*Member>
void define_track_setting(const char* name, const char* description) {
  bool& variable = settings.*Member;
  DefineCustomBoolVariable(name, description, /*long_desc=*/nullptr, &variable, /*bootValue=*/variable,
                           PGC_SUSET, /*flags=*/0, /*check_hook=*/nullptr, assign_track_setting<Member>,
                           /*show_hook=*/nullptr);
}

void define_bool(const char* name, const char* description, bool& variable, GucContext context,
                 int flags = 0) {
  DefineCustomBoolVariable(name, description, /*long_desc=*/nullptr, &variable, /*bootValue=*/variable,
                           context, flags, /*check_hook=*/nullptr, /*assign_hook=*/nullptr,
                           /*show_hook=*/nullptr);
}

void define_int(const char* name, const char* description, int& variable, int min, int max,
                GucContext context, int flags = 0) {
  DefineCustomIntVariable(name, description, /*long_desc=*/nullptr, &variable, /*bootValue=*/variable, min,
                          max, context, flags, /*check_hook=*/nullptr, /*assign_hook=*/nullptr,
                          /*show_hook=*/nullptr);
}

}  // namespace

void define_settings(void (*on_track_setting_assigned)()) {
  track_setting_callback = on_track_setting_assigned;

  // A superuser can change these settings at any time.
  define_track_setting<&Settings::track_titles>("pg_fastpaths.track_titles",
                                                "Publishes what each backend is doing.");
  define_track_setting<&Settings::track_locks>("pg_fastpaths.track_locks", "Counts fast-path lock requests.");
  define_track_setting<&Settings::track_exits>(
      "pg_fastpaths.track_exits", "Counts spilled buffer pins and measures how long exits take.");
  define_bool("pg_fastpaths.track_plans", "Samples the plans of statements.", settings.track_plans,
              PGC_SUSET);
  define_int("pg_fastpaths.log_min_overflows",
             "Logs statements with at least this many overflows; -1 logs none.", settings.log_min_overflows,
             /*min=*/-1, /*max=*/INT_MAX, PGC_SUSET);
  define_int("pg_fastpaths.spike_min_locks",
             "Sets the minimum number of locks for a statement to count as a spike.",
             settings.spike_min_locks, /*min=*/1, /*max=*/INT_MAX, PGC_SUSET);

  // A reload can change these settings.
  define_bool("pg_fastpaths.track_query_text", "Keeps the text of statements in shared memory.",
              settings.track_query_text, PGC_SIGHUP);
  define_bool("pg_fastpaths.keep_constants", "Stores statements as they were sent, instead of normalized.",
              settings.keep_constants, PGC_SIGHUP);
  define_bool("pg_fastpaths.save", "Saves the activity history across server shutdowns.", settings.save,
              PGC_SIGHUP);
  define_bool(
      "pg_fastpaths.ask_pin_holders",
      "Signals idle and waiting backends to find out which of them hold a buffer pin that blocks a process.",
      settings.ask_pin_holders, PGC_SIGHUP);
  define_int("pg_fastpaths.unused_index_age",
             "Sets how long an index must go without a scan before the advice reports it as unused.",
             settings.unused_index_age, /*min=*/1, /*max=*/INT_MAX, PGC_SIGHUP, GUC_UNIT_S);

  // These settings are fixed at server start.
  constexpr int kMinHistoryKilobytes = kMinHistoryBlocks * kBlockSize / 1024;
  constexpr int kMaxHistoryKilobytes = kMaxHistoryBlocks * kBlockSize / 1024;
  define_int("pg_fastpaths.past_size", "Sets the amount of shared memory for the activity history.",
             settings.past_size, kMinHistoryKilobytes, kMaxHistoryKilobytes, PGC_POSTMASTER, GUC_UNIT_KB);
  define_int("pg_fastpaths.max_query_length",
             "Sets the maximum length of the statement text kept for each process.",
             settings.max_query_length, /*min=*/100, /*max=*/kMaxQueryBytes, PGC_POSTMASTER, GUC_UNIT_BYTE);
  define_int("pg_fastpaths.history_size", "Sets the number of titles kept for each process.",
             settings.history_size, /*min=*/1, /*max=*/kMaxTitlesPerBackend, PGC_POSTMASTER);
  define_int("pg_fastpaths.max_relations", "Sets the size of the table of overflows by relation.",
             settings.max_relations, /*min=*/1, /*max=*/kMaxRelationsOrQueries, PGC_POSTMASTER);
  define_int("pg_fastpaths.max_queries", "Sets the size of the table of overflows by query.",
             settings.max_queries, /*min=*/1, /*max=*/kMaxRelationsOrQueries, PGC_POSTMASTER);

  // This setting is for tests. The lock tap is our callback that observes a backend's lock requests.
  define_bool("pg_fastpaths.debug_break_tap",
              "Installs a faulty lock tap, so that the tap's self-test fails.", settings.debug_break_tap,
              PGC_POSTMASTER, GUC_NOT_IN_SAMPLE);

  MarkGUCPrefixReserved("pg_fastpaths");
}

}  // namespace fastpaths
