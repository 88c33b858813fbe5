// What _PG_init installs. Each is defined in the file of the same name, with its hooks and settings.
#pragma once

namespace colocate::entry {

void install_catalog();
void install_function_calls();
void install_transactions();
void install_ddl();
void install_writes();
void install_executor();
void install_planner();
void install_relocation();
void install_advisor();
void install_statement_hooks();

}  // namespace colocate::entry
