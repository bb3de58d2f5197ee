// Lets a backend remember the statements of its open transaction that wrote or took a lock.
// board/locking_statements.h describes where they are kept.
#pragma once

namespace fastpaths {

// Called at the end of such a statement. Returns false, and does nothing, unless the statement is part of a
// transaction block.
bool remember_locking_statement(bool is_read);

// Keeps the current statement out of the LockingStatements.
void note_rollback_to_savepoint();

}  // namespace fastpaths
