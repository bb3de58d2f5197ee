// Our parser, planner, executor, utility and transaction hooks. They pass what the server is doing on to
// `backend`.
#pragma once

namespace fastpaths {

// Called from _PG_init.
void install_statement_hooks();

}  // namespace fastpaths
