// Classifies an error by its SQLSTATE and its untranslated format string, so lc_messages does not matter.
#include "errors/error_kinds.h"

namespace fastpaths {

ErrorKind classify_error(std::string_view sqlstate, std::string_view message, std::string_view source_file) {
  const auto mentions = [&](std::string_view words) { return message.find(words) != std::string_view::npos; };

  // RAISE and the foreign data wrappers pass on a finished message, with any SQLSTATE. Such an error says
  // nothing about this server.
  if (message == "%s" || source_file == "pl_exec.c") return kOtherError;

  if (mentions("due to conflict with recovery")) return kRecoveryConflictError;
  if (sqlstate == "40P01") return kDeadlockError;
  if (sqlstate == "55P03" && mentions("due to lock timeout")) return kLockTimeoutError;
  if (sqlstate == "57014" && mentions("due to statement timeout")) return kStatementTimeoutError;
  if (sqlstate == "25P03" || sqlstate == "25P04") return kTransactionTimeoutError;
  if (sqlstate == "53300") {
    if (mentions("too many connections for")) return kConnectionLimitError;
    return mentions("max_wal_senders") ? kOtherError : kServerFullError;
  }
  if (message == "out of shared memory" && source_file == "lock.c") return kLockTableFullError;
  if (message == "out of shared memory" && source_file == "predicate.c") return kPredicateLocksFullError;
  if (sqlstate == "54000" && (mentions("to avoid wraparound") || mentions("multixact \"members\" limit")))
    return kWraparoundError;

  // These are insufficient_resources, disk_full, out_of_memory, io_error, data_corrupted and index_corrupted.
  for (const std::string_view fault : {"53000", "53100", "53200", "58030", "XX001", "XX002"}) {
    if (sqlstate == fault) return kServerFaultError;
  }
  return kOtherError;
}

}  // namespace fastpaths
