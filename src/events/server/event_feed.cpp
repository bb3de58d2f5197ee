// Has the collector (our sampling background worker) add events to the activity history: those that the
// backends have sent, and the start, the promotion and the reloads of the server.
#include "extension/core/globals.h"
#include "history/normalize.h"
#include "history/server/history_feed.h"
#include "pg/containers.h"

namespace fastpaths {
namespace {

void add_server_event(EventKind kind, Timestamp at, std::string_view detail, const HistoryWriter& writer) {
  Event event{};
  event.at = std::max<Timestamp>(at, 0);
  event.kind = kind;
  event.detail = detail;
  writer.store.add_event(event);
}

// ---- Reloads ----

// One hash for each setting with its value. The values themselves are not kept, because some are passwords.
struct SettingHashes {
  Timestamp loaded_at;
  size_t count;
  std::array<uint64_t, 4096> sorted;
};

SettingHashes* setting_hashes;

uint64_t hash_of_setting(const config_generic& setting) {
  const char* value = GetConfigOption(setting.name, /*missing_ok=*/true, /*restrict_privileged=*/false);
  return hash_of_text(format("%s=%s", setting.name, value != nullptr ? value : ""));
}

void remember_settings() {
  setting_hashes->loaded_at = PgReloadTime;
  setting_hashes->count = 0;
  for (const config_generic* setting : all_settings()) {
    if (setting_hashes->count == setting_hashes->sorted.size()) break;
    setting_hashes->sorted[setting_hashes->count] = hash_of_setting(*setting);
    ++setting_hashes->count;
  }
  std::sort(setting_hashes->sorted.begin(), setting_hashes->sorted.begin() + setting_hashes->count);
}

// The value of a string may be secret, and that of a number with a unit would be misread without the unit.
const char* describe_setting(const config_generic& setting) {
  if (setting.vartype == PGC_STRING || (setting.flags & GUC_UNIT) != 0) return setting.name;
  return format("%s = %s", setting.name,
                GetConfigOption(setting.name, /*missing_ok=*/false, /*restrict_privileged=*/false));
}

const char* list_changed_settings() {
  constexpr size_t kMaxListBytes = 300;
  const auto old_begin = setting_hashes->sorted.begin();
  const char* list = nullptr;
  for (const config_generic* setting : all_settings()) {
    if (std::binary_search(old_begin, old_begin + setting_hashes->count, hash_of_setting(*setting))) continue;
    if (list != nullptr && strlen(list) > kMaxListBytes) return format("changed %s and more", list);
    list = list == nullptr ? describe_setting(*setting) : format("%s, %s", list, describe_setting(*setting));
  }
  return list != nullptr ? format("changed %s", list) : "";
}

void add_reload_event(const HistoryWriter& writer) {
  if (setting_hashes == nullptr) {
    setting_hashes = allocate_forever<SettingHashes>(1);
    remember_settings();
  }
  if (setting_hashes->loaded_at == PgReloadTime) return;
  add_server_event(kReloadEvent, PgReloadTime, list_changed_settings(), writer);
  remember_settings();
}

// ---- The start and the promotion ----

void add_start_and_promotion_events(const HistoryWriter& writer) {
  EventExchange& exchange = board.event_exchange();
  if (exchange.has_stored_start.get() == 0) {
    exchange.has_stored_start.set(1);
    add_server_event(kStartEvent, board.header().created_at, "PostgreSQL " PG_VERSION, writer);
  }
  // The end of crash recovery is no promotion.
  if (RecoveryInProgress()) {
    if (GetRecoveryState() == RECOVERY_STATE_ARCHIVE) exchange.is_standby.set(1);
  } else if (exchange.is_standby.get() != 0) {
    exchange.is_standby.set(0);
    add_server_event(kPromotionEvent, writer.now, format("timeline %u", GetWALInsertionTimeLine()), writer);
  }
}

// ---- The backends' events ----

void add_backend_event(const EventNote& note, const HistoryWriter& writer) {
  const EventStatement& statement = note.statement;
  Event event{};
  event.at = std::max<Timestamp>(note.at, 0);
  event.kind = statement.kind;
  event.pid = note.pid;
  event.userid = note.userid;
  event.datid = note.datid;
  event.query_id = statement.query_id;
  event.text_hash = statement.text.empty() ? 0 : hash_of_text(statement.text.view());
  event.encoding = note.encoding;
  event.charset = note.charset.view();
  event.datname = note.datname.view();
  event.usename = note.usename.view();
  event.application_name = note.application_name.view();
  event.detail = statement.detail.view();
  writer.store.add_event(event);
  writer.add_text_if_allowed({event.text_key(), event.encoding, event.charset, statement.text.view()});
}

void take_events(const HistoryWriter& writer) {
  add_start_and_promotion_events(writer);
  add_reload_event(writer);

  EventExchange& exchange = board.event_exchange();
  const uint64_t first_seq = exchange.last_stored_seq.get();
  uint64_t stored_count = 0;
  const uint64_t last_seq = exchange.notes.ring().consume_after(first_seq, [&](const EventNote& note) {
    add_backend_event(note, writer);
    ++stored_count;
  });
  exchange.last_stored_seq.set(last_seq);
  if (stored_count < last_seq - first_seq)
    writer.store.count_dropped_events(last_seq - first_seq - stored_count);
  if (!settings.track_query_text) exchange.notes.ring().erase_up_to(last_seq);
}

void take_events_and_count_omitted(const HistoryWriter& writer) {
  take_events(writer);
  for (uint32_t kind = 0; kind < kEventKindCount; ++kind) {
    const uint64_t count = board.event_exchange().omitted[kind].get_and_clear();
    if (count == 0) continue;
    const char* detail = format("%llu more in the last second, which were only counted", Count{count});
    add_server_event(static_cast<EventKind>(kind), writer.now - 1, detail, writer);
  }
}

}  // namespace

extern const HistoryFeed kEventFeed{take_events, take_events_and_count_omitted};

}  // namespace fastpaths
