// The pg_fastpaths.* settings.
#pragma once

namespace fastpaths {

struct Settings {
  bool track_titles = true;
  bool track_locks = true;
  bool track_exits = true;
  bool track_query_text = true;
  bool keep_constants = false;
  bool save = true;
  bool ask_pin_holders = true;
  bool debug_break_tap = false;
  int history_size = 32;
  int max_relations = 100000;
  int max_queries = 2000;
  int max_query_length = 8192;
  int past_size = 4096;  // kB
  int spike_min_locks = 32;
  int log_min_overflows = -1;
  int unused_index_age = 7 * 24 * 3600;  // seconds
};

extern Settings settings;

// `on_switch` is called whenever a track_* setting has been assigned.
void define_settings(void (*on_switch)());

}  // namespace fastpaths
