// Writes the phrases about root blockers that several kinds of advice share.
#include "advice/root_phrases.h"

namespace fastpaths {
namespace {

const char* readable_object_text(std::string_view text, const BlameGroup& root,
                                 const AdviceContext& context) {
  if (text.empty() || !context.reader.may_see_names_in(root.object_datid)) return nullptr;
  return temporary_string(context.reader.convert(text, root.encoding, root.charset));
}

}  // namespace

const char* describe_root(const BlameGroup& root) {
  if (root.root_kind == kUnknownRoot) return "a session that could not be identified";
  if (root.root_kind == kPreparedRoot)
    return root.prepared_xid != 0 ? format("the prepared transaction %u", root.prepared_xid)
                                  : "a prepared transaction";
  if (root.backend_type == kStartupProcess) return "WAL replay";
  return describe_process(root.pid, root.application_name, root.usename, root.datname, root.backend_type);
}

const char* root_object(const BlameGroup& root) {
  const char* client = client_object(root.application_name, root.usename);
  if (client != nullptr || root.backend_type.empty()) return client;
  return temporary_string(root.backend_type);
}

const char* awaited_name(const BlameGroup& root, const AdviceContext& context) {
  return readable_object_text(root.object, root, context);
}

const char* awaited_description(const BlameGroup& root, const AdviceContext& context) {
  return readable_object_text(root.waits_for, root, context);
}

const char* main_awaited_name(const BlameCause& cause, const AdviceContext& context) {
  const char* name_by_oid = nullptr;
  for (const BlamedRoot& root : cause.roots) {
    const char* name = awaited_name(*root.group, context);
    if (name != nullptr && !starts_with(name, "relation ")) return name;
    if (name_by_oid == nullptr) name_by_oid = name;
  }
  return name_by_oid;
}

const char* list_awaited_objects(const BlameCause& cause, const AdviceContext& context) {
  constexpr size_t kMaxListedObjects = 3;
  constexpr size_t kMaxExaminedRoots = 100;
  Tally<std::string_view> objects;
  for (size_t i = 0; i < std::min(cause.roots.size(), kMaxExaminedRoots); ++i) {
    const char* description = awaited_description(*cause.roots[i].group, context);
    if (description != nullptr) objects.add(description, cause.roots[i].ms);
  }
  const auto largest = objects.largest(kMaxListedObjects);
  TempVector<const char*> descriptions;
  for (const auto& [description, ms] : largest) {
    if (ms * 10 >= largest.front().second) descriptions.push_back(temporary_string(description));
  }
  if (!descriptions.empty()) return list_text(descriptions);
  const bool is_pin_wait = !cause.roots.empty() && cause.roots.front().group->wait_kind == kPinWait;
  return is_pin_wait ? "a buffer pin" : "locks";
}

const char* describe_locking_statements(const BlameGroup& root, const AdviceContext& context) {
  // A dump begins with many reads of the catalogs, which explain nothing.
  if (is_dump_application(root.application_name)) return nullptr;
  TempVector<const char*> texts;
  for (const uint64_t hash : root.locking_statements) {
    const std::string_view text = context.text_of({root.userid, root.datid, {hash, /*has_query_id=*/0}});
    if (!text.empty()) texts.push_back(quote_statement(text));
  }
  if (texts.empty()) return nullptr;
  return format("Earlier in that transaction, it took locks with %s.", list_text(texts));
}

const char* describe_activity(const BlamedRoot& root, const AdviceContext& context) {
  const std::string_view statement = context.text_of(root.statement());
  if (statement.empty()) return "";
  if (root.group->state == kActive) return format(", which was running %s", quote_statement(statement));
  return format(", which was %s after %s", temporary_string(root.group->state), quote_statement(statement));
}

const BlamedRoot* find_present_root(const BlameCause& cause, const AdviceContext& context) {
  // The roots are in the order of their cost, and one process can be several of them.
  const BlamedRoot* present = nullptr;
  for (const BlamedRoot& root : cause.roots) {
    if (root.group->pid == 0 || !context.is_still_blocking(root.group->pid, root.last_seen())) continue;
    const bool is_later_sample = present != nullptr && present->group->pid == root.group->pid &&
                                 root.last_seen() > present->last_seen();
    if (present == nullptr || is_later_sample) present = &root;
  }
  return present;
}

const char* guarded_signal_sql(const char* function, int32_t pid, const char* start_column, Timestamp seen_at,
                               const char* condition) {
  const int64_t unix_ms = seen_at / 1000 + kUnixSecondsAtTimestampZero * 1000;
  return format(
      "SELECT %s(pid) FROM pg_stat_activity WHERE pid = %d AND %s AND %s < to_timestamp(%lld.%03d);",
      function, pid, condition, start_column, static_cast<long long>(unix_ms / 1000),
      static_cast<int>(unix_ms % 1000));
}

}  // namespace fastpaths
