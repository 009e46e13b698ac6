#include "runtime/sandbox/client/start.hpp"

#include <thread>
#include <tuple>

#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/helper.hpp"
#include "base/interrupt.hpp"
#include "base/privilege.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "base/timestamp.hpp"
#include "runtime/cgroup/cgroup.hpp"
#include "runtime/cgroup/helpers.hpp"
#include "runtime/cgroup/limits.hpp"
#include "runtime/cgroup/scope.hpp"
#include "runtime/sandbox/client/networks.hpp"
#include "runtime/sandbox/client/shared_layers.hpp"
#include "runtime/sandbox/plan/image_requests.hpp"
#include "runtime/sandbox/plan/lease.hpp"
#include "runtime/sandbox/plan/network.hpp"
#include "runtime/sandbox/plan/process.hpp"
#include "runtime/sandbox/state/agent_session.hpp"
#include "runtime/sandbox/state/disk_limit.hpp"
#include "runtime/sandbox/state/journal.hpp"
#include "runtime/sandbox/state/service.hpp"
#include "runtime/sandbox/state/volumes.hpp"
#include "runtime/workspace/workspace.hpp"

namespace hutch::sandbox {
namespace {

// Launching a supervisor.

/// A rootless user who can get no cgroup runs without one. Only the features that need it fail.
cgroup::Paths place_cgroups(const Record& record, pid_t supervisor) {
  const std::string name = "hutch-" + record.id;
  if (is_host_root()) {
    return cgroup::choose_paths(name);
  }
  if (const auto delegated = cgroup::choose_delegated_paths(name)) {
    return *delegated;
  }
  try {
    return cgroup::start_scope(name, supervisor, record.settings.limits).value_or(cgroup::Paths{});
  } catch (const Error& error) {
    if (cgroup::is_requested(record.settings.limits)) {
      throw with_context("the limits need a cgroup", error);
    }
    return {};
  }
}

/// Root's are only named here, and need no `supervisor`.
cgroup::Paths choose_cgroups(const Record& record, pid_t supervisor = 0) {
  const cgroup::Paths paths =
      cgroup::with_cgroups_for(record.settings.limits, place_cgroups(record, supervisor));
  // A sandbox may get its network later, and its limits must then cover the gateway.
  const bool needs_room =
      needs_gateway(record.settings) ||
      (has_own_network(record.settings) && cgroup::limits_helpers(record.settings.limits));
  return needs_room ? cgroup::leave_room_for_helpers(paths) : paths;
}

protocol::Location location_of(const Store& store, const std::string& id, images::Image image) {
  const bool user_attributes = image.overlay_attributes == images::OverlayAttributes::user;
  if (!user_attributes && !is_host_root()) {
    fail(ErrorCode::unsupported,
         "the image was unpacked by the host's root, and only root can run it; load it into your "
         "own store");
  }
  return {store.directory().path(), id, std::move(image.layers), user_attributes};
}

images::PinnedImage pin_image(const Store& store, const Record& record) {
  record.require_intact();
  return images::Store(store.directory(), record.image_stores)
      .acquire({record.image_id, images::PullPolicy::never});
}

/// The supervisor shares the lock until it is listening, so the start survives our death.
RemoteCommand launch(NewSupervisor supervisor, const Settings& settings,
                     protocol::Location location, const FileLock& lock,
                     const AttachOptions& attach) {
  const Fd init = open_sealed_program(helper_path("hutch-init"));
  std::vector<BorrowedFd> fds = {lock.fd(), init};
  protocol::Start request{.location = std::move(location),
                          .streams = stream_options(attach),
                          .terminal_size = attach.terminal_size,
                          .stays_child = attach.exits_first};
  Fd gateway;
  if (needs_gateway(settings)) {
    gateway = open_gateway_program();
    fds.emplace_back(gateway);
    request.gateway_environment = gateway_environment();
  }
  const Fd bridge_helper = is_network_member(settings) ? start_bridge_helper() : Fd();
  if (bridge_helper) {
    fds.emplace_back(bridge_helper);
  }
  HUTCH_DEBUG("handing {} to its supervisor", request.location.id);
  supervisor.channel.send(request, fds);
  if (request.stays_child) {
    supervisor.process.release();
  } else {
    supervisor.process.wait();
  }
  Message started = supervisor.channel.receive();
  HUTCH_DEBUG("the sandbox has started");
  return {std::move(supervisor.channel), std::move(started), request.streams};
}

// Adding a new sandbox to the store.

/// Removes the sandbox of this name if it has expired or was abandoned, so that the name is free.
void recover_owner_of_name(const Store& store, const std::string& name) {
  while (!name.empty() && store.has_session(name)) {
    if (const auto holder = Handle::try_find_session(store, name)) {
      (void)holder->try_state();
      return;
    }
    // Another process is creating a sandbox of this name, and may yet fail.
    throw_if_interrupted();
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

/// Sets the fields that a fork must not share with its source.
void assign_unique_fields(const Store& store, const std::string& name, Record& record) {
  record.id = new_container_id();
  record.name = name.empty() ? record.id.substr(0, short_id_length) : name;
  record.created = now_in_nanoseconds();
  record.vnc_password = choose_vnc_password(record.settings, record.image_config);
  record.disk_project = choose_disk_project(store, record.name, record.settings);
  record.set_ttl(record.settings.session.ttl);
  name_own_volumes(record);
}

Record make_record(const Store& store, const NewSandbox& wanted) {
  recover_owner_of_name(store, wanted.name);
  const images::Image& image = wanted.image.image;
  Record record{.settings = join_session(store, wanted.name, wanted.settings),
                .factory_settings = wanted.factory_settings,
                .image_id = image.id,
                .image_config = image.config,
                .image_trusted = image.trusted,
                .image_stores = wanted.image_stores};
  if (record.settings.remove_on_exit) {
    record.owner = ProcessIdentity::current();
  }
  resolve_namespace_lenders(store, record);
  record.resolved_mounts = resolve_mounts(store, record, wanted.with_image_volumes);
  assign_unique_fields(store, wanted.name, record);
  if (main_process(record).args.empty()) {
    fail(ErrorCode::invalid_argument, "there is no command to run: the image {} names none",
         quote(record.settings.image));
  }
  return record;
}

/// Adds `record` to the store, prepares its session, and calls `finish` under its lock. Returns
/// false if the name is taken.
bool try_add(const Store& store, Record& record, Status status,
             std::optional<images::PinnedImage> image, const PopulateFiles& populate,
             const std::function<void(const Store::Created&, protocol::Location)>& finish) {
  protocol::Location location = location_of(store, record.id, image->image);
  resolve_policy(store, record);
  const auto created = store.try_create(record, status);
  image.reset();  // The record keeps the image from here on.
  if (!created) {
    return false;
  }
  HUTCH_DEBUG("recorded the sandbox {}", record.id);
  std::optional<workspace::Undo> undo;
  try {
    attach_volumes(store, record);
    if (populate) {
      populate(created->directory, record);
    } else {
      create_bind_sources(record.settings.mounts);
      fill_volumes(store, record, location);
      if (record.settings.session.agent) {
        undo.emplace(store.directory(), record.name, record.settings.session.resources);
      }
    }
    finish_volume_fills(store, record);
    prepare_session(store, record, !populate);
    finish(*created, with_shared_layers(store, record, std::move(location)));
    return true;
  } catch (const std::exception&) {
    try {
      if (undo) {
        undo->apply();
      }
    } catch (const std::exception&) {
      // The session keeps the new resources. The sandbox is still removed, with the first error.
    }
    record.unfinished = true;
    const bool was_removed = !created->directory.exists();
    store.erase(created->directory, record).delete_files();
    if (was_removed) {
      Handle(store, record).fail_gone();
    }
    throw;
  }
}

/// As `try_add`, for a sandbox that is not started yet.
std::optional<Handle> try_add_stopped(const Store& store, Record record, images::PinnedImage image,
                                      const PopulateFiles& populate) {
  const auto finish = [&](const Store::Created& created, const protocol::Location& /*location*/) {
    if (std::exchange(record.unfinished, false)) {
      created.directory.mark_created();
      created.directory.write_record(record);
    }
  };
  const Status status = record.unfinished ? Status::starting : Status::created;
  const bool added = try_add(store, record, status, std::move(image), populate, finish);
  return added ? std::optional(Handle(store, std::move(record))) : std::nullopt;
}

std::optional<Started> try_add_and_launch(const Store& store, Record record,
                                          images::PinnedImage image, NewSupervisor early,
                                          const AttachOptions& attach,
                                          const PopulateFiles& populate) {
  const Fd shared = find_supervisors_namespace(store, record.settings);
  NewSupervisor supervisor = shared ? spawn_supervisor(shared) : std::move(early);
  record.cgroups = choose_cgroups(record, supervisor.process.pid());
  record.unfinished = populate || has_volumes(record);
  std::optional<Started> started;
  try_add(store, record, Status::starting, std::move(image), populate,
          [&](const Store::Created& created, protocol::Location location) {
            if (std::exchange(record.unfinished, false)) {
              created.directory.write_record(record);
            }
            started.emplace(Started{{store, record},
                                    launch(std::move(supervisor), record.settings,
                                           std::move(location), created.lock, attach)});
          });
  return started;
}

// Starting a sandbox that exists.

RemoteCommand start_stopped(const Handle& sandbox, Handle::Locked& locked,
                            const AttachOptions& attach) {
  Record& record = locked.record;
  protocol::Location location = locate(sandbox.store(), record);
  const auto before = std::tuple(record.cgroups, record.placeholders, record.host_mirrors,
                                 record.settings.networking);
  resolve_policy(sandbox.store(), record);
  NewSupervisor supervisor =
      spawn_supervisor(find_supervisors_namespace(sandbox.store(), record.settings));
  cgroup::destroy(record.cgroups);
  record.cgroups = choose_cgroups(record, supervisor.process.pid());
  if (std::tie(record.cgroups, record.placeholders, record.host_mirrors,
               record.settings.networking) != before) {
    locked.directory.write_record(record);
  }
  locked.directory.write_summary(record);
  locked.directory.clear_cancellation();
  State last = locked.directory.read_state();
  // After a power cut, a sandbox that has run must not pass for one that has not, nor for one
  // that is to stay stopped.
  const bool is_kept = last.status == Status::created || must_stay_stopped(record, last);
  const auto durability = is_kept ? Durability::synced : Durability::cached;
  locked.directory.mark_starting(durability);
  try {
    finish_volume_fills(sandbox.store(), record);
    prepare_session(sandbox.store(), record, false);
    location = with_shared_layers(sandbox.store(), record, std::move(location));
    return launch(std::move(supervisor), record.settings, std::move(location), locked.lock, attach);
  } catch (const std::exception&) {
    cgroup::destroy(record.cgroups);
    if (!locked.directory.exists()) {
      sandbox.fail_gone();
    }
    const Error error = current_error();
    last.error = printable(error.message());
    if (last.status == Status::created) {
      last.exit.code = exit_status_for(error.code());
    }
    locked.directory.write_state(last, durability);
    throw;
  }
}

}  // namespace

NewSupervisor spawn_supervisor(BorrowedFd user_namespace) {
  auto [channel, theirs] = Channel::open_to("the sandbox's supervisor");
  Child process = spawn({.argv = {"hutch-supervisor"},
                         .fds = {{}, {}, {}, theirs},
                         .environment = std::vector<std::string>(),
                         .new_session = true,
                         .as_namespace_root = true,
                         .path = helper_path("hutch-supervisor"),
                         .user_namespace = user_namespace,
                         .sealed = true});
  share_debug_output(channel);
  HUTCH_DEBUG("spawned a supervisor");
  return {std::move(channel), std::move(process)};
}

protocol::Location locate(const Store& store, const Record& record) {
  return location_of(store, record.id, pin_image(store, record).image);
}

std::optional<Handle> try_create(const Store& store, NewSandbox wanted) {
  Record record = make_record(store, wanted);
  // Each write of the record takes two syncs. So it names the cgroups that a start is likely to
  // choose, and is final at once unless there is more to create.
  if (is_host_root()) {
    const auto cgroups = guarded([&] { return choose_cgroups(record); });
    record.cgroups = cgroups ? *cgroups : cgroup::Paths{};
  }
  record.unfinished = record.settings.session.agent || !record.mounts().empty();
  return try_add_stopped(store, std::move(record), std::move(wanted.image), {});
}

std::optional<Started> try_run(const Store& store, NewSandbox wanted, const AttachOptions& attach,
                               NewSupervisor supervisor) {
  Record record = make_record(store, wanted);
  return try_add_and_launch(store, std::move(record), std::move(wanted.image),
                            std::move(supervisor), attach, {});
}

std::optional<Started> try_run_like(const Store& store, const std::string& name, Record model,
                                    const PopulateFiles& populate) {
  NewSupervisor supervisor = spawn_supervisor();
  recover_owner_of_name(store, name);
  images::PinnedImage image = pin_image(store, model);
  assign_unique_fields(store, name, model);
  return try_add_and_launch(store, std::move(model), std::move(image), std::move(supervisor),
                            detached, populate);
}

std::optional<Handle> try_adopt(const Store& store, Record record, bool is_fork,
                                const PopulateFiles& populate) {
  recover_owner_of_name(store, record.name);
  if (is_fork) {
    assign_unique_fields(store, std::string(record.name), record);
  } else {
    record.disk_project = choose_disk_project(store, record.name, record.settings);
  }
  record.cgroups = {};
  record.owner =
      record.settings.remove_on_exit ? std::optional(ProcessIdentity::current()) : std::nullopt;
  record.unfinished = true;
  images::PinnedImage image = pin_image(store, record);
  return try_add_stopped(store, std::move(record), std::move(image), populate);
}

std::optional<RemoteCommand> start(const Handle& sandbox, const AttachOptions& attach) {
  // The lock of a sandbox that is running may be held for long, by a commit.
  if (sandbox.directory().try_connect() && !is_stopped(sandbox.state().status)) {
    return std::nullopt;
  }
  Handle::Locked locked = sandbox.lock();
  return locked.running ? std::nullopt : std::optional(start_stopped(sandbox, locked, attach));
}

std::optional<RemoteCommand> restart(const Handle& sandbox, const protocol::Stop& stop) {
  sandbox.stop_for_restart(stop);
  std::optional<RemoteCommand> started = start(sandbox);
  record_event(sandbox.store().directory(), sandbox.record(), "restart");
  return started;
}

}  // namespace hutch::sandbox
