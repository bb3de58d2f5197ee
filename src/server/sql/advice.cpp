// pg_fast_lock_advice: looks up the names that the rules' words need.
#include "board/statistics.h"
#include "server/pg/catalog.h"
#include "server/sql/evidence.h"
#include "server/sql/function.h"
#include "server/sql/unused_indexes.h"

namespace fastpaths {
namespace {

constexpr size_t kMostIndexesNamed = 50;

const char* list_names(const Vector<Oid>& indexes) {
  StringInfoData names;
  initStringInfo(&names);
  size_t named = 0;
  for (const Oid index : indexes)
    if (const char* name = named < kMostIndexesNamed ? relation_name(index) : nullptr)
      appendStringInfo(&names, named++ == 0 ? "%s" : ", %s", name);
  if (named < indexes.size()) appendStringInfo(&names, " and %zu more", indexes.size() - named);
  return names.data;
}

IndexUse index_use_of(Oid root) {
  IndexUse use{};
  use.is_standby = RecoveryInProgress();
  if (use.is_standby) return use;
  const UnusedIndexes unused = find_unused_indexes(root);
  if (unused.counted_since != 0) use.counted_since = pstrdup(timestamptz_to_str(unused.counted_since));
  if (!unused.is_long_enough)
    use.lacking_age = GetConfigOptionByName("pg_fastpaths.unused_index_age", nullptr, false);
  if (!unused.indexes.empty()) use.unused = list_names(unused.indexes);
  use.is_partitioned = get_rel_relkind(root) == RELKIND_PARTITIONED_TABLE;
  return use;
}

// Null if it has been dropped meanwhile.
const char* name_of_object(const Finding& finding) {
  if (finding.rule->setting != nullptr) return finding.rule->setting;
  if (finding.evidence.scope != Scope::kOtherDatabase) return relation_name(finding.object);
  const char* name = get_database_name(finding.object);
  return name != nullptr ? quote_identifier(name) : nullptr;
}

}  // namespace

SQL_FUNCTION(pg_fast_lock_advice_v1) {
  Rows rows(fcinfo);
  if (!board.lock_tap_works()) return Rows::done();
  const Workload workload{total_counts(board), board.level(), kSlotsFollowSetting};
  for (const Finding& finding : find_causes(workload)) {
    const char* name = name_of_object(finding);
    if (name == nullptr) continue;
    const int indexes = OidIsValid(finding.table) ? count_indexes(finding.table) : 0;
    const Subject subject{finding, workload, name, indexes, psprintf};
    const IndexUse use = finding.rule->names_unused_indexes ? index_use_of(finding.object) : IndexUse{};
    rows.text(kind_of(subject))
        .text(name)
        .bigint(finding.evidence.overflows)
        .text(advice_for(subject, use))
        .emit();
  }
  return Rows::done();
}

}  // namespace fastpaths
