#include "colocate/remote/session.hpp"

#include "colocate/pg/memory.hpp"
#include "colocate/pg/server.hpp"

namespace colocate::remote {
namespace {

struct Identity {
  Oid session_user;
  Oid role;
  Oid user;
  int security_context;

  static Identity current() {
    Identity identity{GetSessionUserId(), GetCurrentRoleId(), InvalidOid, 0};
    GetUserIdAndSecContext(&identity.user, &identity.security_context);
    return identity;
  }
  bool operator==(const Identity&) const = default;
};

struct Setting {
  const char* name;
  const char* value;
  bool set_by_user;
};

// These belong to one connection or transaction, or travel in other ways.
constexpr std::string_view kNeverSent[] = {"client_connection_check_interval",
                                           "client_encoding",
                                           "default_transaction_deferrable",
                                           "default_transaction_isolation",
                                           "default_transaction_read_only",
                                           "exit_on_error",
                                           "local_preload_libraries",
                                           "role",
                                           "seed",
                                           "session_authorization",
                                           "session_preload_libraries",
                                           "tcp_keepalives_count",
                                           "tcp_keepalives_idle",
                                           "tcp_keepalives_interval",
                                           "tcp_user_timeout",
                                           "temp_buffers",
                                           "transaction_deferrable",
                                           "transaction_isolation",
                                           "transaction_read_only",
                                           "transaction_timeout"};

// These change answers, so the coordinator's value holds even where it comes from its configuration file.
// Settings that only tune a server are sent when a user, role or database has chosen them.
constexpr std::string_view kAlwaysSent[] = {"DateStyle",
                                            "IntervalStyle",
                                            "TimeZone",
                                            "application_name",
                                            "array_nulls",
                                            "backslash_quote",
                                            "bytea_output",
                                            "client_min_messages",
                                            "default_text_search_config",
                                            "extra_float_digits",
                                            "lc_monetary",
                                            "lc_numeric",
                                            "lc_time",
                                            "lock_timeout",
                                            "quote_all_identifiers",
                                            "row_security",
                                            "search_path",
                                            "session_replication_role",
                                            "standard_conforming_strings",
                                            "timezone_abbreviations",
                                            "transform_null_equals",
                                            "xmlbinary",
                                            "xmloption"};

bool among(std::span<const std::string_view> sorted, std::string_view name) {
  return std::binary_search(sorted.begin(), sorted.end(), name);
}

bool is_sent(const config_generic& setting) {
  if (setting.context != PGC_USERSET && setting.context != PGC_SUSET) return false;
  if (setting.source >= PGC_S_GLOBAL) return !among(kNeverSent, setting.name);
  if (setting.group == CUSTOM_OPTIONS) {
    return setting.source != PGC_S_DEFAULT || (setting.flags & GUC_CUSTOM_PLACEHOLDER) != 0;
  }
  return among(kAlwaysSent, setting.name);
}

const char* value_of(const char* name) { return GetConfigOption(name, true, false); }

// How far this backend's settings can be trusted to be as last seen.
struct Tracking {
  uint64 changes = 1;
  bool changed_in_transaction = false;
  bool any_time = false;
  TimestampTz reloaded = 0;
  uint64 role_changes = 1;

  uint64 version() {
    if (any_time || reloaded != PgReloadTime) ++changes;
    reloaded = PgReloadTime;
    return changes;
  }
} tracking;

struct {
  SessionState state;
  std::string settings;
  uint64 version = 0;
  uint64 role_changes = 0;
  Identity identity{};
} own;

struct {
  SessionState state;
  uint64 version = 0;
  uint64 role_changes = 0;
  Identity identity{};
} adopted;

template <class Work>
void in_scratch_memory(Work&& work) {
  MemoryContext scratch = pg::new_context(CurrentMemoryContext, "colocate session state");
  pg::in_context(scratch, work);
  MemoryContextDelete(scratch);
}

void describe_settings() {
  Writer out;
  for (const config_generic* setting : pg::all_settings()) {
    if (!is_sent(*setting)) continue;
    const char* value = value_of(setting->name);
    out.put_text(setting->name);
    // GetConfigOption rounds reals.
    if (setting->vartype == PGC_REAL)
      value = psprintf("%.17g", *reinterpret_cast<const config_real*>(setting)->variable);
    out.put_text(value ? value : "");
    out.put(setting->scontext == PGC_USERSET || setting->scontext == PGC_BACKEND);
  }
  own.settings = out.view();
}

void describe_session() {
  Writer out;
  for (const Oid role : {own.identity.session_user, own.identity.role, own.identity.user}) {
    out.put_text(OidIsValid(role) ? GetUserNameFromId(role, false) : "");
  }
  out.put(own.identity.security_context);
  out.append(own.settings);
  if (!own.state || *own.state != out.view()) own.state = std::make_shared<const std::string>(out.view());
}

// The security flag stops SET ROLE and SET SESSION AUTHORIZATION, which would be checked against the
// superuser that the nodes log in as.
Identity read_identity(Reader& in) {
  const auto role = [&] {
    const char* name = in.get_text();
    return *name ? get_role_oid(name, false) : InvalidOid;
  };
  return {role(), role(), role(), in.get<int>() | SECURITY_LOCAL_USERID_CHANGE};
}

void become(const Identity& identity) {
  const Identity now = Identity::current();
  if (now.session_user != identity.session_user || now.role != identity.role) {
    SetUserIdAndSecContext(now.user, 0);
    SetSessionAuthorization(identity.session_user, superuser_arg(identity.session_user));
    SetCurrentRoleId(identity.role, OidIsValid(identity.role) && superuser_arg(identity.role));
  }
  SetUserIdAndSecContext(identity.user, identity.security_context);
}

void apply_settings(Reader in, GucAction action) {
  pg::Vector<Setting> wanted;
  while (!in.empty()) wanted.push_back({in.get_text(), in.get_text(), in.get<bool>()});
  const auto set = [&](const char* name, const char* value, GucContext context) {
    set_config_option(name, value, context, PGC_S_SESSION, action, true, ERROR, false);
    settings_may_have_changed();
  };

  pg::Vector<const char*> unwanted;
  for (const config_generic* setting : pg::all_settings()) {
    const auto same = [&](const Setting& other) { return pg_strcasecmp(other.name, setting->name) == 0; };
    if (setting->source == PGC_S_SESSION && is_sent(*setting) &&
        std::none_of(wanted.begin(), wanted.end(), same)) {
      unwanted.push_back(setting->name);
    }
  }
  for (const char* name : unwanted) set(name, nullptr, PGC_SUSET);
  for (const Setting& setting : wanted) {
    const char* present = value_of(setting.name);
    if (present == nullptr || strcmp(present, setting.value) != 0)
      set(setting.name, setting.value, setting.set_by_user ? PGC_USERSET : PGC_SUSET);
  }
}

}  // namespace

const SessionState& session_state() {
  const Identity identity = Identity::current();
  const uint64 version = tracking.version();
  const uint64 role_changes = tracking.role_changes;
  if (version == own.version && identity == own.identity && role_changes == own.role_changes)
    return own.state;
  // Maintenance commands change search_path for as long as they are restricted, and no hook says so.
  const bool restriction_changed =
      ((identity.security_context ^ own.identity.security_context) & SECURITY_RESTRICTED_OPERATION) != 0;
  in_scratch_memory([&] {
    if (std::exchange(own.version, 0) != version || restriction_changed) describe_settings();
    own.identity = identity;
    describe_session();
  });
  own.version = version;
  own.role_changes = role_changes;
  return own.state;
}

void settings_may_have_changed() {
  ++tracking.changes;
  tracking.changed_in_transaction = true;
}

void settings_may_change_any_time() {
  settings_may_have_changed();
  tracking.any_time = true;
}

void settings_at_end(bool of_transaction, bool committed) {
  if (!tracking.changed_in_transaction || (committed && !of_transaction)) return;
  ++tracking.changes;
  if (of_transaction) tracking.changed_in_transaction = tracking.any_time = false;
}

void adopt_session(const SessionState& state) {
  if (state == adopted.state && adopted.version == tracking.version() &&
      adopted.role_changes == tracking.role_changes) {
    become(adopted.identity);
    return;
  }
  adopted.state.reset();
  adopted.role_changes = tracking.role_changes;
  in_scratch_memory([&] {
    Reader in(*state);
    adopted.identity = read_identity(in);
    become(adopted.identity);
    apply_settings(in, GUC_ACTION_SET);
  });
  adopted.state = state;
  adopted.version = tracking.version();
}

BorrowedSession::BorrowedSession(const SessionState& state) {
  GetUserIdAndSecContext(&user_, &security_context_);
  const bool same = *state == *session_state();
  settings_level_ = same ? 0 : NewGUCNestLevel();
  if (same) return;
  Reader in(*state);
  const Identity identity = read_identity(in);
  SetUserIdAndSecContext(identity.user, identity.security_context);
  if (in.rest() != own.settings) in_scratch_memory([&] { apply_settings(in, GUC_ACTION_SAVE); });
}

void BorrowedSession::restore() const {
  if (settings_level_ == 0) return;
  AtEOXact_GUC(true, settings_level_);
  if (tracking.changed_in_transaction) settings_may_have_changed();
  SetUserIdAndSecContext(user_, security_context_);
}

void install_session_state() {
  CacheRegisterSyscacheCallback(
      AUTHOID, [](Datum, int, uint32) { ++tracking.role_changes; }, 0);
}

}  // namespace colocate::remote
