#include "colocate/executor/session_rules.hpp"

#include "colocate/remote/session.hpp"

extern "C" {
#include "utils/fmgrtab.h"
#include "utils/plancache.h"
}

namespace colocate::executor {
namespace {

using remote::Access;

constexpr char kSeedSetting[] = "colocate.seeded";
bool seeded = false;

// Cached plans have decided where random() runs.
void on_seed_setting(bool value, void* /*extra*/) {
  if (value == seeded) return;
  ResetPlanCache();
  CallSyscacheCallbacks(PROCOID, 0);
}

}  // namespace

void define_seed_setting() {
  DefineCustomBoolVariable(kSeedSetting, "Whether the session has set the random seed, for other nodes.",
                           nullptr, &seeded, false, PGC_USERSET,
                           GUC_NO_SHOW_ALL | GUC_NO_RESET_ALL | GUC_NOT_IN_SAMPLE | GUC_DISALLOW_IN_FILE,
                           nullptr, on_seed_setting, nullptr);
}

void note_seed() {
  if (seeded || IsInParallelMode()) return;
  set_config_option(kSeedSetting, "on", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SET, true, ERROR, false);
  remote::settings_may_have_changed();
}

bool is_seeded_random(Oid function) {
  if (!seeded || function > fmgr_last_builtin_oid ||
      fmgr_builtin_oid_index[function] == InvalidOidBuiltinMapping)
    return false;
  constexpr std::array<std::string_view, 5> kSymbols{"drandom", "drandom_normal", "int4random", "int8random",
                                                     "numeric_random"};
  const char* symbol = fmgr_builtins[fmgr_builtin_oid_index[function]].funcName;
  return std::find(kSymbols.begin(), kSymbols.end(), symbol) != kSymbols.end();
}

bool names_a_sequence(Oid function) {
  return function == kNextIdentity || function == F_NEXTVAL || function == F_CURRVAL ||
         function == F_SETVAL_REGCLASS_INT8 || function == F_SETVAL_REGCLASS_INT8_BOOL ||
         function == F_PG_SEQUENCE_LAST_VALUE;
}

std::optional<SessionRule> session_rule(Oid function) {
  if (names_a_sequence(function)) return SessionRule{Place::home, Access::read};
  switch (function) {
    case F_LASTVAL:
    case F_PG_ADVISORY_LOCK_INT8:
    case F_PG_ADVISORY_LOCK_INT4_INT4:
    case F_PG_ADVISORY_LOCK_SHARED_INT8:
    case F_PG_ADVISORY_LOCK_SHARED_INT4_INT4:
    case F_PG_TRY_ADVISORY_LOCK_INT8:
    case F_PG_TRY_ADVISORY_LOCK_INT4_INT4:
    case F_PG_TRY_ADVISORY_LOCK_SHARED_INT8:
    case F_PG_TRY_ADVISORY_LOCK_SHARED_INT4_INT4:
    case F_PG_ADVISORY_UNLOCK_INT8:
    case F_PG_ADVISORY_UNLOCK_INT4_INT4:
    case F_PG_ADVISORY_UNLOCK_SHARED_INT8:
    case F_PG_ADVISORY_UNLOCK_SHARED_INT4_INT4:
    case F_PG_ADVISORY_UNLOCK_ALL: return SessionRule{Place::home, Access::read};
    // These locks must outlast the commit of the rows that they protect.
    case F_PG_ADVISORY_XACT_LOCK_INT8:
    case F_PG_ADVISORY_XACT_LOCK_INT4_INT4:
    case F_PG_ADVISORY_XACT_LOCK_SHARED_INT8:
    case F_PG_ADVISORY_XACT_LOCK_SHARED_INT4_INT4:
    case F_PG_TRY_ADVISORY_XACT_LOCK_INT8:
    case F_PG_TRY_ADVISORY_XACT_LOCK_INT4_INT4:
    case F_PG_TRY_ADVISORY_XACT_LOCK_SHARED_INT8:
    case F_PG_TRY_ADVISORY_XACT_LOCK_SHARED_INT4_INT4: return SessionRule{Place::home, Access::keep};
    case F_LO_CREAT:
    case F_LO_CREATE:
    case F_LO_FROM_BYTEA:
    case F_LO_PUT:
    case F_LO_UNLINK:
    case F_LO_GET_OID:
    case F_LO_GET_OID_INT8_INT4:
    case F_PG_NOTIFY:
    case F_SET_CONFIG:
    case F_TXID_CURRENT:
    case F_PG_CURRENT_XACT_ID: return SessionRule{Place::client, Access::write};
    case F_TXID_CURRENT_IF_ASSIGNED:
    case F_TXID_CURRENT_SNAPSHOT:
    case F_TXID_STATUS:
    case F_PG_CURRENT_XACT_ID_IF_ASSIGNED:
    case F_PG_CURRENT_SNAPSHOT:
    case F_PG_XACT_STATUS:
    case F_PG_BACKEND_PID:
    case F_PG_MY_TEMP_SCHEMA:
    case F_PG_POSTMASTER_START_TIME:
    case F_CURRENT_QUERY:
    case F_INET_CLIENT_ADDR:
    case F_INET_CLIENT_PORT:
    case F_INET_SERVER_ADDR:
    case F_INET_SERVER_PORT:
    case F_SETSEED: return SessionRule{Place::client, Access::read};
    default: break;
  }
  if (is_seeded_random(function)) return SessionRule{Place::client, Access::read};
  return std::nullopt;
}

}  // namespace colocate::executor
