// See whereabouts.h.
#include "advice/server/query_context.h"

#include "pg/catalog.h"

namespace fastpaths {
namespace {

// Keeps the only one that is offered or, of several, the only one that is likely.
template <class T>
class Choice {
 public:
  void offer(const T& candidate, bool is_likely) {
    if (is_likely || likely_ == 0) chosen_ = candidate;
    ++all_;
    likely_ += is_likely ? 1 : 0;
  }

  const T* chosen() const { return likely_ == 1 || all_ == 1 ? &chosen_ : nullptr; }

 private:
  T chosen_{};
  int all_ = 0;
  int likely_ = 0;
};

// Visits the objects of that catalog which depend on this one.
template <class Visit>
void for_each_dependent(Oid own_catalog, Oid object, Oid catalog, Visit visit) {
  OidMap<bool> seen;
  for_each_row(DependRelationId, DependReferenceIndexId,
               {{Anum_pg_depend_refclassid, own_catalog}, {Anum_pg_depend_refobjid, object}},
               [&](HeapTuple row) {
                 const auto& link = fields_of<FormData_pg_depend>(row);
                 if (link.classid == catalog && seen.insert(link.objid, true)) visit(link.objid);
               });
}

Vector<Oid> functions_named(const char* name) {
  Vector<Oid> functions;
  CatCList* rows = SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(name));
  for (int i = 0; i < rows->n_members; ++i)
    functions.push_back(fields_of<FormData_pg_proc>(&rows->members[i]->tuple).oid);
  ReleaseSysCacheList(rows);
  return functions;
}

bool is_in_sql(Oid function) {
  HeapTuple row = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
  if (row == nullptr) return false;
  const Oid language = fields_of<FormData_pg_proc>(row).prolang;
  ReleaseSysCache(row);
  return language == SQLlanguageId;
}

void name_function(const char* name, Oid target, RootFinder& roots, QueryContext& where) {
  where.function = quote_identifier(name);
  const Vector<Oid> functions = functions_named(name);
  if (functions.size() == 1 && get_func_prokind(functions[0]) == PROKIND_FUNCTION)
    where.signature =
        format_procedure_extended(functions[0], FORMAT_PROC_FORCE_QUALIFY | FORMAT_PROC_INVALID_AS_NULL);
  where.has_only_generic_plans = !kSqlFunctionsHaveCustomPlans && !functions.empty() &&
                                 std::all_of(functions.begin(), functions.end(), is_in_sql);
  Choice<std::pair<const char*, Oid>> triggers;
  for (const Oid function : functions)
    for_each_dependent(ProcedureRelationId, function, TriggerRelationId, [&](Oid id) {
      for_each_row(TriggerRelationId, TriggerOidIndexId, Anum_pg_trigger_oid, id, [&](HeapTuple row) {
        const auto& trigger = fields_of<FormData_pg_trigger>(row);
        if (trigger.tgfoid == function && !OidIsValid(trigger.tgparentid))
          triggers.offer({pstrdup(NameStr(trigger.tgname)), trigger.tgrelid},
                         roots.of(trigger.tgrelid) == target);
      });
    });
  if (const auto* trigger = triggers.chosen()) {
    where.trigger_table = relation_name(trigger->second);
    if (where.trigger_table != nullptr) where.trigger = quote_identifier(trigger->first);
  }
}

// A foreign key depends on the columns of both its tables.
void name_foreign_key(Oid table, Oid target, RootFinder& roots, QueryContext& where) {
  Choice<std::tuple<const char*, Oid, Oid>> keys;
  for_each_dependent(RelationRelationId, table, ConstraintRelationId, [&](Oid id) {
    for_each_row(ConstraintRelationId, ConstraintOidIndexId, Anum_pg_constraint_oid, id, [&](HeapTuple row) {
      const auto& key = fields_of<FormData_pg_constraint>(row);
      if (key.contype == CONSTRAINT_FOREIGN && !OidIsValid(key.conparentid))
        keys.offer({pstrdup(NameStr(key.conname)), key.conrelid, key.confrelid},
                   roots.of(key.conrelid == table ? key.confrelid : key.conrelid) == target);
    });
  });
  if (keys.chosen() == nullptr) return;
  const auto [name, referencing, referenced] = *keys.chosen();
  where.referencing = relation_name(referencing);
  where.referenced = relation_name(referenced);
  if (where.referencing != nullptr && where.referenced != nullptr) where.foreign_key = quote_identifier(name);
}

}  // namespace

const char* role_name(Oid role) {
  const char* name = GetUserNameFromId(role, true);
  return name != nullptr ? quote_identifier(name) : nullptr;
}

QueryContext query_context_of(const Diagnosis& diagnosis, RootFinder& roots) {
  const Origin& origin = diagnosis.origin;
  const Oid target = OidIsValid(origin.target) ? roots.of(origin.target) : InvalidOid;
  QueryContext where{};
  where.view = relation_name(diagnosis.view);
  where.target = relation_name(target);
  where.is_foreign_key_check = origin.is_foreign_key_check != 0;
  if (where.is_foreign_key_check && OidIsValid(diagnosis.root))
    name_foreign_key(diagnosis.root, target, roots, where);
  if (const std::string_view name = origin.function.view(); !name.empty())
    name_function(pnstrdup(name.data(), name.size()), target, roots, where);
  return where;
}

}  // namespace fastpaths
