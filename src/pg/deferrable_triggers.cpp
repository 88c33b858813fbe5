#include "colocate/pg/deferrable_triggers.hpp"

#include "colocate/pg/scan.hpp"

namespace colocate::pg {

Deferrable deferrable_triggers() {
  static std::optional<Deferrable> known;
  [[maybe_unused]] static const bool watching =
      (CacheRegisterRelcacheCallback([](Datum, Oid) { known.reset(); }, 0), true);
  if (known) return *known;
  Deferrable found = Deferrable::none;
  known = Deferrable::user_code;  // an invalidation during the scan clears it
  scan(TriggerRelationId, InvalidOid, {{Anum_pg_trigger_tgdeferrable, F_BOOLEQ, BoolGetDatum(true)}},
       [&](Row row) {
         const bool is_users = row.as<FormData_pg_trigger>().tgfoid >= FirstNormalObjectId;
         found = std::max(found, is_users ? Deferrable::user_code : Deferrable::only_constraints);
       });
  if (known) known = found;
  return found;
}

}  // namespace colocate::pg
