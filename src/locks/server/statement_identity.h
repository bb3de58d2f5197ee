// Provides the key, the role and the text of the current top-level statement, under which its locks are
// recorded in the tables of the board (our shared memory segment).
#pragma once

#include "pg/compat.h"

namespace fastpaths {

// Returns the statement as the client sent it, with its constants. If the statement has not been through
// parse analysis, this is the whole query string. It is empty if the text is not known.
std::string_view current_statement_text();

// Returns the role that logged in, regardless of SET ROLE. For a parallel worker, it is the leader's role.
Oid statement_session_user();

// Returns the statement's key in the tables of queries and diagnoses. A parallel worker gets the key of its
// leader's statement.
QueryKey current_query_key();

// Adds the values to a row of the table of queries, and stores the current statement's text with that row.
// `epoch` is the epoch in which the values were counted. Each reset of the statistics starts a new epoch.
void add_to_query_table(const QueryKey& key, const QueryTable::Values& values, Epoch epoch,
                        EvictionPolicy policy);

}  // namespace fastpaths
