// The schema of this database, from pg_dump.
#pragma once

namespace colocate::ddl {

// SQL in the database's encoding, with standard strings and no psql commands. It shows what is committed.
const char* dump_schema();

}  // namespace colocate::ddl
