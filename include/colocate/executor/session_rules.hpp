// Functions whose meaning belongs to the client's session or to the home node: sequences, advisory locks,
// NOTIFY, set_config and their kin.
#pragma once

#include "colocate/remote/call.hpp"

namespace colocate::executor {

// A session has one backend on the home node, which therefore remembers its currval and holds its locks.
enum class Place : uint8 { home, client };

struct SessionRule {
  Place place;
  remote::Access access;
};

// Stands for nextval without the check of privileges, as identity columns use it.
inline constexpr Oid kNextIdentity = InvalidOid;

// None for a function that may run anywhere.
std::optional<SessionRule> session_rule(Oid function);

inline bool is_session_function(Oid function) { return function != kNextIdentity && session_rule(function); }

bool names_a_sequence(Oid function);

// Once a session has set the seed, its random numbers must all come from the client's backend.
void define_seed_setting();
void note_seed();
bool is_seeded_random(Oid function);

}  // namespace colocate::executor
