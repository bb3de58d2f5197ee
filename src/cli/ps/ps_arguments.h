// What the arguments of ps mean, in its three styles.
#pragma once

#include "cli/ps/listing.h"

namespace fastpaths {

using Words = std::vector<std::string>;

// The options of ps, as they were spelled.
struct PsArguments {
  Words formats, pids, parents, users, commands, sort_keys, bsd_words;
  bool select_all = false;
  bool full = false;
  bool user_format = false;
  bool bsd_style = false;
  bool no_headers = false;
  bool forest = false;
  bool hierarchy = false;
  int wide = 0;
  size_t width = 0;
};

// Where ps reads a word with a dash as BSD style, such as -aux and -axo.
bool is_bsd_with_dash(std::string_view word);

// Throws on a bad call.
ListingOptions make_listing_options(PsArguments ps);

}  // namespace fastpaths
