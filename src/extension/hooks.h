// Installs our parser, planner, executor, utility and transaction hooks. They report what the server is doing
// to the global `backend`, which tracks this process's statements and locks.
#pragma once

namespace fastpaths {

// Called from _PG_init.
void install_statement_hooks();

}  // namespace fastpaths
