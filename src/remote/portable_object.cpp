// Catalog objects by name. Look-ups go straight to the caches, so they need no privilege on the schema.
#include "colocate/remote/portable_tree.hpp"

extern "C" {
#include "catalog/catalog.h"
#include "catalog/pg_opclass.h"
#include "catalog/pg_opfamily.h"
#include "catalog/pg_ts_config.h"
#include "catalog/pg_ts_dict.h"
}

namespace colocate::remote {
namespace {

enum class Form : uint8 { number, name, array_of };

// A catalog whose objects have a name in a schema.
struct NamedCatalog {
  Oid catalog;
  const char* noun;
  int by_oid;
  AttrNumber name;
  AttrNumber schema;
};

constexpr NamedCatalog kCatalogs[] = {
    {RelationRelationId, "relation", RELOID, Anum_pg_class_relname, Anum_pg_class_relnamespace},
    {TypeRelationId, "type", TYPEOID, Anum_pg_type_typname, Anum_pg_type_typnamespace},
    {ProcedureRelationId, "function", PROCOID, Anum_pg_proc_proname, Anum_pg_proc_pronamespace},
    {OperatorRelationId, "operator", OPEROID, Anum_pg_operator_oprname, Anum_pg_operator_oprnamespace},
    {CollationRelationId, "collation", COLLOID, Anum_pg_collation_collname, Anum_pg_collation_collnamespace},
    {OperatorClassRelationId, "operator class", CLAOID, Anum_pg_opclass_opcname,
     Anum_pg_opclass_opcnamespace},
    {OperatorFamilyRelationId, "operator family", OPFAMILYOID, Anum_pg_opfamily_opfname,
     Anum_pg_opfamily_opfnamespace},
    {ConstraintRelationId, "constraint", CONSTROID, Anum_pg_constraint_conname,
     Anum_pg_constraint_connamespace},
    {TSConfigRelationId, "text search configuration", TSCONFIGOID, Anum_pg_ts_config_cfgname,
     Anum_pg_ts_config_cfgnamespace},
    {TSDictionaryRelationId, "text search dictionary", TSDICTOID, Anum_pg_ts_dict_dictname,
     Anum_pg_ts_dict_dictnamespace},
};

const NamedCatalog& named_catalog(Oid catalog) {
  for (const NamedCatalog& entry : kCatalogs) {
    if (entry.catalog == catalog) return entry;
  }
  elog(ERROR, "objects of catalog %u cannot travel", catalog);
  pg_unreachable();
}

template <class Row>
const Row& row_of(HeapTuple tuple) {
  return *reinterpret_cast<const Row*>(GETSTRUCT(tuple));
}

// Every catalog here has its OID in the first column.
Oid find(int cache, Datum key1, Datum key2, Datum key3 = 0, Datum key4 = 0) {
  return GetSysCacheOid(cache, 1, key1, key2, key3, key4);
}

void put_number(Writer& out, Oid object) {
  out.put(Form::number);
  out.put(object);
}

// What tells apart the objects that share a name and a schema.
void put_signature(Writer& out, Oid catalog, HeapTuple tuple) {
  switch (catalog) {
    case ProcedureRelationId: {
      const oidvector& types = row_of<FormData_pg_proc>(tuple).proargtypes;
      out.put(types.dim1);
      for (const Oid type : std::span(&types.values[0], types.dim1)) put_object(out, TypeRelationId, type);
      break;
    }
    case OperatorRelationId:
      put_object(out, TypeRelationId, row_of<FormData_pg_operator>(tuple).oprleft);
      put_object(out, TypeRelationId, row_of<FormData_pg_operator>(tuple).oprright);
      break;
    case CollationRelationId: out.put(row_of<FormData_pg_collation>(tuple).collencoding); break;
    case OperatorClassRelationId:
      out.put_text(get_am_name(row_of<FormData_pg_opclass>(tuple).opcmethod));
      break;
    case OperatorFamilyRelationId:
      out.put_text(get_am_name(row_of<FormData_pg_opfamily>(tuple).opfmethod));
      break;
    case ConstraintRelationId:
      put_object(out, RelationRelationId, row_of<FormData_pg_constraint>(tuple).conrelid);
      break;
    default: break;
  }
}

Oid find_with_signature(Reader& in, Oid catalog, const char* name_text, Oid schema_oid) {
  const Datum name = CStringGetDatum(name_text);
  const Datum schema = ObjectIdGetDatum(schema_oid);
  switch (catalog) {
    case RelationRelationId: return find(RELNAMENSP, name, schema);
    case TypeRelationId: return find(TYPENAMENSP, name, schema);
    case TSConfigRelationId: return find(TSCONFIGNAMENSP, name, schema);
    case TSDictionaryRelationId: return find(TSDICTNAMENSP, name, schema);
    case ProcedureRelationId: {
      std::array<Oid, FUNC_MAX_ARGS> types{};
      const int count = in.get<int>();
      if (count < 0 || count > FUNC_MAX_ARGS) Reader::malformed();
      for (int i = 0; i < count; ++i) types[i] = get_object(in, TypeRelationId);
      return find(PROCNAMEARGSNSP, name, PointerGetDatum(buildoidvector(types.data(), count)), schema);
    }
    case OperatorRelationId: {
      const Oid left = get_object(in, TypeRelationId);
      const Oid right = get_object(in, TypeRelationId);
      return find(OPERNAMENSP, name, ObjectIdGetDatum(left), ObjectIdGetDatum(right), schema);
    }
    case CollationRelationId: return find(COLLNAMEENCNSP, name, Int32GetDatum(in.get<int32>()), schema);
    case OperatorClassRelationId:
    case OperatorFamilyRelationId:
      return find(catalog == OperatorClassRelationId ? CLAAMNAMENSP : OPFAMILYAMNAMENSP,
                  ObjectIdGetDatum(get_am_oid(in.get_text(), false)), name, schema);
    default: return get_relation_constraint_oid(get_object(in, RelationRelationId), name_text, true);
  }
}

void put_named(Writer& out, const NamedCatalog& catalog, Oid object) {
  HeapTuple tuple = SearchSysCache1(catalog.by_oid, ObjectIdGetDatum(object));
  if (tuple == nullptr) return put_number(out, object);
  bool null = false;
  const char* name = NameStr(*DatumGetName(SysCacheGetAttr(catalog.by_oid, tuple, catalog.name, &null)));
  const Oid schema = DatumGetObjectId(SysCacheGetAttr(catalog.by_oid, tuple, catalog.schema, &null));
  if (isAnyTempNamespace(schema)) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("temporary %s \"%s\" cannot be used on another node", catalog.noun, name),
            errdetail("Temporary objects exist only on the node that the session is connected to."),
            errhint("Create it in an ordinary schema."));
  }
  out.put(Form::name);
  out.put_text(get_namespace_name(schema));
  out.put_text(name);
  put_signature(out, catalog.catalog, tuple);
  ReleaseSysCache(tuple);
}

Oid get_named(Reader& in, const NamedCatalog& catalog) {
  const char* schema = in.get_text();
  const char* name = in.get_text();
  const Oid object = find_with_signature(in, catalog.catalog, name, get_namespace_oid(schema, true));
  if (object == InvalidOid) {
    ereport(
        ERROR,
        errcode(catalog.catalog == RelationRelationId ? ERRCODE_UNDEFINED_TABLE : ERRCODE_UNDEFINED_OBJECT),
        errmsg("%s \"%s.%s\" does not exist on every node", catalog.noun, schema, name),
        errhint("Drop it and create it again, so that it reaches all nodes."));
  }
  return object;
}

}  // namespace

void put_object(Writer& out, Oid catalog, Oid object) {
  if (IsPinnedObject(catalog, object)) return put_number(out, object);
  if (catalog == AuthIdRelationId || catalog == NamespaceRelationId) {
    const char* name =
        catalog == AuthIdRelationId ? GetUserNameFromId(object, true) : get_namespace_name(object);
    if (name == nullptr) return put_number(out, object);
    out.put(Form::name);
    return out.put_text(name);
  }
  // The name of an array type depends on which others existed when it was made.
  if (const Oid element = catalog == TypeRelationId ? get_element_type(object) : InvalidOid;
      element != InvalidOid && get_array_type(element) == object) {
    out.put(Form::array_of);
    return put_object(out, catalog, element);
  }
  put_named(out, named_catalog(catalog), object);
}

Oid get_object(Reader& in, Oid catalog) {
  check_stack_depth();
  const auto form = in.get<Form>();
  if (form > Form::array_of) Reader::malformed();
  if (form == Form::number) return in.get<Oid>();
  if (form == Form::array_of) return get_array_type(get_object(in, catalog));
  if (catalog == AuthIdRelationId) return get_role_oid(in.get_text(), false);
  if (catalog == NamespaceRelationId) return get_namespace_oid(in.get_text(), false);
  return get_named(in, named_catalog(catalog));
}

}  // namespace colocate::remote
