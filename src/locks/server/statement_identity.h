// Provides the key, the role and the text of the current top-level statement, under which its locks are
// recorded in the tables of the board (our shared memory segment).
#pragma once

#include "history/server/stored_text.h"
#include "pg/compat.h"

namespace fastpaths {

// Returns the statement as the client sent it, with its constants. If the statement has not been through
// parse analysis, this is the whole query string. It is empty if the text is not known.
std::string_view current_statement_text();

// Returns the current statement without the other statements of its query string. The result is empty if
// there is no safe way to tell which statement is running.
SentText isolate_current_statement();

// Returns the role that logged in, regardless of SET ROLE. For a parallel worker, it is the leader's role.
Oid statement_session_user();

// Returns the statement's key in the tables of queries and diagnoses. A parallel worker gets the key of its
// leader's statement.
QueryKey current_query_key();

// Stores a text of the current statement, unless another process is writing to the cell.
void store_text_in_cell(QueryTextCell& cell, const QueryKey& key, const StoredText& stored,
                        uint64_t fingerprint);

// A statement without a query id is identified by the hash of its normalized text.
StatementRef identify_statement(uint64_t query_id, const SentText& text);

// Stores the text of this session's statement for a cell of the table of errors or of limits, unless the cell
// has it already. `key_hash` identifies the cell's key.
void store_statement_in_cell(QueryTextCell& cell, StatementRef statement, const SentText& text,
                             uint64_t key_hash);

// Adds the values to a row of the table of queries, and stores the current statement's text with that row.
// `epoch` is the epoch in which the values were counted. Each reset of the statistics starts a new epoch.
void add_to_query_table(const QueryKey& key, const QueryTable::Values& values, Epoch epoch,
                        EvictionPolicy policy);

}  // namespace fastpaths
