// The part of a session that travels with its calls: who the user is, and the settings.
#pragma once

#include <memory>

#include "colocate/remote/message.hpp"

namespace colocate::remote {

// Immutable, so that equal pointers mean equal states. Never hold one in a frame that an error can cross.
using SessionState = std::shared_ptr<const std::string>;

// This backend's state. It costs a few comparisons unless something has changed.
const SessionState& session_state();

// PostgreSQL announces no change of a setting, so the hooks report whatever may have made one.
void settings_may_have_changed();
void settings_may_change_any_time();  // until the transaction ends
void settings_at_end(bool of_transaction, bool committed);

// Makes this backend run as `state` says, from now on. Needs a transaction.
void adopt_session(const SessionState& state);

// The same, for a call that runs inside other work: `restore` puts that work's user and settings back. After
// an error, only a subtransaction's rollback does.
class BorrowedSession {
 public:
  explicit BorrowedSession(const SessionState& state);
  void restore() const;

 private:
  Oid user_ = InvalidOid;
  int security_context_ = 0;
  int settings_level_;
};

void install_session_state();

}  // namespace colocate::remote
