// See title_text.h.
#include "titles/title_text.h"

namespace fastpaths {
namespace {

constexpr std::string_view kProgram = "postgres: ";
constexpr std::string_view kWalSender = "walsender";

constexpr std::array<std::string_view, 12> kAuxiliaryTypes{"archiver",
                                                           "autovacuum launcher",
                                                           "autovacuum worker",
                                                           "background writer",
                                                           "checkpointer",
                                                           "io worker",
                                                           "logger",
                                                           "slotsync worker",
                                                           "startup",
                                                           "walreceiver",
                                                           "walsummarizer",
                                                           "walwriter"};

bool take_prefix(std::string_view& text, std::string_view prefix) {
  if (!starts_with(text, prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

bool starts_with_word(std::string_view text, std::string_view word) {
  return take_prefix(text, word) && (text.empty() || text[0] == ' ');
}

// "[local]", or "host(port)".
bool is_client_address(std::string_view word) {
  const size_t open = word.find('(');
  return word == "[local]" ||
         (open != 0 && open != std::string_view::npos && open + 2 < word.size() &&
          word.find_first_not_of("0123456789", open + 1) == word.size() - 1 && word.back() == ')');
}

// Where the last word that is a client's address ends, or 0. The last, since a role's name can look like one.
size_t end_of_client_address(std::string_view text) {
  for (size_t blank = text.rfind(' '); blank != std::string_view::npos; blank = text.rfind(' ')) {
    if (is_client_address(text.substr(blank + 1))) return text.size();
    text = text.substr(0, blank);
  }
  return 0;
}

}  // namespace

void start_title(TitleLine& line, std::string_view cluster_name, const BackendIdentity& owner) {
  line.clear();
  line.append(kProgram);
  if (!cluster_name.empty()) {
    line.append(cluster_name);
    line.append(": ");
  }
  line.append(owner.process_name.view());
  if (owner.client.empty()) return;
  // Not append_word: a name may itself end in a blank.
  if (!owner.process_name.empty()) line.append(" ");
  for (const Name* name : {&owner.usename, &owner.datname}) {
    if (name->empty()) continue;
    line.append(name->view());
    line.append(" ");
  }
  line.append(owner.client.view());
}

TitleParts parse_title(std::string_view title, std::string_view cluster_name) {
  std::string_view rest = title;
  // A child that has not named itself yet still shows the postmaster's command line.
  if (!take_prefix(rest, kProgram)) return {{}, title.size()};
  if (!cluster_name.empty() && take_prefix(rest, cluster_name)) take_prefix(rest, ": ");
  const auto after = [&](size_t length) {
    return std::min(title.size(), title.size() - rest.size() + length + 1);
  };

  // Clients first, since a role may be named like a helper.
  if (const size_t end = end_of_client_address(rest))
    return {starts_with_word(rest, kWalSender) ? kWalSender : kClientBackend, after(end)};
  for (const std::string_view type : kAuxiliaryTypes)
    if (starts_with_word(rest, type)) return {type, after(type.size())};
  return {"background worker", title.size()};
}

}  // namespace fastpaths
