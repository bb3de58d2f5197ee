// Declares the advice about subtransactions and MultiXacts. The server keeps both in small caches, for which
// backends queue when many lookups are needed.
#pragma once

#include "advice/holders.h"

namespace fastpaths {

void add_subtransaction_advice(const TempVector<Holder>& holders, const AdviceContext& context,
                               AdviceRows& rows);
void add_multixact_advice(const AdviceContext& context, AdviceRows& rows);

}  // namespace fastpaths
