// Declares the advice about client connections: a server that is full, and clients that connect too often.
#pragma once

#include "advice/advice_context.h"

namespace fastpaths {

void add_connection_advice(const AdviceContext& context, AdviceRows& rows);

}  // namespace fastpaths
