// Builds the fixed part of a process title as the server's init_ps_display() does, and finds the backend type
// and the activity (the changing part, such as "SELECT") in an existing title.
#include "titles/title_text.h"

namespace fastpaths {
namespace {

constexpr std::string_view kProgramPrefix = "postgres: ";
constexpr std::string_view kClusterNameSeparator = ": ";
constexpr std::string_view kWalSender = "walsender";
constexpr std::string_view kBackgroundWorker = "background worker";

// The backend types whose titles begin with the name of the type.
constexpr std::array<std::string_view, 12> kTypesNamedInTitle{
    "archiver", "autovacuum launcher", "autovacuum worker", "background writer", "checkpointer",  "io worker",
    "logger",   "slotsync worker",     "startup",           "walreceiver",       "walsummarizer", "walwriter",
};

// Returns false, and leaves `text` unchanged, if it does not start with the prefix.
bool consume_prefix(std::string_view& text, std::string_view prefix) {
  if (!starts_with(text, prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

bool starts_with_word(std::string_view text, std::string_view word) {
  return starts_with(text, word) && (text.size() == word.size() || text[word.size()] == ' ');
}

// Whether the word is "[local]", or has the form "host(port)".
bool is_client_address(std::string_view word) {
  if (word == "[local]") return true;
  const size_t parenthesis = word.find('(');
  if (parenthesis == 0 || parenthesis == std::string_view::npos || word.back() != ')') return false;
  word.remove_suffix(1);
  const std::string_view port = word.substr(parenthesis + 1);
  return !port.empty() && port.find_first_not_of("0123456789") == std::string_view::npos;
}

// Returns the offset just after the client's address, or zero if the text has none. The search runs
// backwards, because the name of a role or a database can look like an address.
size_t end_of_client_address(std::string_view text) {
  for (size_t space = text.rfind(' '); space != std::string_view::npos; space = text.rfind(' ')) {
    const std::string_view last_word = text.substr(space + 1);
    if (is_client_address(last_word)) return text.size();
    text = text.substr(0, space);
  }
  return 0;
}

}  // namespace

void build_title_prefix(TitleLine& line, std::string_view cluster_name, const BackendIdentity& identity) {
  line.clear();
  line.append(kProgramPrefix);
  if (!cluster_name.empty()) {
    line.append(cluster_name);
    line.append(kClusterNameSeparator);
  }
  line.append(identity.process_name.view());
  if (identity.client.empty()) return;

  // The spaces are added by hand, because append_word() would add none after a name that ends in a space.
  if (!identity.process_name.empty()) line.append(" ");
  for (const Name* name : {&identity.usename, &identity.datname}) {
    if (name->empty()) continue;
    line.append(name->view());
    line.append(" ");
  }
  line.append(identity.client.view());
}

TitleParts parse_title(std::string_view title, std::string_view cluster_name) {
  // The part of the title after "postgres: cluster_name: ".
  std::string_view body = title;
  // A child that has not set its title yet still shows the postmaster's command line.
  if (!consume_prefix(body, kProgramPrefix)) return {/*backend_type=*/{}, title.size()};
  if (!cluster_name.empty() && consume_prefix(body, cluster_name))
    consume_prefix(body, kClusterNameSeparator);

  // The activity follows the first `name_length` bytes of the body and one space.
  const size_t body_offset = title.size() - body.size();
  const auto offset_after_name = [&](size_t name_length) {
    return std::min(body_offset + name_length + 1, title.size());
  };

  // Clients are recognized first, because a role can have the name of a backend type, such as "startup".
  const size_t address_end = end_of_client_address(body);
  if (address_end != 0) {
    const std::string_view type = starts_with_word(body, kWalSender) ? kWalSender : kClientBackend;
    return {type, offset_after_name(address_end)};
  }
  for (const std::string_view type : kTypesNamedInTitle) {
    if (starts_with_word(body, type)) return {type, offset_after_name(type.size())};
  }
  // A background worker can have any name, so we cannot tell where its activity begins.
  return {kBackgroundWorker, title.size()};
}

}  // namespace fastpaths
