// Gathers the evidence for model/advice_rules.h from the catalog. It walks no tree twice.
#pragma once

#include "advice/findings.h"
#include "advice/server/partition_keys.h"
#include "pg/catalog.h"

namespace fastpaths {

class EvidenceGatherer {
 public:
  // Empty if it is about what has been dropped, and cannot be told without that.
  std::optional<Finding> finding_of(const DiagnosisKey& key, const DiagnosisTable::Values& values);

  // Zeroed unless the finding's rule names indexes.
  IndexUse index_use_of(const Finding& finding);

 private:
  bool describe_tree(const Diagnosis& diagnosis, Evidence& evidence);
  Oid describe_sample(Evidence& evidence);

  RootFinder roots_;
  PartitionKeys keys_;
  OidMap<int> partition_counts_;
  OidMap<int> index_counts_;
  OidMap<uint64_t> tree_locks_;
  OidMap<IndexUse> index_uses_;
};

// This server's settings, without anything that it has counted.
Workload blank_workload();

}  // namespace fastpaths
