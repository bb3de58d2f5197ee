// Declares the one implementation of the advice, which pg_fast_advice(), pg_fastps --advice and the report
// share.
#pragma once

#include "advice/advice_input.h"
#include "advice/advice_reader.h"

namespace fastpaths {

// Both return their rows with the worst first. The second has only the rows about fast-path slots and the
// shared lock table.
AdviceRows advise(const AdviceInput& input, AdviceReader& reader);
AdviceRows advise_on_locks(const AdviceInput& input, AdviceReader& reader);

// Returns a sentence if part of the timeline has no rows in the other series, and otherwise null.
const char* describe_missing_series(const HistoryData& data);

// Returns a sentence for each thing that the advice could not see in the window.
TempVector<const char*> list_blind_spots(const HistoryData& data);

}  // namespace fastpaths
