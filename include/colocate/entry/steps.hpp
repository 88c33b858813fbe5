// The steps that statement_hooks.cpp strings together. Each does its work around `next`, or `utility.run()`.
#pragma once

#include "colocate/pg/utility.hpp"

namespace colocate::entry {

// transactions.cpp
void start_with_cut(QueryDesc* query, int eflags, ExecutorStart_hook_type next);
void run_with_cut(const pg::Utility& utility);
void run_noting_settings(const pg::Utility& utility);

// relocation.cpp
void start_after_switch(QueryDesc* query, int eflags, ExecutorStart_hook_type next);
void run_after_switch(const pg::Utility& utility);

// executor.cpp
void run_explain(const pg::Utility& utility);

// writes.cpp
void start_guarded(QueryDesc* query, int eflags, ExecutorStart_hook_type next);
void finish_guarded(QueryDesc* query, ExecutorFinish_hook_type next);
void run_copy_or_session_command(const pg::Utility& utility);

// ddl.cpp
void start_after_truncate(QueryDesc* query, int eflags, ExecutorStart_hook_type next);

// function_calls.cpp
void run_procedure(const pg::Utility& utility);

}  // namespace colocate::entry
