#include <algorithm>

#include "base/interrupt.hpp"
#include "runtime/core/guarded.hpp"
#include "runtime/core/impl.hpp"
#include "runtime/sandbox/client/readiness.hpp"
#include "runtime/sandbox/client/reuse.hpp"
#include "runtime/sandbox/client/transfer.hpp"
#include "runtime/sandbox/plan/process.hpp"

namespace hutch {
namespace {

CopyProgress interruptible(const CopyProgress& progress) {
  return [&progress](std::uint64_t bytes) {
    throw_if_interrupted();
    if (progress) {
      progress(bytes);
    }
  };
}

std::string resolve(const sandbox::Handle& sandbox, const std::string& path) {
  return sandbox::resolve_guest_path(sandbox.record(), path);
}

}  // namespace

Sandbox Sandbox::Impl::wrap(const sandbox::Handle& handle, std::shared_ptr<KnownSessions> known) {
  return Sandbox(std::make_shared<Impl>(Impl{handle, std::move(known)}));
}

const std::string& Sandbox::container_id() const noexcept {
  return impl_->handle.record().id;
}

const std::string& Sandbox::session_id() const noexcept {
  return impl_->handle.record().name;
}

std::optional<int> Sandbox::host_port() const noexcept {
  const auto port = guarded([&] { return sandbox::current_host_port(impl_->handle); });
  return port ? *port : std::nullopt;
}

Result<Process> Sandbox::exec(const std::vector<std::string>& argv,
                              const ExecOptions& options) const {
  return guarded([&] {
    if (options.out == Output::merge) {
      fail(ErrorCode::invalid_argument, "only stderr can be merged into the other stream");
    }
    const sandbox::protocol::Exec request{
        {.args = argv,
         .env = sandbox::to_checked_entries(options.env),
         .cwd = options.cwd,
         .user = options.user,
         .terminal = options.tty,
         .extra_input = options.extra_input},
        {options.in == Input::pipe, options.out == Output::pipe, options.err},
        options.timeout};
    return Process(std::make_shared<Process::Impl>(sandbox::exec(impl_->handle, request),
                                                   options.tty.has_value()));
  });
}

Result<void> Sandbox::upload_file(const std::filesystem::path& host_path,
                                  const std::string& container_path,
                                  const CopyProgress& progress) const {
  return guarded([&] {
    const std::string directory =
        container_path.empty() ? "" : resolve(impl_->handle, container_path) + "/";
    sandbox::copy_in(impl_->handle, {.path = host_path, .follow_link = true},
                     {.path = directory, .create_parents = true}, interruptible(progress));
  });
}

Result<void> Sandbox::download_file(const std::string& container_path,
                                    const std::filesystem::path& host_path,
                                    const CopyProgress& progress) const {
  return guarded([&] {
    sandbox::copy_out(impl_->handle,
                      {.path = resolve(impl_->handle, container_path), .follow_link = true},
                      {.path = host_path, .create_parents = true}, interruptible(progress));
  });
}

Result<std::string> Sandbox::read_file(const std::string& container_path, std::size_t limit) const {
  return guarded([&] {
    return sandbox::copy_out_content(impl_->handle, resolve(impl_->handle, container_path), limit);
  });
}

Result<void> Sandbox::write_file(const std::string& container_path, std::string_view content,
                                 std::optional<std::filesystem::perms> mode) const {
  return guarded([&] {
    sandbox::copy_in_content(impl_->handle, resolve(impl_->handle, container_path), content,
                             mode ? std::optional(static_cast<mode_t>(*mode)) : std::nullopt);
  });
}

Result<int> Sandbox::port(int guest) const {
  return guarded([&]() -> int {
    const std::vector<netns::Port> ports = impl_->handle.running_state().ports;
    auto found = std::ranges::find_if(
        ports, [&](const netns::Port& port) { return port.guest == guest && !port.udp; });
    if (found == ports.end()) {
      found = std::ranges::find(ports, guest, &netns::Port::guest);
    }
    if (found == ports.end()) {
      fail(ErrorCode::not_found, "the sandbox {} does not publish port {}", quote(session_id()),
           guest);
    }
    return found->host;
  });
}

Result<void> Sandbox::wait_for_port(int guest, std::chrono::milliseconds timeout) const {
  return guarded([&] {
    sandbox::wait_for_port(impl_->handle, netns::parse_port_number(std::to_string(guest)), timeout);
  });
}

Result<void> Sandbox::remove() const {
  return guarded([&] { impl_->handle.remove(true, sandbox::default_stop_timeout); });
}

}  // namespace hutch
