// The callbacks for the ends of transactions. They also reach workers, which do not authenticate.
#pragma once

namespace fastpaths {

void install_transaction_hooks();

}  // namespace fastpaths
