// Turns a diagnosis into the evidence that the rules of the advice need. A diagnosis is a backend's record of
// why a statement ran out of fast-path slots or lock table entries, and has only OIDs and counts. The names,
// partition keys and indexes are read from the catalogs. The result is a Finding: the evidence, together with
// the rule that applies to it.
#pragma once

#include "advice/findings.h"
#include "advice/server/partition_keys.h"
#include "pg/catalog.h"

namespace fastpaths {

// One gatherer should serve all diagnoses in one call of an SQL function. It caches its results, so that a
// large partition tree is not walked again for each statement.
class EvidenceGatherer {
 public:
  // Returns nothing if the advice would need a table or a database that has been dropped.
  std::optional<Finding> make_finding(const DiagnosisKey& key, const DiagnosisTable::Values& values);

  // Returns a zeroed struct if the finding is about a system catalog, or if its rule lists no indexes.
  IndexUsage index_usage(const Finding& finding);

 private:
  // These two fill in the evidence, and return the OID for Evidence::table. examine_tree() is for a diagnosis
  // about a partitioned table or an inheritance parent, and returns nothing if that table no longer exists.
  // examine_example_relation() is for any other diagnosis, which records one of the locked relations as an
  // example.
  std::optional<Oid> examine_tree(const Diagnosis& diagnosis, Evidence& evidence);
  Oid examine_example_relation(Evidence& evidence);

  RootFinder roots_;
  PartitionKeys partition_keys_;

  // These caches are keyed by the OID of a table.
  OidMap<int> partition_counts_;
  OidMap<int> index_counts_;
  OidMap<uint64_t> whole_tree_locks_;
  OidMap<IndexUsage> index_usages_;
};

// Returns a Workload that has this server's settings, and no counts.
Workload workload_with_server_settings();

}  // namespace fastpaths
