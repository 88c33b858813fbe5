#include "colocate/relocate/operation.hpp"

#include "colocate/executor/moving_tables.hpp"
#include "colocate/pg/names.hpp"
#include "colocate/pg/nodes.hpp"
#include "colocate/pg/scan.hpp"
#include "colocate/pg/storage.hpp"
#include "colocate/relocate/blocking.hpp"
#include "colocate/relocate/calls.hpp"
#include "colocate/relocate/estimate.hpp"
#include "colocate/relocate/job_runner.hpp"
#include "colocate/relocate/locks.hpp"
#include "colocate/relocate/neighbours.hpp"
#include "colocate/relocate/receiver.hpp"
#include "colocate/txn/maintenance.hpp"
#include "colocate/txn/snapshot_hold.hpp"

namespace colocate::relocate {
namespace {

// Moving this much takes less time than a switch may.
constexpr int64 kSmallBytes = int64{1} << 20U;

// Takes the plans of placement functions in place of carrying them out.
struct Collector {
  bool dry_run;
  MemoryContext context = CurrentMemoryContext;
  Steps steps;
  const char* description = nullptr;
};

Collector* collector = nullptr;

// What the client's own backend found, while this one serves it.
std::optional<bool> remote_caller_is_alone;

// Whether a job may do this transaction's work: it is one statement, which has changed nothing so far.
bool caller_is_alone() {
  if (remote::serving() && !remote_caller_is_alone) return false;
  return remote_caller_is_alone.value_or(!IsTransactionBlock()) && !IsSubTransaction() &&
         !TransactionIdIsValid(GetTopTransactionIdIfAny()) && !executor::holds_gate();
}

List* relations_of(const Steps& steps) {
  List* relations = NIL;
  for (const Relocation& step : steps) relations = list_concat(relations, step.relations());
  return relations;
}

template <class Test>
bool any_relation(List* relations, Test test) {
  for (Oid relid : pg::each<Oid>(relations)) {
    if (test(relid)) return true;
  }
  return false;
}

// The copy follows changes through heap pages.
bool has_other_storage(Oid relid) {
  return get_rel_relkind(relid) == RELKIND_RELATION && !pg::is_heap(relid);
}

void report_keyless(const Relocation& step) {
  pg::Vector<Oid> reported;
  for (const Transfer& transfer : step.transfers()) {
    const Oid root = root_of(transfer.relid);
    if (contains(reported, root) || !transfer.from.copies.empty() || finds_rows_by_index(transfer.relid))
      continue;
    reported.push_back(root);
    ereport(
        NOTICE,
        errmsg("\"%s\" has no primary key, so writes to the moving rows wait longer", get_rel_name(root)),
        errdetail(
            "If its rows are being updated or deleted, they wait during the switch for a scan of the table."),
        errhint("Add a primary key or a unique index."));
  }
}

bool is_worth_sparing_readers(const Steps& steps) {
  if (remote::serving() || catalog::nodes().size() == 1) return false;  // see take_if_small
  const auto shut_out = [](Oid relid) { return pg::is_locked_by_me(relid, AccessExclusiveLock); };
  return !any_relation(relations_of(steps), shut_out) &&
         std::ranges::any_of(steps,
                             [](const Relocation& step) { return bytes_involved(step) > kSmallBytes; });
}

Steps run_blocking(Planner plan) {
  // The plan that counts is made once its tables are locked. The draft keeps no weaker locks, or two callers
  // would deadlock.
  Steps draft;
  bool spare_readers = false;
  pg::without_effects([&] {
    draft = plan();
    spare_readers = is_worth_sparing_readers(draft);
  });
  Steps steps;
  const auto run = [&](Readers readers) {
    for (const Relocation& step : draft) lock_for(step, readers);
    steps = plan();
    return std::ranges::all_of(steps, [&](const Relocation& step) {
      lock_for(step, readers);
      return carry_out(step, readers);
    });
  };
  if (!spare_readers ||
      !pg::in_subtransaction([&] { return run(Readers::go_on); }, [](int /*code*/) { return false; }))
    run(Readers::wait);
  std::ranges::for_each(steps, report_pending);
  return steps;
}

// Plans without keeping the locks that a job would wait for.
struct Proposal {
  explicit Proposal(Planner plan) {
    pg::without_effects([&] {
      steps = plan();
      relations = relations_of(steps);
      for (const Relocation& step : steps) bytes.push_back(bytes_involved(step));
    });
  }

  bool suits_a_job() const {
    return relations != NIL &&
           !any_relation(relations, [](Oid relid) { return pg::is_locked_by_me(relid); }) &&
           !any_relation(relations, has_other_storage);
  }

  // A job may have planned its own change of that map.
  bool changes_a_map() const {
    return std::ranges::any_of(
        steps, [](const Relocation& step) { return step.group && step.group->id != kNewGroup; });
  }

  // Locks the tables if they are small and free.
  bool take_if_small() const {
    if (remote::serving()) return false;  // it cannot lock other nodes in a subtransaction
    if (std::reduce(bytes.begin(), bytes.end()) > kSmallBytes ||
        any_relation(relations, executor::is_moving)) {
      return false;
    }
    return try_briefly(0, [&](TimestampTz deadline) { lock_by(deadline, catalog::node_ids(), relations); });
  }

  // Empty if another job is active.
  std::optional<int64> submit(remote::Access access, const char* description) const {
    pg::without_effects([&] {
      for (const Relocation& step : steps) {
        report_pending(step);
        if (std::reduce(bytes.begin(), bytes.end()) > 0) report_keyless(step);
      }
    });
    const std::optional<int64> id = insert_job(access, description, steps, bytes);
    if (!id) return id;
    txn::request_maintenance();
    if (!launch_runner(access == remote::Access::write ? GetTopTransactionId() : InvalidTransactionId)) {
      ereport(WARNING, errmsg("job %s waits for a background worker", pg::to_text(*id)),
              errhint("Raise max_worker_processes on the home node."));
    }
    return id;
  }

  Steps steps;
  List* relations = NIL;
  pg::Vector<int64> bytes;
};

Steps run_online(Form form, const char* description, Planner plan) {
  for (;;) {
    // Read first, since what the job does until it ends would outdate the proposal.
    const std::optional<Job> earlier = active_job();
    const Proposal proposal(plan);
    if (!(earlier && proposal.changes_a_map()) &&
        (!proposal.suits_a_job() || (form == Form::online_if_big && proposal.take_if_small()))) {
      return run_blocking(plan);
    }
    if (earlier) {
      await_job_end(earlier->id);
      continue;
    }
    const std::optional<int64> submitted = proposal.submit(remote::Access::detached, description);
    if (!submitted) continue;
    const int64 id = *submitted;
    // Whoever interrupts the call wants the job to stop too.
    bool ended = false;
    pg::with_cleanup(
        [&] {
          await_job_end(id);
          ended = true;
        },
        [&] {
          if (!ended) interrupt_runner();
        });
    if (const Job job = read_job(id); job.state == "failed" && proposal.steps[job.step].is_outdated())
      continue;
    wait_for_job(id);
    return proposal.steps;
  }
}

void execute(const char* command) {
  SPI_connect();
  if (const int result = SPI_execute(command, false, 0); result < 0) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("cannot run this command here: %s", SPI_result_code_string(result)));
  }
}

void collect(Collector& plans, const char* command) {
  Collector* outer = std::exchange(collector, &plans);
  pg::with_cleanup([&] { execute(command); }, [outer] { collector = outer; });
  SPI_finish();
}

void select_here(remote::Request& request) {
  remote_caller_is_alone = request.body.get<bool>();
  pg::with_cleanup([&] { execute(request.body.get_text()); }, [] { remote_caller_is_alone.reset(); });
  remote::Writer reply;
  const char* value = SPI_getvalue(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1);
  if (value) reply.put_text(value);
  if (value) request.reply(reply.view());
  SPI_finish();
}

const remote::Service kSelectOnHome("relocate.select_on_home", select_here);

}  // namespace

bool in_dry_run() { return collector && collector->dry_run; }

pg::Vector<Oid> perform(Form form, const char* description, Planner plan) {
  if (collector) {
    if (collector->description) {
      ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
              errmsg("the command calls more than one placement function"),
              errdetail("The second would be planned as if the first had not run."),
              errhint("Give one at a time."));
    }
    pg::in_context(collector->context, [&] {
      collector->steps = plan();
      collector->description = pstrdup(description);
    });
    return {};
  }
  PreventCommandIfReadOnly("a change of placement");
  const bool online = form != Form::blocking && catalog::nodes().size() > 1 && caller_is_alone();
  pg::Vector<Oid> placed;
  for (const Relocation& step : online ? run_online(form, description, plan) : run_blocking(plan)) {
    for (const TableChange& change : step.tables) placed.push_back(change.relid);
  }
  return placed;
}

void dry_run(const char* command, pg::ResultSet& result) {
  // Until the clean-up a receiver keeps its own rows too, and its log gets about as much as its tables.
  constexpr double kDiskPerByte = 2;
  pg::Vector<Flow> flows;
  Collector plans{true};
  pg::without_effects([&] {
    collect(plans, command);
    for (const Relocation& step : plans.steps) {
      report_pending(step);
      std::ranges::copy(estimate_flows(step), std::back_inserter(flows));
    }
  });
  const auto number = [](double value) { return pg::not_null(Int64GetDatum(std::llround(value))); };
  for (const Flow& flow : flows) {
    result.add({pg::not_null(ObjectIdGetDatum(flow.relid)), pg::not_null(Int32GetDatum(flow.from)),
                pg::not_null(Int32GetDatum(flow.to)), number(flow.rows), number(flow.bytes),
                number(flow.bytes * kDiskPerByte)});
  }
}

std::optional<int64> start_job(const char* command) {
  PreventCommandIfReadOnly("a change of placement");
  Collector plans{false};
  collect(plans, command);
  if (plans.steps.empty()) return std::nullopt;
  const auto planned = [&] { return plans.steps; };
  const Proposal proposal(planned);
  if (any_relation(proposal.relations, has_other_storage)) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("only heap tables can move in the background"),
            errhint("Run the command by itself; it locks the tables while they move."));
  }
  const std::optional<int64> id = proposal.submit(remote::Access::write, plans.description);
  if (!id) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE), errmsg("another job is changing placements"),
            errhint("Wait for it with colocate.wait_for_job, or stop it with colocate.cancel_job."));
  }
  return id;
}

const char* select_on_home(const char* sql) {
  txn::let_switches_pass();
  remote::Writer request;
  request.put(caller_is_alone());
  request.put_text(sql);
  remote::Call* call = remote::start(kHomeNode, kSelectOnHome, remote::Access::write, request.view());
  const std::optional<std::string_view> reply = call->next();
  const char* value = reply ? pstrdup(remote::Reader(*reply).get_text()) : nullptr;
  if (reply) call->finish();
  AcceptInvalidationMessages();
  return value;
}

}  // namespace colocate::relocate
