// See settings.h.
#include "extension/core/settings.h"

#include "pg/compat.h"

namespace fastpaths {

Settings settings;

namespace {

void (*apply_switches)();

// The server stores the new value only after its assign hook has returned.
template <bool Settings::*Switch>
void assign_switch(bool value, void* /*extra*/) {
  settings.*Switch = value;
  apply_switches();
}

template <bool Settings::*Switch>
void define_switch(const char* name, const char* description) {
  DefineCustomBoolVariable(name, description, nullptr, &(settings.*Switch), settings.*Switch, PGC_SUSET, 0,
                           nullptr, assign_switch<Switch>, nullptr);
}

void define_bool(const char* name, const char* description, bool& value, GucContext context, int flags = 0) {
  DefineCustomBoolVariable(name, description, nullptr, &value, value, context, flags, nullptr, nullptr,
                           nullptr);
}

void define_int(const char* name, const char* description, int& value, int min, int max, GucContext context,
                int flags = 0) {
  DefineCustomIntVariable(name, description, nullptr, &value, value, min, max, context, flags, nullptr,
                          nullptr, nullptr);
}

}  // namespace

void define_settings(void (*on_switch)()) {
  apply_switches = on_switch;
  define_switch<&Settings::track_titles>("pg_fastpaths.track_titles",
                                         "Publishes what each backend is doing.");
  define_switch<&Settings::track_locks>("pg_fastpaths.track_locks", "Counts fast-path lock requests.");
  define_switch<&Settings::track_exits>("pg_fastpaths.track_exits",
                                        "Counts spilled buffer pins and times exits.");
  define_bool("pg_fastpaths.track_query_text", "Keeps the text of statements on the board.",
              settings.track_query_text, PGC_SIGHUP);
  define_bool("pg_fastpaths.keep_constants", "Stores statements as they were sent, instead of normalized.",
              settings.keep_constants, PGC_SIGHUP);
  define_bool("pg_fastpaths.save", "Saves the activity history across server shutdowns.", settings.save,
              PGC_SIGHUP);
  define_bool("pg_fastpaths.ask_pin_holders",
              "Asks sleeping backends, by a signal, whether they hold a pin that is waited for.",
              settings.ask_pin_holders, PGC_SIGHUP);
  define_int("pg_fastpaths.max_query_length", "Sets the most that is kept of each process's statement.",
             settings.max_query_length, 100, kMaxQueryBytes, PGC_POSTMASTER, GUC_UNIT_BYTE);
  define_int("pg_fastpaths.past_size", "Sets the memory in which the past is kept.", settings.past_size,
             kMinHistoryBlocks * kBlockSize / 1024, kMaxHistoryBlocks * kBlockSize / 1024, PGC_POSTMASTER,
             GUC_UNIT_KB);
  define_int("pg_fastpaths.history_size", "Sets the number of titles kept for each process.",
             settings.history_size, 1, kMaxTitlesPerBackend, PGC_POSTMASTER);
  define_int("pg_fastpaths.max_relations", "Sets the size of the table of overflows by relation.",
             settings.max_relations, 1, kMaxTableSize, PGC_POSTMASTER);
  define_int("pg_fastpaths.max_queries", "Sets the size of the table of overflows by query.",
             settings.max_queries, 1, kMaxTableSize, PGC_POSTMASTER);
  define_int("pg_fastpaths.log_min_overflows",
             "Logs statements with at least this many overflows; -1 logs none.", settings.log_min_overflows,
             -1, INT_MAX, PGC_SUSET);
  define_int("pg_fastpaths.spike_min_locks",
             "Sets the number of locks from which a statement counts as a spike.", settings.spike_min_locks,
             1, INT_MAX, PGC_SUSET);
  define_int("pg_fastpaths.unused_index_age",
             "Sets how long an index must have gone without a scan before the advice names it.",
             settings.unused_index_age, 1, INT_MAX, PGC_SIGHUP, GUC_UNIT_S);
  define_bool("pg_fastpaths.debug_break_tap", "Installs a faulty lock tap, for its self-test to catch.",
              settings.debug_break_tap, PGC_POSTMASTER, GUC_NOT_IN_SAMPLE);
  MarkGUCPrefixReserved("pg_fastpaths");
}

}  // namespace fastpaths
