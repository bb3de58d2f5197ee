// See grammar.h.
#include "cli/ps/ps_arguments.h"

#include <fmt/format.h>

#include <utility>

#include "cli/text/option_values.h"
#include "cli/text/output.h"

namespace fastpaths {
namespace {

// The list that a letter's value goes to. Null for a letter without a value.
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

void read_bsd_words(PsArguments& ps) {
  ps.bsd_style = !ps.bsd_words.empty();
  Words* awaiting_value = nullptr;
  for (const std::string& word : ps.bsd_words) {
    size_t at = 0;
    for (; at < word.size() && awaiting_value == nullptr; ++at) {
      if (isdigit(static_cast<unsigned char>(word[at])) != 0) break;
      awaiting_value = apply_bsd_letter(ps, word[at]);
    }
    if (at < word.size())
      (awaiting_value != nullptr ? *std::exchange(awaiting_value, nullptr) : ps.pids)
          .push_back(word.substr(at));
  }
  if (awaiting_value != nullptr) throw Failure("a value must follow \"{}\"", ps.bsd_words.back());
}

template <class Read>
void for_each_item(const Words& lists, Read read) {
  for (const std::string& list : lists)
    for (const std::string& item : split_list(list)) read(item);
}

int32_t to_pid(const std::string& text) {
  const int32_t pid = parse_number<int32_t>(text).value_or(0);
  if (pid <= 0) throw Failure("\"{}\" is not a process id", text);
  return pid;
}

platform::UserId to_uid(const std::string& text) {
  if (const auto uid = parse_number<platform::UserId>(text); uid && platform::kIsUnix) return *uid;
  if (const auto uid = platform::find_user(text.c_str())) return *uid;
  throw Failure("there is no operating-system user \"{}\"", text);
}

SortKey to_sort_key(const std::string& text) {
  return {&find_column(text.substr(text[0] == '-' || text[0] == '+' ? 1 : 0)), text[0] == '-'};
}

std::string requested_fields(const PsArguments& ps) {
  if (static_cast<int>(ps.full) + static_cast<int>(ps.user_format) + static_cast<int>(!ps.formats.empty()) >
      1)
    throw Failure("only one of -f, u and -o can choose the columns");
  if (ps.user_format) return "user,pid,pcpu,pmem,vsz,rss,tname,stat,start_time,bsdtime,args";
  if (ps.full)
    return fmt::format("user=UID,pid,ppid,c,stime,tname,{},cmd", ps.bsd_style ? "stat,bsdtime" : "time");
  return fmt::format("{}", fmt::join(ps.formats, ","));
}

size_t requested_width(const PsArguments& ps) {
  const size_t width = ps.width != 0 ? ps.width : screen_width();
  return ps.wide == 0 ? width : ps.wide == 1 ? std::max<size_t>(width, 132) : kUnlimitedWidth;
}

}  // namespace

bool is_bsd_with_dash(std::string_view word) {
  const std::string_view letters = word.substr(0, word.find('o'));
  return starts_with(letters, "-") && letters.find_first_not_of("auwfx", 1) == std::string_view::npos &&
         std::count(letters.begin(), letters.end(), 'x') == 1;
}

ListingOptions make_listing_options(PsArguments ps) {
  ListingOptions listing;
  read_bsd_words(ps);
  Selection& selection = listing.selection;
  selection.select_all = ps.select_all;
  for_each_item(ps.pids, [&](const std::string& item) { selection.pids.insert(to_pid(item)); });
  for_each_item(ps.parents, [&](const std::string& item) { selection.parents.insert(to_pid(item)); });
  for_each_item(ps.users, [&](const std::string& item) { selection.users.insert(to_uid(item)); });
  for_each_item(ps.commands, [&](const std::string& item) { selection.commands.insert(item.substr(0, 15)); });
  for_each_item(ps.sort_keys,
                [&](const std::string& item) { listing.sort_keys.push_back(to_sort_key(item)); });

  if (const std::string list = requested_fields(ps); !list.empty() || !ps.formats.empty())
    listing.fields = parse_fields(list);
  listing.forest_indent = ps.forest ? " \\_ " : ps.hierarchy ? "  " : "";
  listing.layout = {requested_width(ps), !ps.no_headers};
  listing.has_ps_options = ps.bsd_style || ps.select_all || selection.has_criteria() ||
                           !listing.fields.empty() || !listing.forest_indent.empty();
  listing.default_fields = !listing.has_ps_options ? "pid,age,args"
                           : ps.bsd_style          ? "pid,tname,stat,bsdtime,args"
                                                   : "pid,tname,time,ucmd";
  return listing;
}

}  // namespace fastpaths
