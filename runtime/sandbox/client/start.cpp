#include "runtime/sandbox/client/start.hpp"

#include <cstdlib>
#include <filesystem>
#include <thread>
#include <tuple>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/helper.hpp"
#include "base/interrupt.hpp"
#include "base/privilege.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "runtime/build/builder.hpp"
#include "runtime/cgroup/cgroup.hpp"
#include "runtime/cgroup/helpers.hpp"
#include "runtime/cgroup/limits.hpp"
#include "runtime/cgroup/scope.hpp"
#include "runtime/sandbox/plan/image_requests.hpp"
#include "runtime/sandbox/plan/network.hpp"
#include "runtime/sandbox/plan/process.hpp"
#include "runtime/sandbox/state/agent_session.hpp"
#include "runtime/sandbox/state/disk_limit.hpp"
#include "runtime/workspace/undo.hpp"

namespace hutch::sandbox {
namespace {

images::PullPolicy parse_pull_policy(const std::string& text) {
  if (text != "missing" && text != "always" && text != "never") {
    fail(ErrorCode::invalid_argument, "pull must be missing, always or never, not {}", quote(text));
  }
  if (text == "missing") {
    return images::PullPolicy::missing;
  }
  return text == "always" ? images::PullPolicy::always : images::PullPolicy::never;
}

/// A user to whom nobody gives cgroups goes without, and is then refused only what needs them.
cgroup::Paths place_cgroups(const std::string& id, const Settings& settings,
                            const NewSupervisor& supervisor) {
  const std::string name = "hutch-" + id;
  if (is_host_root()) {
    return cgroup::choose_paths(name);
  }
  if (const auto delegated = cgroup::choose_delegated_paths(name)) {
    return *delegated;
  }
  try {
    return cgroup::start_scope(name, supervisor.process.pid()).value_or(cgroup::Paths{});
  } catch (const Error& error) {
    if (cgroup::is_requested(settings.limits)) {
      throw with_context("the limits need a cgroup", error);
    }
    return {};
  }
}

cgroup::Paths choose_cgroups(const std::string& id, const Settings& settings,
                             const NewSupervisor& supervisor) {
  const cgroup::Paths paths = place_cgroups(id, settings, supervisor);
  return has_uplink(settings) ? cgroup::leave_room_for_helpers(paths) : paths;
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

std::vector<std::string> gateway_environment() {
  std::vector<std::string> variables;
  for (const char* name : {"SSL_CERT_FILE", "SSL_CERT_DIR"}) {
    if (const char* path = std::getenv(name); path != nullptr && *path != '\0') {
      variables.push_back(fmt::format("{}={}", name, std::filesystem::absolute(path).string()));
    }
  }
  return variables;
}

/// The supervisor shares the lock until it is listening, so the start survives our death.
RemoteCommand launch(NewSupervisor supervisor, const Settings& settings,
                     protocol::Location location, const FileLock& lock,
                     const Attachment& attachment) {
  const Fd init = open_sealed_program(helper_path("hutch-init"));
  std::vector<BorrowedFd> fds = {lock.fd(), init};
  protocol::Start request{std::move(location),
                          attachment.wiring,
                          attachment.terminal_size,
                          {},
                          attachment.starter_ends_first};
  Fd gateway;
  if (has_uplink(settings)) {
    gateway = open_file(current_directory, helper_path("hutch-gateway"), O_PATH);
    fds.emplace_back(gateway);
    request.gateway_environment = gateway_environment();
  }
  supervisor.channel.send(request, fds);
  if (request.stays_child) {
    supervisor.process.release();
  } else {
    supervisor.process.wait();
  }
  Message started = supervisor.channel.receive();
  return {std::move(supervisor.channel), std::move(started), attachment.wiring};
}

/// A sandbox that is due to go, as after its time to live, must not keep its name from a new one.
void settle_name(const Store& store, const std::string& name) {
  while (!name.empty() && store.has_session(name)) {
    if (const auto holder = store.try_find_session(name)) {
      (void)holder->try_state();
      return;
    }
    // Another process is creating a sandbox of this name, and may yet fail.
    throw_if_interrupted();
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

/// Gives a record what no other sandbox may have.
void give_identity(const Store& store, const std::string& name, const NewSupervisor& supervisor,
                   Record& record) {
  record.id = random_hex(id_length);
  record.name = name.empty() ? record.id.substr(0, short_id_length) : name;
  record.created = now_in_nanoseconds();
  record.vnc_password = choose_vnc_password(record.settings, record.image_config);
  record.disk_project = choose_disk_project(store, record.name, record.settings);
  record.cgroups = choose_cgroups(record.id, record.settings, supervisor);
  record.set_ttl(record.settings.session.ttl);
}

void try_to_apply(const workspace::Undo& undo) {
  try {
    undo.apply();
  } catch (const std::exception&) {
    // The session keeps what it was given. The sandbox must go all the same, with the first error.
  }
}

std::optional<Started> try_launch_new(const Store& store, Record record, NewSupervisor supervisor,
                                      std::optional<images::PinnedImage> pinned,
                                      const Attachment& attachment, const Filler& fill) {
  const protocol::Location location = location_of(store, record.id, pinned->image);
  resolve_policy(store, record);
  record.unfinished = static_cast<bool>(fill);
  const auto created = store.try_create(record);
  pinned.reset();  // The record keeps the image from here on.
  if (!created) {
    return std::nullopt;
  }
  std::optional<workspace::Undo> undo;
  try {
    if (fill) {
      fill(created->directory, record);
    } else if (record.settings.session.agent) {
      undo.emplace(store.directory(), record.name, record.settings.session.resources);
    }
    prepare_session(store, record, !fill);
    if (std::exchange(record.unfinished, false)) {
      created->directory.write_record(record);
    }
    return Started{
        {store, record},
        launch(std::move(supervisor), record.settings, location, created->lock, attachment)};
  } catch (const std::exception&) {
    if (undo) {
      try_to_apply(*undo);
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

}  // namespace

ImageSource::ImageSource(const SandboxConfig& config, const Settings& settings)
    : request{settings.image, parse_pull_policy(config.pull), config.platform},
      environment(plan_environment(config)),
      userns(config.userns) {
  for (const std::filesystem::path& store : config.image_stores) {
    stores.push_back(std::filesystem::absolute(store));
    in_context("image_stores", [&] { check_text(stores.back()); });
  }
}

images::PinnedImage ImageSource::acquire(const Store& store) const {
  const auto verbosity =
      request.show_progress ? images::Verbosity::progress : images::Verbosity::silent;
  return Builder({store, stores, userns, {}, verbosity}).build(request, environment);
}

std::optional<Started> try_create(const Store& store, const std::string& name,
                                  const Settings& settings, const ImageSource& image,
                                  const Attachment& attachment,
                                  const std::optional<Settings>& factory_settings) {
  // It gets ready while we do the rest.
  NewSupervisor supervisor = spawn_supervisor();
  settle_name(store, name);
  std::optional<images::PinnedImage> pinned = image.acquire(store);
  Record record{
      .settings = join_session(store, name, settings),
      .factory_settings = factory_settings,
      .image_id = pinned->image.id,
      .image_config = pinned->image.config,
      .image_trusted = pinned->image.trusted,
      .image_stores = image.stores,
      .owner = settings.remove_on_exit ? std::optional(ProcessIdentity::current()) : std::nullopt};
  give_identity(store, name, supervisor, record);
  if (main_process(record).args.empty()) {
    fail(ErrorCode::invalid_argument, "there is no command to run: the image {} names none",
         quote(record.settings.image));
  }
  return try_launch_new(store, std::move(record), std::move(supervisor), std::move(pinned),
                        attachment, {});
}

std::optional<Started> try_create_like(const Store& store, const std::string& name, Record model,
                                       const Filler& fill) {
  NewSupervisor supervisor = spawn_supervisor();
  settle_name(store, name);
  images::PinnedImage pinned = pin_image(store, model);
  give_identity(store, name, supervisor, model);
  return try_launch_new(store, std::move(model), std::move(supervisor), std::move(pinned), {},
                        fill);
}

std::optional<RemoteCommand> start(const Handle& sandbox, const Attachment& attachment) {
  // The lock of a sandbox that is running may be held for long, by a commit.
  if (sandbox.directory().try_connect() && sandbox.state().status != Status::exited) {
    return std::nullopt;
  }
  Handle::Locked locked = sandbox.lock();
  if (locked.running) {
    return std::nullopt;
  }
  Record& record = locked.record;
  protocol::Location location = locate(sandbox.store(), record);
  const auto before = std::tuple(record.cgroups, record.placeholders, record.host_mirrors);
  resolve_policy(sandbox.store(), record);
  NewSupervisor supervisor = spawn_supervisor();
  cgroup::destroy(record.cgroups);
  record.cgroups = choose_cgroups(record.id, record.settings, supervisor);
  if (std::tie(record.cgroups, record.placeholders, record.host_mirrors) != before) {
    locked.directory.write_record(record);
  }

  locked.directory.write_summary(record);
  locked.directory.clear_cancellation();
  State last = locked.directory.read_state();
  locked.directory.write_state({.status = Status::starting});
  try {
    prepare_session(sandbox.store(), record, false);
    return launch(std::move(supervisor), record.settings, std::move(location), locked.lock,
                  attachment);
  } catch (const std::exception&) {
    cgroup::destroy(record.cgroups);
    if (!locked.directory.exists()) {
      sandbox.fail_gone();
    }
    last.error = printable(current_error().message());
    locked.directory.write_state(last);
    throw;
  }
}

NewSupervisor spawn_supervisor() {
  auto [channel, theirs] = Channel::open_to("the sandbox's supervisor");
  const Fd program = open_sealed_program(helper_path("hutch-supervisor"));
  Child process = spawn({.argv = {"hutch-supervisor"},
                         .program = program,
                         .fds = {{}, {}, {}, theirs},
                         .environment = std::vector<std::string>(),
                         .new_session = true,
                         .as_namespace_root = true});
  return {std::move(channel), std::move(process)};
}

protocol::Location locate(const Store& store, const Record& record) {
  return location_of(store, record.id, pin_image(store, record).image);
}

}  // namespace hutch::sandbox
