// The hooks through which a statement passes: they tell its query id, its command tag, its phase and its
// plan.
#pragma once

namespace fastpaths {

void install_query_hooks();

}  // namespace fastpaths
