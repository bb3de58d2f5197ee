// Turns the options of ps into ListingOptions. This includes parsing the BSD-style options, which the
// command-line library passes on as plain words.
#include "cli/ps/ps_arguments.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "cli/text/option_values.h"
#include "cli/text/output.h"

namespace fastpaths {
namespace {

// Linux truncates the name of a program to this length, so ps truncates the names of -C too.
constexpr size_t kMaxProgramNameLength = 15;

// A single -w widens the output to at least this many columns.
constexpr size_t kWideOutputWidth = 132;

// ---- BSD-style options ----

// If the letter takes a value, returns the list to which the caller must add that value. Otherwise applies
// the letter, and returns null.
Words* apply_bsd_letter(PsArguments& ps, char letter) {
  switch (letter) {
    case 'a':
    case 'x': ps.select_all = true; return nullptr;
    case 'u': ps.user_format = true; return nullptr;
    case 'w': ++ps.wide; return nullptr;
    case 'f': ps.forest = true; return nullptr;
    case 'h': ps.no_headers = true; return nullptr;
    case 'o': return &ps.formats;
    case 'p': return &ps.pids;
    case 'k': return &ps.sort_keys;
    case 'U': return &ps.users;
    default: throw Failure("the BSD-style option \"{}\" is not supported; see pg_fastps --help", letter);
  }
}

// Applies `ps.bsd_words` to the other members of `ps`. A word is a series of option letters. The value of a
// letter is the rest of its word, or else the next word. A digit in place of a letter begins a list of pids.
// For example, "axo pid" equals "axopid", and "u123" equals "u p 123".
void apply_bsd_words(PsArguments& ps) {
  Words* list_awaiting_value = nullptr;
  for (const std::string& word : ps.bsd_words) {
    size_t position = 0;
    while (position < word.size() && list_awaiting_value == nullptr) {
      if (isdigit(static_cast<unsigned char>(word[position])) != 0) break;
      list_awaiting_value = apply_bsd_letter(ps, word[position]);
      ++position;
    }
    if (position == word.size()) continue;

    Words& list = list_awaiting_value != nullptr ? *list_awaiting_value : ps.pids;
    list.push_back(word.substr(position));
    list_awaiting_value = nullptr;
  }
  if (list_awaiting_value != nullptr) throw Failure("a value must follow \"{}\"", ps.bsd_words.back());
}

// ---- The values of the options ----

int32_t parse_pid(const std::string& text) {
  const int32_t pid = parse_number<int32_t>(text).value_or(0);
  if (pid <= 0) throw Failure("\"{}\" is not a process id", text);
  return pid;
}

// Accepts a user's name or, on Unix, a numeric id.
platform::UserId parse_user(const std::string& text) {
  const auto numeric_id = parse_number<platform::UserId>(text);
  if (numeric_id && platform::kIsUnix) return *numeric_id;
  const auto id_of_name = platform::find_user(text.c_str());
  if (!id_of_name) throw Failure("there is no operating-system user \"{}\"", text);
  return *id_of_name;
}

// Parses [+|-]NAME.
SortKey parse_sort_key(const std::string& text) {
  const bool descending = text[0] == '-';
  const bool has_sign = descending || text[0] == '+';
  return {&find_column(text.substr(has_sign ? 1 : 0)), descending};
}

// Returns the items of all the lists together.
Words split_lists(const Words& lists) {
  Words items;
  for (const std::string& list : lists)
    for (const std::string& item : split_list(list)) items.push_back(item);
  return items;
}

Selection requested_selection(const PsArguments& ps) {
  Selection selection;
  selection.select_all = ps.select_all;
  for (const std::string& item : split_lists(ps.pids)) selection.pids.insert(parse_pid(item));
  for (const std::string& item : split_lists(ps.parents)) selection.parents.insert(parse_pid(item));
  for (const std::string& item : split_lists(ps.users)) selection.users.insert(parse_user(item));
  for (const std::string& item : split_lists(ps.commands))
    selection.commands.insert(item.substr(0, kMaxProgramNameLength));
  return selection;
}

// Returns no fields if the arguments do not choose the columns.
std::vector<Field> requested_fields(const PsArguments& ps) {
  const bool has_formats = !ps.formats.empty();
  const int choices = (ps.full ? 1 : 0) + (ps.user_format ? 1 : 0) + (has_formats ? 1 : 0);
  if (choices > 1) throw Failure("only one of -f, u and -o can choose the columns");

  if (has_formats) return parse_fields(fmt::format("{}", fmt::join(ps.formats, ",")));
  if (ps.user_format) return parse_fields("user,pid,pcpu,pmem,vsz,rss,tname,stat,start_time,bsdtime,args");
  if (!ps.full) return {};
  // As in ps, -f has different columns if there is also a BSD-style option.
  if (ps.bsd_words.empty()) return parse_fields("user=UID,pid,ppid,c,stime,tname,time,cmd");
  return parse_fields("user=UID,pid,ppid,c,stime,tname,stat,bsdtime,cmd");
}

std::string requested_forest_indent(const PsArguments& ps) {
  if (ps.forest) return " \\_ ";
  return ps.hierarchy ? "  " : "";
}

size_t requested_width(const PsArguments& ps) {
  if (ps.wide > 1) return kUnlimitedWidth;
  const size_t width = ps.width != 0 ? ps.width : screen_width();
  return ps.wide == 1 ? std::max(width, kWideOutputWidth) : width;
}

}  // namespace

bool is_bsd_with_dash(std::string_view word) {
  if (!starts_with(word, "-")) return false;
  // Whatever follows an o is the value of that option.
  const std::string_view after_dash = word.substr(1);
  const std::string_view letters = after_dash.substr(0, after_dash.find('o'));
  const bool has_only_bsd_letters = letters.find_first_not_of("auwfx") == std::string_view::npos;
  // Without an x, the word could be Unix-style options, such as -f or -u. There is no Unix-style -x.
  return has_only_bsd_letters && std::count(letters.begin(), letters.end(), 'x') == 1;
}

ListingOptions make_listing_options(PsArguments ps) {
  apply_bsd_words(ps);

  ListingOptions listing;
  listing.selection = requested_selection(ps);
  for (const std::string& item : split_lists(ps.sort_keys)) listing.sort_keys.push_back(parse_sort_key(item));
  listing.fields = requested_fields(ps);
  listing.forest_indent = requested_forest_indent(ps);
  listing.layout.screen_width = requested_width(ps);
  listing.layout.with_header = !ps.no_headers;

  // Options that only change the order or the layout (--sort, -w, --no-headers) keep our own default listing.
  const bool is_bsd_style = !ps.bsd_words.empty();
  listing.imitates_ps = is_bsd_style || ps.select_all || listing.selection.has_criteria() ||
                        !listing.fields.empty() || !listing.forest_indent.empty();
  if (is_bsd_style)
    listing.default_fields = "pid,tname,stat,bsdtime,args";
  else if (listing.imitates_ps)
    listing.default_fields = "pid,tname,time,ucmd";
  else
    listing.default_fields = "pid,age,args";
  return listing;
}

}  // namespace fastpaths
