#include "colocate/ddl/scope.hpp"

#include "colocate/catalog/cache.hpp"

extern "C" {
#include "catalog/index.h"
#include "parser/analyze.h"
#include "parser/parse_type.h"
}

namespace colocate::ddl {
namespace {

// The statement as the type that its tag has just shown it to be.
template <class T>
T& as(Node* statement) {
  return *reinterpret_cast<T*>(statement);
}

Oid find_relation(const RangeVar* name) { return name ? RangeVarGetRelid(name, NoLock, true) : InvalidOid; }

bool is_temporary(const RangeVar* name) {
  const Oid relid = has_temporary_schema() ? find_relation(name) : InvalidOid;
  return OidIsValid(relid) && isAnyTempNamespace(get_rel_namespace(relid));
}

bool creates_temporary(const RangeVar* name) {
  return name->relpersistence == RELPERSISTENCE_TEMP ||
         isAnyTempNamespace(RangeVarGetCreationNamespace(name));
}

bool creates_temporary(List* name) {
  char* unqualified;
  return isAnyTempNamespace(QualifiedNameGetCreationNamespace(name, &unqualified));
}

bool creates_temporary_view(const ViewStmt& view, const char* source) {
  if (creates_temporary(view.view)) return true;
  if (!has_temporary_schema()) return false;
  auto* query = pg::make_node<RawStmt>();
  query->stmt = pg::copy(view.query);
  return isQueryUsingTempRelation(parse_analyze_fixedparams(query, source, nullptr, 0, nullptr));
}

bool is_in_temporary_schema(List* name) {
  char* schema;
  char* unqualified;
  DeconstructQualifiedName(name, &schema, &unqualified);
  return schema != nullptr && isAnyTempNamespace(LookupNamespaceNoError(schema));
}

bool is_temporary_type(const TypeName* name) {
  const Oid type = has_temporary_schema() ? LookupTypeNameOid(nullptr, name, true) : InvalidOid;
  if (!OidIsValid(type)) return false;
  const ObjectAddress address{TypeRelationId, type, 0};
  return isAnyTempNamespace(get_object_namespace(&address));
}

bool is_temporary_type(List* name) { return is_temporary_type(makeTypeNameFromNameList(name)); }

bool describes_temporary_table(List* name) {
  const Oid statistics = get_statistics_object_oid(name, true);
  return OidIsValid(statistics) &&
         isAnyTempNamespace(get_rel_namespace(StatisticsGetRelation(statistics, false)));
}

bool is_other_database(const char* name) {
  return name != nullptr && get_database_oid(name, true) != MyDatabaseId;
}

// `object` is in any of the forms that the grammar gives a name.
bool is_local_object(ObjectType type, Node* object) {
  if (const auto* relation = pg::try_cast<RangeVar>(object)) return is_temporary(relation);
  if (const auto* name = pg::try_cast<TypeName>(object)) return is_temporary_type(name);
  if (const auto* routine = pg::try_cast<ObjectWithArgs>(object))
    return is_in_temporary_schema(routine->objname);
  List* name = pg::try_cast<List>(object);
  switch (type) {
    case OBJECT_LARGEOBJECT:
    case OBJECT_PUBLICATION:
    case OBJECT_SUBSCRIPTION:
    case OBJECT_TABLESPACE: return true;
    case OBJECT_DATABASE: return object == nullptr || is_other_database(strVal(object));
    case OBJECT_TABLE:
    case OBJECT_VIEW:
    case OBJECT_INDEX:
    case OBJECT_SEQUENCE:
    case OBJECT_FOREIGN_TABLE: return is_temporary(makeRangeVarFromNameList(name));
    case OBJECT_COLUMN:
    case OBJECT_TABCONSTRAINT:
    case OBJECT_TRIGGER:
    case OBJECT_RULE:
    case OBJECT_POLICY:
      return list_length(name) > 1 &&
             is_temporary(makeRangeVarFromNameList(list_delete_last(list_copy(name))));
    case OBJECT_TYPE:
    case OBJECT_DOMAIN: return is_temporary_type(name);
    case OBJECT_DOMCONSTRAINT:
      return pg::is<TypeName>(linitial(name)) ? is_temporary_type(pg::nth<TypeName>(name, 0))
                                              : is_temporary_type(name);
    case OBJECT_COLLATION: return is_in_temporary_schema(name);
    case OBJECT_STATISTIC_EXT: return describes_temporary_table(name);
    default: return false;
  }
}

// For the statements that name their object in one of two fields.
template <class Statement>
bool names_local_object(const Statement& statement, ObjectType type) {
  return is_local_object(type, statement.relation ? pg::as_node(statement.relation) : statement.object);
}

bool is_local_item(Node* statement, Node* item) {
  if (const auto* drop = pg::try_cast<DropStmt>(statement)) return is_local_object(drop->removeType, item);
  if (const auto* grant = pg::try_cast<GrantStmt>(statement)) return is_local_object(grant->objtype, item);
  if (pg::is<TruncateStmt>(statement)) return is_temporary(pg::node_cast<RangeVar>(item));

  // LOCK, VACUUM and ANALYZE have nothing to do where a table has no rows.
  const auto* vacuumed = pg::try_cast<VacuumRelation>(item);
  const Oid relid = find_relation(vacuumed ? vacuumed->relation : pg::node_cast<RangeVar>(item));
  if (!OidIsValid(relid) || isAnyTempNamespace(get_rel_namespace(relid))) return true;
  const catalog::TableKind kind = catalog::table(relid).kind;
  if (kind == catalog::TableKind::session) return get_rel_relkind(relid) != RELKIND_VIEW;
  return kind == catalog::TableKind::home && catalog::this_node() == kHomeNode;
}

// The existing relation that a statement about one relation names.
const RangeVar* target_of(Node* statement) {
  switch (nodeTag(statement)) {
    case T_AlterTableStmt: return as<AlterTableStmt>(statement).relation;
    case T_AlterSeqStmt: return as<AlterSeqStmt>(statement).sequence;
    case T_AlterPolicyStmt: return as<AlterPolicyStmt>(statement).table;
    case T_CreatePolicyStmt: return as<CreatePolicyStmt>(statement).table;
    case T_CreateTrigStmt: return as<CreateTrigStmt>(statement).relation;
    case T_CreateStatsStmt: return pg::try_cast<RangeVar>(linitial(as<CreateStatsStmt>(statement).relations));
    case T_IndexStmt: return as<IndexStmt>(statement).relation;
    case T_RuleStmt: return as<RuleStmt>(statement).relation;
    case T_ClusterStmt: return as<ClusterStmt>(statement).relation;
    case T_ReindexStmt: return as<ReindexStmt>(statement).relation;
    case T_RenameStmt: return as<RenameStmt>(statement).relation;
    case T_AlterObjectSchemaStmt: return as<AlterObjectSchemaStmt>(statement).relation;
    case T_AlterObjectDependsStmt: return as<AlterObjectDependsStmt>(statement).relation;
    default: return nullptr;
  }
}

}  // namespace

bool has_temporary_schema() {
  Oid schema;
  Oid toast_schema;
  GetTempNamespaceState(&schema, &toast_schema);
  return OidIsValid(schema);
}

bool may_concern_cluster(Node* statement) {
  switch (nodeTag(statement)) {
    case T_TruncateStmt:
    case T_LockStmt:
    case T_VacuumStmt:
    case T_ReindexStmt: return true;
    case T_ExplainStmt: return table_creating_query(statement) != nullptr;
    case T_CreateExtensionStmt: return strcmp(as<CreateExtensionStmt>(statement).extname, "colocate") != 0;
    case T_PrepareStmt:
    case T_ExecuteStmt:
    case T_AlterSystemStmt:
    case T_CreatedbStmt:
    case T_DropdbStmt:
    case T_AlterDatabaseStmt:
    case T_AlterDatabaseRefreshCollStmt:
    case T_CreateTableSpaceStmt:
    case T_DropTableSpaceStmt:
    case T_AlterTableSpaceOptionsStmt:
    case T_CreatePublicationStmt:
    case T_AlterPublicationStmt:
    case T_CreateSubscriptionStmt:
    case T_AlterSubscriptionStmt:
    case T_DropSubscriptionStmt: return false;
    default: return GetCommandLogLevel(statement) == LOGSTMT_DDL;
  }
}

bool is_local(const pg::Utility& utility) {
  Node* statement = utility.statement();
  if (List** items = items_of(statement))
    return *items != NIL && std::ssize(local_items(statement)) == list_length(*items);
  if (const RangeVar* target = target_of(statement)) return is_temporary(target);
  if (const CreateTableAsStmt* query = table_creating_query(statement))
    return creates_temporary(query->into->rel);
  switch (nodeTag(statement)) {
    case T_CreateStmt:
    case T_CreateForeignTableStmt: return creates_temporary(as<CreateStmt>(statement).relation);
    case T_CreateSeqStmt: return creates_temporary(as<CreateSeqStmt>(statement).sequence);
    case T_CompositeTypeStmt: return creates_temporary(as<CompositeTypeStmt>(statement).typevar);
    case T_ViewStmt: return creates_temporary_view(as<ViewStmt>(statement), utility.source);
    case T_CreateFunctionStmt: return creates_temporary(as<CreateFunctionStmt>(statement).funcname);
    case T_CreateDomainStmt: return creates_temporary(as<CreateDomainStmt>(statement).domainname);
    case T_CreateEnumStmt: return creates_temporary(as<CreateEnumStmt>(statement).typeName);
    case T_CreateRangeStmt: return creates_temporary(as<CreateRangeStmt>(statement).typeName);
    case T_DefineStmt: return creates_temporary(as<DefineStmt>(statement).defnames);
    case T_AlterDomainStmt: return is_temporary_type(as<AlterDomainStmt>(statement).typeName);
    case T_AlterEnumStmt: return is_temporary_type(as<AlterEnumStmt>(statement).typeName);
    case T_AlterFunctionStmt: return is_in_temporary_schema(as<AlterFunctionStmt>(statement).func->objname);
    case T_AlterDatabaseSetStmt: return is_other_database(as<AlterDatabaseSetStmt>(statement).dbname);
    case T_AlterRoleSetStmt: return is_other_database(as<AlterRoleSetStmt>(statement).database);
    case T_CommentStmt:
      return is_local_object(as<CommentStmt>(statement).objtype, as<CommentStmt>(statement).object);
    case T_SecLabelStmt:
      return is_local_object(as<SecLabelStmt>(statement).objtype, as<SecLabelStmt>(statement).object);
    case T_RenameStmt:
      return names_local_object(as<RenameStmt>(statement), as<RenameStmt>(statement).renameType);
    case T_AlterOwnerStmt:
      return names_local_object(as<AlterOwnerStmt>(statement), as<AlterOwnerStmt>(statement).objectType);
    case T_AlterObjectSchemaStmt:
      return names_local_object(as<AlterObjectSchemaStmt>(statement),
                                as<AlterObjectSchemaStmt>(statement).objectType);
    default: return false;
  }
}

List** items_of(Node* statement) {
  switch (nodeTag(statement)) {
    case T_DropStmt: return &as<DropStmt>(statement).objects;
    case T_TruncateStmt: return &as<TruncateStmt>(statement).relations;
    case T_LockStmt: return &as<LockStmt>(statement).relations;
    case T_VacuumStmt: return &as<VacuumStmt>(statement).rels;
    case T_GrantStmt:
      return as<GrantStmt>(statement).targtype == ACL_TARGET_OBJECT ? &as<GrantStmt>(statement).objects
                                                                    : nullptr;
    default: return nullptr;
  }
}

pg::Vector<int> local_items(Node* statement) {
  pg::Vector<int> positions;
  List** items = items_of(statement);
  for (int i = 0; items != nullptr && i < list_length(*items); ++i) {
    if (is_local_item(statement, pg::nth<Node>(*items, i))) positions.push_back(i);
  }
  return positions;
}

void keep_items(Node* statement, std::span<const int> positions, bool keep) {
  List** items = items_of(statement);
  if (items == nullptr) return;
  List* kept = NIL;
  for (int i = 0; i < list_length(*items); ++i) {
    if (std::binary_search(positions.begin(), positions.end(), i) == keep)
      kept = lappend(kept, list_nth(*items, i));
  }
  *items = kept;
}

List* tables_changed_by(Node* statement) {
  List* names = pg::list_of(target_of(statement));
  if (const auto* truncate = pg::try_cast<TruncateStmt>(statement)) names = truncate->relations;
  if (const auto* create = pg::try_cast<CreateStmt>(statement)) names = create->inhRelations;
  if (const auto* drop = pg::try_cast<DropStmt>(statement);
      drop && (drop->removeType == OBJECT_TABLE || drop->removeType == OBJECT_INDEX)) {
    for (List* name : pg::each<List>(drop->objects)) names = lappend(names, makeRangeVarFromNameList(name));
  }
  List* tables = NIL;
  for (const RangeVar* name : pg::each<RangeVar>(names)) {
    Oid relid = find_relation(name);
    if (const Oid indexed = IndexGetRelation(relid, true); OidIsValid(indexed)) relid = indexed;
    if (OidIsValid(relid) && catalog::table(relid).kind != catalog::TableKind::session)
      tables = lappend_oid(tables, relid);
  }
  return tables;
}

CreateTableAsStmt* table_creating_query(Node* statement) {
  if (const auto* explain = pg::try_cast<ExplainStmt>(statement)) {
    const auto* query = pg::try_cast<Query>(explain->query);
    auto* creation = query ? pg::try_cast<CreateTableAsStmt>(query->utilityStmt) : nullptr;
    return creation && pg::has_option(explain->options, "analyze") ? creation : nullptr;
  }
  return pg::try_cast<CreateTableAsStmt>(statement);
}

}  // namespace colocate::ddl
