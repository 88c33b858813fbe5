// Loads the extension.
#include "colocate/entry/install.hpp"
#include "colocate/pg/boundary.hpp"

extern "C" {
PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init() {
  using namespace colocate::entry;
  if (!process_shared_preload_libraries_in_progress) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("colocate must be loaded when the server starts"),
            errhint("Add colocate to shared_preload_libraries and restart the server."));
  }
  colocate::pg::boundary([] {
    install_catalog();
    install_function_calls();
    install_ddl();
    install_writes();
    install_executor();
    install_planner();
    install_relocation();
    install_advisor();
    install_transactions();
    install_statement_hooks();
  });
}
}
