// Makes two look-ups of every statement cheaper, which pays for what we add to it.
#pragma once

namespace fastpaths {

// Changes the callbacks of the backend's private tables of open relations and of portals, where those are as
// expected. Once, and only while no scan of either can be under way.
void install_shortcuts();

}  // namespace fastpaths
