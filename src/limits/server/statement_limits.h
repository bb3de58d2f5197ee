// Counts, in a backend, the statements that overflow the cache of subtransactions or write large temporary
// files. The process must be attached to the board, our shared memory segment.
#pragma once

namespace fastpaths {

// Called when a statement has ended or failed, while its text is still known.
void check_statement_limits();

// Called before a subtransaction commits or aborts.
void check_subtransaction_limit();

// Called when the executor starts in a serializable transaction.
void note_serializable_transaction();

}  // namespace fastpaths
