// How two nodes prove to each other that they belong to one cluster and can exchange raw values.
//
//   node    a nonce
//   caller  a Hello, its own nonce, its build, and proofs over the node's nonce (or the secret, to enrol)
//   node    a proof over the caller's nonce, and its cancel key; or an error
#pragma once

#include "colocate/remote/call.hpp"

namespace colocate::remote {

// The statement that turns a superuser's connection into one that serves calls.
inline constexpr char kServeStatement[] = "SHOW colocate.serve";

using Nonce = std::array<char, 32>;
Nonce new_nonce();

struct Hello {
  NodeId caller;
  NodeId callee;
  int32 caller_pid;
  int32 enrol;
};

// The caller's steps.
void put_greeting(Writer& out, const Hello& hello, const Nonce& theirs, const Nonce& ours);
std::string_view check_welcome(std::string_view welcome, const Nonce& ours);  // returns the cancel key

// The node's step, in a transaction. Raises an error unless the caller is one of us.
Hello answer_greeting(Writer& out, std::string_view greeting, const Nonce& ours);

}  // namespace colocate::remote
