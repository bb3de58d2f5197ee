// See pin_tap.h.
#include "sessions/server/pin_tap.h"

#include "extension/core/globals.h"
#include "pg/private_table.h"

namespace fastpaths {
namespace {

PrivateTable pins;
AtomicValue<uint64_t>* counter;

void* on_spill(void* entry, const void* buffer, Size /*size*/) {
  counter->increment();
  return memcpy(entry, buffer, sizeof(Buffer));
}

}  // namespace

void attach_pin_tap(AtomicValue<uint64_t>& spills) {
  counter = &spills;
  if (!kPinsCanBeTapped) return;
  pins = find_private_table("PrivateRefCount", sizeof(Buffer));
  if (pins.table == nullptr && board.shared().pin_tap_failed.exchange(1) == 0)
    ereport(LOG_SERVER_ONLY, errmsg("pg_fastpaths cannot count spilled buffer pins on this server"),
            errdetail("The table of pins is not as expected. The pin counters will be NULL."));
}

void switch_pin_tap(bool on) {
  if (pins.table != nullptr) *pins.keycopy = on ? on_spill : standard_callbacks().keycopy;
}

int64_t spilled_pins() { return pins.table != nullptr ? hash_get_num_entries(pins.table) : kUnknown; }

}  // namespace fastpaths
