// Registers the pg_fastpaths.* settings with the server, with their descriptions and limits.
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
  DefineCustomBoolVariable(name, description, nullptr, &variable, variable, PGC_SUSET, 0, nullptr,
                           assign_track_setting<Member>, nullptr);
}

void define_bool(const char* name, const char* description, bool& variable, GucContext context,
                 int flags = 0) {
  DefineCustomBoolVariable(name, description, nullptr, &variable, variable, context, flags, nullptr, nullptr,
                           nullptr);
}

void define_int(const char* name, const char* description, int& variable, int min, int max,
                GucContext context, int flags = 0) {
  DefineCustomIntVariable(name, description, nullptr, &variable, variable, min, max, context, flags, nullptr,
                          nullptr, nullptr);
}

}  // namespace

void define_settings(void (*on_track_setting_assigned)()) {
  // What a superuser can change at any time.
  track_setting_callback = on_track_setting_assigned;
  define_track_setting<&Settings::track_titles>("pg_fastpaths.track_titles",
                                                "Publishes what each backend is doing.");
  define_track_setting<&Settings::track_locks>("pg_fastpaths.track_locks", "Counts fast-path lock requests.");
  define_track_setting<&Settings::track_exits>(
      "pg_fastpaths.track_exits", "Counts spilled buffer pins and measures how long exits take.");
  define_int("pg_fastpaths.log_min_overflows",
             "Logs statements with at least this many overflows; -1 logs none.", settings.log_min_overflows,
             -1, INT_MAX, PGC_SUSET);
  define_int("pg_fastpaths.spike_min_locks",
             "Sets the minimum number of locks for a statement to count as a spike.",
             settings.spike_min_locks, 1, INT_MAX, PGC_SUSET);

  // What a reload can change.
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
             settings.unused_index_age, 1, INT_MAX, PGC_SIGHUP, GUC_UNIT_S);

  // What is fixed at server start.
  constexpr int kMinHistoryKilobytes = kMinHistoryBlocks * kBlockSize / 1024;
  constexpr int kMaxHistoryKilobytes = kMaxHistoryBlocks * kBlockSize / 1024;
  define_int("pg_fastpaths.past_size", "Sets the amount of shared memory for the activity history.",
             settings.past_size, kMinHistoryKilobytes, kMaxHistoryKilobytes, PGC_POSTMASTER, GUC_UNIT_KB);
  define_int("pg_fastpaths.max_query_length",
             "Sets the maximum length of the statement text kept for each process.",
             settings.max_query_length, 100, kMaxQueryBytes, PGC_POSTMASTER, GUC_UNIT_BYTE);
  define_int("pg_fastpaths.history_size", "Sets the number of titles kept for each process.",
             settings.history_size, 1, kMaxTitlesPerBackend, PGC_POSTMASTER);
  define_int("pg_fastpaths.max_relations", "Sets the size of the table of overflows by relation.",
             settings.max_relations, 1, kMaxTableSize, PGC_POSTMASTER);
  define_int("pg_fastpaths.max_queries", "Sets the size of the table of overflows by query.",
             settings.max_queries, 1, kMaxTableSize, PGC_POSTMASTER);
  define_bool("pg_fastpaths.debug_break_tap",
              "Installs a faulty lock tap, so that the tap's self-test fails.", settings.debug_break_tap,
              PGC_POSTMASTER, GUC_NOT_IN_SAMPLE);

  MarkGUCPrefixReserved("pg_fastpaths");
}

}  // namespace fastpaths
