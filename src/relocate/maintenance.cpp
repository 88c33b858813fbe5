#include "colocate/relocate/maintenance.hpp"

#include "colocate/pg/storage.hpp"
#include "colocate/relocate/calls.hpp"
#include "colocate/relocate/locks.hpp"
#include "colocate/remote/portable_tree.hpp"

extern "C" {
#include "commands/vacuum.h"
}

namespace colocate::relocate {
namespace {

// Cutting the file short would need an exclusive lock, and the free space is rarely at its end.
VacuumParams parameters(bits32 options) {
  VacuumParams parameters{};
  parameters.options = options;
  parameters.freeze_min_age = parameters.freeze_table_age = -1;
  parameters.multixact_freeze_min_age = parameters.multixact_freeze_table_age = -1;
  parameters.log_min_duration = -1;
  parameters.index_cleanup = VACOPTVALUE_AUTO;
  parameters.truncate = VACOPTVALUE_DISABLED;
  parameters.nworkers = -1;
  return parameters;
}

void vacuum_relation(Oid relid) {
  Relation table = table_open(relid, ShareUpdateExclusiveLock);
  VacuumParams options = parameters(VACOPT_VACUUM);
  pg::as_owner_of(table, [&] { table_relation_vacuum(table, &options, nullptr); });
  if (OidIsValid(table->rd_rel->reltoastrelid)) vacuum_relation(table->rd_rel->reltoastrelid);
  table_close(table, NoLock);
}

void vacuum_here(remote::Request& request) {
  vacuum_relation(remote::get_object(request.body, RelationRelationId));
}

// Gives way to whoever else maintains the table, who may be queued behind the job's own lock.
void analyze_here(remote::Request& request) {
  VacuumParams options = parameters(VACOPT_ANALYZE);
  const Oid relid = remote::get_object(request.body, RelationRelationId);
  if (ConditionalLockRelationOid(relid, ShareUpdateExclusiveLock)) {
    analyze_rel(relid, nullptr, &options, NIL, true, nullptr);
  }
}

const remote::Service kVacuum("relocate.vacuum", vacuum_here);
const remote::Service kAnalyze("relocate.analyze", analyze_here);

void maintain(std::span<const NodeId> nodes, const remote::Service& service, Oid relid) {
  remote::Writer request;
  remote::put_object(request, RelationRelationId, relid);
  call_all(nodes, service, remote::Access::detached, request);
}

}  // namespace

void vacuum_table(std::span<const NodeId> nodes, Oid relid) { maintain(nodes, kVacuum, relid); }

void analyze_table(std::span<const NodeId> nodes, Oid relid) { maintain(nodes, kAnalyze, relid); }

}  // namespace colocate::relocate
