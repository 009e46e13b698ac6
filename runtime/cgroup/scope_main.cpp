#include <systemd/sd-bus.h>

#include <cstdlib>
#include <memory>
#include <optional>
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

/// Returns false if systemd refused.
bool ask_for_scope(const Bus& bus, const Job& job, std::uint32_t pid, const char* slice,
                   sd_bus_error& refusal) {
  return ::sd_bus_call_method(bus.get(), service, object, manager, "StartTransientUnit", &refusal,
                              nullptr, "ssa(sv)a(sa(sv))", job.unit.c_str(), "fail", 6,  //
                              "Description", "s", "Hutch sandbox",                       //
                              "PIDs", "au", 1, pid,                                      //
                              "Delegate", "b", 1,                                        //
                              "CollectMode", "s", "inactive-or-failed",                  //
                              "TasksMax", "t", UINT64_MAX,                               //
                              "Slice", "s", slice, 0) >= 0;
}

void start_unit(const Bus& bus, Job job, std::uint32_t pid, const char* slice) {
  check_bus(::sd_bus_match_signal(bus.get(), nullptr, nullptr, object, manager, "JobRemoved",
                                  on_job_removed, &job),
            "follow systemd's jobs");
  sd_bus_error refusal{};
  // The scope of a container that was restarted goes a moment after its last process.
  for (int attempts_left = 100; !ask_for_scope(bus, job, pid, slice, refusal); --attempts_left) {
    if (attempts_left == 0 ||
        ::sd_bus_error_has_name(&refusal, "org.freedesktop.systemd1.UnitExists") == 0) {
      fail(ErrorCode::failed, "systemd refused a scope: {}",
           printable(refusal.message != nullptr ? refusal.message : "no reason given"));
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

}  // namespace
}  // namespace hutch::cgroup

int main(int argc, char** argv) {
  using namespace hutch;
  const Channel caller(Fd(helper_channel_fd), "the caller");
  try {
    if (argc != 5) {
      return EXIT_FAILURE;
    }
    cgroup::start_unit(cgroup::connect(argv[1]), {argv[2]},
                       parse_integer<std::uint32_t>(argv[3]).value(), argv[4]);
    HUTCH_DEBUG("systemd started the scope {}", argv[2]);
    caller.send(cgroup::ScopeStarted{});
    return EXIT_SUCCESS;
  } catch (const std::exception&) {
    caller.send_error(current_error());
    return EXIT_FAILURE;
  }
}
