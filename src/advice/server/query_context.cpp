// Works out from the catalogs which trigger or foreign key a query ran for. The backend that ran the query
// has recorded only the bare name of a function, or the fact that the query checked a foreign key. Several
// objects may match, and an object is named only if the match is unambiguous.
#include "advice/server/query_context.h"

#include "pg/catalog.h"

namespace fastpaths {
namespace {

// Chooses among candidates. The match is the only candidate or, if there are several, the only likely one.
template <class T>
class UniqueMatch {
 public:
  void add_candidate(const T& candidate, bool is_likely) {
    if (is_likely || likely_count_ == 0) best_ = candidate;
    ++candidate_count_;
    if (is_likely) ++likely_count_;
  }

  // Returns null if there is no candidate, or if the choice is ambiguous.
  const T* match() const { return candidate_count_ == 1 || likely_count_ == 1 ? &best_ : nullptr; }

 private:
  T best_{};
  int candidate_count_ = 0;
  int likely_count_ = 0;
};

// Calls visit(oid) once for each object in `dependent_catalog` that pg_depend lists as depending on `object`.
template <class Visit>
void for_each_dependent(Oid object_catalog, Oid object, Oid dependent_catalog, Visit visit) {
  OidMap<bool> visited;
  const auto visit_row = [&](HeapTuple row) {
    const auto& dependency = fields_of<FormData_pg_depend>(row);
    if (dependency.classid != dependent_catalog) return;
    const bool is_first_visit = visited.insert(dependency.objid, true);
    if (is_first_visit) visit(dependency.objid);
  };
  for_each_catalog_row(DependRelationId, DependReferenceIndexId,
                       {{Anum_pg_depend_refclassid, object_catalog}, {Anum_pg_depend_refobjid, object}},
                       visit_row);
}

// Returns the functions with this name, in any schema and with any arguments.
Vector<Oid> functions_named(const char* name) {
  Vector<Oid> functions;
  CatCList* rows = SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(name));
  for (int i = 0; i < rows->n_members; ++i)
    functions.push_back(fields_of<FormData_pg_proc>(&rows->members[i]->tuple).oid);
  ReleaseSysCacheList(rows);
  return functions;
}

bool is_written_in_sql(Oid function) {
  HeapTuple row = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
  if (row == nullptr) return false;
  const Oid language = fields_of<FormData_pg_proc>(row).prolang;
  ReleaseSysCache(row);
  return language == SQLlanguageId;
}

// Looks for the trigger that calls one of the functions. If several triggers do, it prefers the trigger on
// `written_root`, the table that the client's statement writes to.
void identify_trigger(const Vector<Oid>& functions, Oid written_root, RootFinder& roots,
                      QueryContext& context) {
  struct Candidate {
    const char* name;
    Oid table;
  };
  UniqueMatch<Candidate> triggers;
  for (const Oid function : functions) {
    const auto consider_row = [&](HeapTuple row) {
      const auto& trigger = fields_of<FormData_pg_trigger>(row);
      const bool is_copy_on_partition = OidIsValid(trigger.tgparentid);
      if (trigger.tgfoid != function || is_copy_on_partition) return;
      const bool is_likely = roots.root_of(trigger.tgrelid) == written_root;
      triggers.add_candidate({pstrdup(NameStr(trigger.tgname)), trigger.tgrelid}, is_likely);
    };
    for_each_dependent(ProcedureRelationId, function, TriggerRelationId, [&](Oid trigger_oid) {
      for_each_catalog_row(TriggerRelationId, TriggerOidIndexId, Anum_pg_trigger_oid, trigger_oid,
                           consider_row);
    });
  }

  const Candidate* match = triggers.match();
  if (match == nullptr) return;
  context.trigger_table = relation_name(match->table);
  if (context.trigger_table != nullptr) context.trigger = quote_identifier(match->name);
}

void identify_function(const char* name, Oid written_root, RootFinder& roots, QueryContext& context) {
  context.function = quote_identifier(name);
  const Vector<Oid> functions = functions_named(name);
  if (functions.size() == 1 && get_func_prokind(functions[0]) == PROKIND_FUNCTION) {
    context.function_signature =
        format_procedure_extended(functions[0], FORMAT_PROC_FORCE_QUALIFY | FORMAT_PROC_INVALID_AS_NULL);
  }
  context.has_only_generic_plans = !kSqlFunctionsHaveCustomPlans && !functions.empty() &&
                                   std::all_of(functions.begin(), functions.end(), is_written_in_sql);
  identify_trigger(functions, written_root, roots, context);
}

// Looks for the foreign key whose check read `checked_table`. That table can be on either side, and pg_depend
// links a foreign key to both of its tables. If several foreign keys match, it prefers the key whose other
// table is `written_root`, the table that the client's statement writes to.
void identify_foreign_key(Oid checked_table, Oid written_root, RootFinder& roots, QueryContext& context) {
  struct Candidate {
    const char* name;
    Oid referencing_table;
    Oid referenced_table;
  };
  UniqueMatch<Candidate> foreign_keys;
  const auto consider_row = [&](HeapTuple row) {
    const auto& key = fields_of<FormData_pg_constraint>(row);
    const bool is_copy_for_partition = OidIsValid(key.conparentid);
    if (key.contype != CONSTRAINT_FOREIGN || is_copy_for_partition) return;
    const Oid other_table = key.conrelid == checked_table ? key.confrelid : key.conrelid;
    const bool is_likely = roots.root_of(other_table) == written_root;
    foreign_keys.add_candidate({pstrdup(NameStr(key.conname)), key.conrelid, key.confrelid}, is_likely);
  };
  for_each_dependent(RelationRelationId, checked_table, ConstraintRelationId, [&](Oid constraint) {
    for_each_catalog_row(ConstraintRelationId, ConstraintOidIndexId, Anum_pg_constraint_oid, constraint,
                         consider_row);
  });

  const Candidate* match = foreign_keys.match();
  if (match == nullptr) return;
  context.referencing_table = relation_name(match->referencing_table);
  context.referenced_table = relation_name(match->referenced_table);
  if (context.referencing_table != nullptr && context.referenced_table != nullptr)
    context.foreign_key = quote_identifier(match->name);
}

}  // namespace

const char* quoted_role_name(Oid role) {
  const char* name = GetUserNameFromId(role, /*noerr=*/true);
  return name != nullptr ? quote_identifier(name) : nullptr;
}

QueryContext find_query_context(const Diagnosis& diagnosis, RootFinder& roots) {
  const QueryOrigin& origin = diagnosis.origin;
  // This is the table that the client's statement writes to or, for a partition, the root of its tree.
  const Oid written_root =
      OidIsValid(origin.written_table) ? roots.root_of(origin.written_table) : InvalidOid;

  QueryContext context{};
  context.view = relation_name(diagnosis.view);
  context.written_table = relation_name(written_root);
  context.is_foreign_key_check = origin.is_foreign_key_check != 0;
  if (context.is_foreign_key_check && OidIsValid(diagnosis.root))
    identify_foreign_key(diagnosis.root, written_root, roots, context);
  const std::string_view function = origin.function.view();
  if (!function.empty())
    identify_function(pnstrdup(function.data(), function.size()), written_root, roots, context);
  return context;
}

}  // namespace fastpaths
