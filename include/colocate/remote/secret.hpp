// The row of colocate.cluster_secret. It is read and written without SQL, so that no log or statistic shows
// it.
#pragma once

#include "colocate/pg/postgres.hpp"

namespace colocate::remote {

struct Credentials {
  const char* login;
  const char* secret;
  const char* previous;  // still accepted, while a rotation reaches every node; or null
};

Credentials credentials();
void store_credentials(const Credentials& credentials);

// Each changes every node, in the current transaction.
void begin_rotation();  // makes a new secret
void end_rotation();    // forgets the old one

}  // namespace colocate::remote
