// Declares the variables of the pg_fastpaths.* settings. Each member has the name of its setting, and is
// initialized to the setting's default. settings.cpp has the description of each.
#pragma once

namespace fastpaths {

struct Settings {
  bool track_titles = true;
  bool track_locks = true;
  bool track_exits = true;
  bool track_plans = true;
  bool track_query_text = true;
  bool keep_constants = false;  // store statements with their constants, instead of normalized
  bool save = true;             // save the activity history (our stored samples) at shutdown
  bool ask_pin_holders = true;
  bool debug_break_tap = false;
  int history_size = 32;  // how many process titles are kept for each process
  int max_relations = 100000;
  int max_queries = 2000;
  int max_query_length = 8192;  // bytes
  int past_size = 4096;         // the size of the activity history, in kB
  int spike_min_locks = 32;
  int log_min_overflows = -1;
  int unused_index_age = 7 * 24 * 3600;  // seconds
};

extern Settings settings;

// Called from _PG_init. `on_track_setting_assigned` is called after each assignment to track_titles,
// track_locks or track_exits.
void define_settings(void (*on_track_setting_assigned)());

}  // namespace fastpaths
