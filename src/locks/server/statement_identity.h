// Whose the present statement is, and what it says, for the board's tables.
#pragma once

#include "pg/compat.h"

namespace fastpaths {

// As it was sent, for the log. It is the whole message if the statement has not been analyzed, and empty if
// it is not known.
std::string_view statement_text();

// The role that logged in, whichever it has become since.
Oid statement_session_user();

// A parallel worker's is its leader's.
QueryKey statement_key();

// Keeps its text too.
void add_to_queries(const QueryKey& key, const QueryTable::Values& values, Epoch epoch,
                    EvictionPolicy policy);

}  // namespace fastpaths
