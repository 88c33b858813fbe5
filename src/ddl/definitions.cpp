#include "colocate/ddl/definitions.hpp"

#include "colocate/pg/names.hpp"
#include "colocate/pg/scan.hpp"
#include "colocate/pg/utility.hpp"

extern "C" {
#include "access/reloptions.h"
#include "commands/tablespace.h"
#include "utils/ruleutils.h"
}

namespace colocate::ddl {
namespace {

void add_options(pg::Vector<const char*>& options, Oid relid, const char* prefix) {
  pg::scan(
      RelationRelationId, ClassOidIndexId, {pg::oid_is(Anum_pg_class_oid, relid)}, [&](const pg::Row& row) {
        const NullableDatum stored = row[Anum_pg_class_reloptions];
        for (DefElem* option : pg::each<DefElem>(stored.isnull ? NIL : untransformRelOptions(stored.value))) {
          options.push_back(psprintf("%s%s = %s", prefix, quote_identifier(option->defname),
                                     quote_literal_cstr(defGetString(option))));
        }
      });
}

const char* storage_clauses(Relation relation) {
  pg::Vector<const char*> options;
  add_options(options, RelationGetRelid(relation), "");
  add_options(options, relation->rd_rel->reltoastrelid, "toast.");
  const Oid tablespace = relation->rd_rel->reltablespace;
  return psprintf("USING %s%s%s", quote_identifier(get_am_name(relation->rd_rel->relam)),
                  options.empty() ? "" : psprintf(" WITH (%s)", pg::join(options, ", ", std::identity{})),
                  OidIsValid(tablespace)
                      ? psprintf(" TABLESPACE %s", quote_identifier(get_tablespace_name(tablespace)))
                      : "");
}

}  // namespace

const char* column_definition(const FormData_pg_attribute& column) {
  const char* type = format_type_extended(column.atttypid, column.atttypmod,
                                          FORMAT_TYPE_TYPEMOD_GIVEN | FORMAT_TYPE_FORCE_QUALIFY);
  const char* collation = OidIsValid(column.attcollation)
                              ? psprintf(" COLLATE %s", generate_collation_name(column.attcollation))
                              : "";
  return psprintf("%s %s%s", quote_identifier(NameStr(column.attname)), type, collation);
}

const char* empty_copy_sql(Oid relid, const char* name, char persistence) {
  Relation relation = table_open(relid, NoLock);
  const char* sql;
  if (relation->rd_rel->relkind == RELKIND_MATVIEW) {
    // pg_get_viewdef reads under the active snapshot, which predates the view. It adds the semicolon.
    PushCopiedSnapshot(GetActiveSnapshot());
    UpdateActiveSnapshotCommandId();
    const char* query = TextDatumGetCString(DirectFunctionCall1(pg_get_viewdef, ObjectIdGetDatum(relid)));
    PopActiveSnapshot();
    sql = psprintf("CREATE MATERIALIZED VIEW %s %s AS %s", name, storage_clauses(relation), query);
  } else {
    pg::Vector<const char*> columns;
    for (int i = 0; i < RelationGetNumberOfAttributes(relation); ++i) {
      columns.push_back(column_definition(*TupleDescAttr(RelationGetDescr(relation), i)));
    }
    sql = psprintf("CREATE %sTABLE %s (%s) %s", persistence == RELPERSISTENCE_PERMANENT ? "" : "UNLOGGED ",
                   name, pg::join(columns, ", ", std::identity{}), storage_clauses(relation));
  }
  table_close(relation, NoLock);
  return sql;
}

}  // namespace colocate::ddl
