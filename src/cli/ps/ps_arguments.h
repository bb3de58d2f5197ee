// Interprets the options that pg_fastps shares with ps. They come in three styles: Unix (-ef), BSD (aux) and
// GNU (--sort).
#pragma once

#include "cli/ps/listing.h"

namespace fastpaths {

using Words = std::vector<std::string>;

// The options of ps, as the user wrote them.
struct PsArguments {
  // These options may be repeated. Each word is the list that was given with one occurrence.
  Words formats;    // -o
  Words pids;       // -p
  Words parents;    // --ppid
  Words users;      // -u
  Words commands;   // -C
  Words sort_keys;  // --sort

  Words bsd_words;  // the arguments without a dash: BSD-style options, their values, and pids

  bool select_all = false;   // -e
  bool full = false;         // -f
  bool user_format = false;  // the BSD-style option u
  bool no_headers = false;   // -h
  bool forest = false;       // --forest
  bool hierarchy = false;    // -H
  int wide = 0;              // how many times -w was given
  size_t width = 0;          // --width, or zero if it was not given
};

// Whether ps would read the word as BSD-style options although it begins with a dash, such as -aux or -axo.
bool is_bsd_with_dash(std::string_view word);

// Throws if the arguments are invalid.
ListingOptions make_listing_options(PsArguments ps);

}  // namespace fastpaths
