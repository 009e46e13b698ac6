#include <systemd/sd-bus.h>

#include <cstdlib>
#include <memory>
#include <optional>
#include <span>
#include <thread>

#include "base/channel.hpp"
#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/helper.hpp"
#include "base/text.hpp"
#include "runtime/cgroup/scope.hpp"

// A program of its own, since libsystemd cannot be linked statically.
namespace hutch::cgroup {
namespace {

constexpr const char* service = "org.freedesktop.systemd1";
constexpr const char* object = "/org/freedesktop/systemd1";
constexpr const char* manager = "org.freedesktop.systemd1.Manager";
constexpr std::uint64_t timeout_in_microseconds = 25'000'000;

using Bus = std::unique_ptr<sd_bus, sd_bus* (*)(sd_bus*)>;
using Request = std::unique_ptr<sd_bus_message, sd_bus_message* (*)(sd_bus_message*)>;
using Words = std::span<char* const>;

int check_bus(int result, std::string_view operation) {
  if (result < 0) {
    throw system_error(-result, operation);
  }
  return result;
}

Bus connect(std::string_view socket) {
  std::string address = "unix:path=";
  for (const unsigned char byte : socket) {
    address += fmt::format("%{:02x}", byte);
  }
  sd_bus* created = nullptr;
  check_bus(::sd_bus_new(&created), "use D-Bus");
  Bus bus(created, ::sd_bus_flush_close_unref);
  check_bus(::sd_bus_set_address(bus.get(), address.c_str()), "use D-Bus");
  check_bus(::sd_bus_start(bus.get()), "reach systemd");
  HUTCH_DEBUG("connected to systemd at {}", socket);
  return bus;
}

struct Job {
  std::string unit;
  std::optional<std::string> result;
};

int on_job_removed(sd_bus_message* signal, void* awaited, sd_bus_error* /*error*/) {
  Job& job = *static_cast<Job*>(awaited);
  const char* unit = nullptr;
  const char* result = nullptr;
  if (::sd_bus_message_read(signal, "uoss", nullptr, nullptr, &unit, &result) > 0 &&
      job.unit == unit) {
    job.result = result;
  }
  return 0;
}

Request new_request(const Bus& bus, const char* method) {
  sd_bus_message* created = nullptr;
  check_bus(::sd_bus_message_new_method_call(bus.get(), &created, service, object, manager, method),
            "use D-Bus");
  return {created, ::sd_bus_message_unref};
}

template <typename... Values>
void append(const Request& request, const char* types, Values... values) {
  check_bus(::sd_bus_message_append(request.get(), types, values...), "use D-Bus");
}

/// Opens the list, and puts in those from the command line.
void begin_properties(const Request& request, Words properties) {
  check_bus(::sd_bus_message_open_container(request.get(), 'a', "(sv)"), "use D-Bus");
  for (const char* property : properties) {
    const auto [key, number] = cut(property, '=');
    const auto [name, device] = cut(key, ' ');
    const std::uint64_t value = parse_integer<std::uint64_t>(number.value_or("")).value();
    if (device) {
      append(request, "(sv)", std::string(name).c_str(), "a(st)", 1, std::string(*device).c_str(),
             value);
    } else {
      append(request, "(sv)", std::string(name).c_str(), "t", value);
    }
  }
}

void end_properties(const Request& request) {
  check_bus(::sd_bus_message_close_container(request.get()), "use D-Bus");
}

/// Returns false if systemd refused.
bool try_call(const Bus& bus, const Request& request, sd_bus_error& refusal) {
  return ::sd_bus_call(bus.get(), request.get(), timeout_in_microseconds, &refusal, nullptr) >= 0;
}

std::string reason_for(const sd_bus_error& refusal) {
  return printable(refusal.message != nullptr ? refusal.message : "no reason given");
}

Request scope_request(const Bus& bus, const Job& job, std::uint32_t pid, const char* slice,
                      Words properties) {
  Request request = new_request(bus, "StartTransientUnit");
  append(request, "ss", job.unit.c_str(), "fail");
  begin_properties(request, properties);
  append(request, "(sv)", "Description", "s", "Hutch sandbox");
  append(request, "(sv)", "PIDs", "au", 1, pid);
  append(request, "(sv)", "Delegate", "b", 1);
  append(request, "(sv)", "CollectMode", "s", "inactive-or-failed");
  append(request, "(sv)", "TasksMax", "t", UINT64_MAX);
  append(request, "(sv)", "Slice", "s", slice);
  end_properties(request);
  append(request, "a(sa(sv))", 0);
  return request;
}

void start_unit(const Bus& bus, Job job, std::uint32_t pid, const char* slice, Words properties) {
  check_bus(::sd_bus_match_signal(bus.get(), nullptr, nullptr, object, manager, "JobRemoved",
                                  on_job_removed, &job),
            "follow systemd's jobs");
  sd_bus_error refusal{};
  // The scope of a container that was restarted goes a moment after its last process.
  for (int attempts_left = 100;
       !try_call(bus, scope_request(bus, job, pid, slice, properties), refusal); --attempts_left) {
    if (attempts_left == 0 ||
        ::sd_bus_error_has_name(&refusal, "org.freedesktop.systemd1.UnitExists") == 0) {
      fail(ErrorCode::failed, "systemd refused a scope: {}", reason_for(refusal));
    }
    ::sd_bus_error_free(&refusal);
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  while (!job.result) {
    if (check_bus(::sd_bus_process(bus.get(), nullptr), "hear from systemd") == 0 &&
        check_bus(::sd_bus_wait(bus.get(), timeout_in_microseconds), "wait for systemd") == 0) {
      job.result = "timeout";
    }
  }
  if (job.result != "done") {
    fail(ErrorCode::failed, "systemd could not start a scope: {}; see its journal",
         quote(*job.result));
  }
}

void set_unit_properties(const Bus& bus, const char* unit, Words properties) {
  constexpr int until_reboot = 1;
  const Request request = new_request(bus, "SetUnitProperties");
  append(request, "sb", unit, until_reboot);
  begin_properties(request, properties);
  end_properties(request);
  if (sd_bus_error refusal{}; !try_call(bus, request, refusal)) {
    fail(ErrorCode::failed, "systemd refused the scope's limits: {}", reason_for(refusal));
  }
}

}  // namespace
}  // namespace hutch::cgroup

int main(int argc, char** argv) {
  using namespace hutch;
  const Channel caller(Fd(helper_channel_fd), "the caller");
  try {
    const cgroup::Words words(argv, static_cast<std::size_t>(argc));
    const std::string_view verb = argc > 3 ? argv[3] : "";
    if (verb == "start" && argc >= 6) {
      cgroup::start_unit(cgroup::connect(argv[1]), {argv[2]},
                         parse_integer<std::uint32_t>(argv[4]).value(), argv[5], words.subspan(6));
      HUTCH_DEBUG("systemd started the scope {}", argv[2]);
    } else if (verb == "set") {
      cgroup::set_unit_properties(cgroup::connect(argv[1]), argv[2], words.subspan(4));
      HUTCH_DEBUG("systemd changed the scope {}", argv[2]);
    } else {
      return EXIT_FAILURE;
    }
    caller.send(cgroup::ScopeReady{});
    return EXIT_SUCCESS;
  } catch (const std::exception&) {
    caller.send_error(current_error());
    return EXIT_FAILURE;
  }
}
