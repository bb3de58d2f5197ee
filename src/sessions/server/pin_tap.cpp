// A buffer pin "spills" when it moves from the backend's small array to the PrivateRefCount hash table. The
// pin tap counts spills by replacing that table's key-copy function, which dynahash calls exactly once for
// each entry that it inserts.
#include "sessions/server/pin_tap.h"

#include "extension/core/globals.h"
#include "pg/private_table.h"

namespace fastpaths {
namespace {

PrivateTable private_ref_count;
AtomicValue<uint64_t>* pin_spill_counter;

void* count_spill_and_copy_key(void* destination, const void* key, Size /*key_size*/) {
  pin_spill_counter->increment();
  return memcpy(destination, key, sizeof(Buffer));
}

}  // namespace

[[gnu::cold]] void attach_pin_tap(AtomicValue<uint64_t>& spill_counter) {
  pin_spill_counter = &spill_counter;
  if (!kPinsCanBeTapped) return;
  private_ref_count = find_private_table("PrivateRefCount", /*key_size=*/sizeof(Buffer));
  if (private_ref_count.table != nullptr) return;

  // The flag is in shared memory, so only one process logs the failure.
  const bool is_first_failure = board.global_state().pin_tap_failed.exchange(1) == 0;
  if (is_first_failure)
    ereport(LOG_SERVER_ONLY, errmsg("pg_fastpaths cannot count spilled buffer pins on this server"),
            errdetail("The table of pins is not as expected. The pin counters will be NULL."));
}

[[gnu::cold]] void switch_pin_tap(bool on) {
  if (private_ref_count.table == nullptr) return;
  *private_ref_count.keycopy = on ? count_spill_and_copy_key : standard_callbacks().keycopy;
}

[[gnu::cold]] int64_t spilled_pins() {
  if (private_ref_count.table == nullptr) return kUnknown;
  return hash_get_num_entries(private_ref_count.table);
}

}  // namespace fastpaths
