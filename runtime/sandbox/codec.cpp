#include "base/error.hpp"
#include "base/message_codec.hpp"
#include "images/run_config_json.hpp"
#include "netns/policy/json.hpp"
#include "runtime/sandbox/process_json.hpp"
#include "runtime/sandbox/protocol.hpp"
#include "runtime/sandbox/record.hpp"
#include "runtime/workspace/request_json.hpp"

// The names here are the format of the store, and of messages to supervisors that may be older
// than their clients. Add to them freely, and never rename one.

namespace hutch {
NLOHMANN_JSON_SERIALIZE_ENUM(Output, {{Output::null, "null"},
                                      {Output::pipe, "pipe"},
                                      {Output::merge, "merge"}})
HUTCH_JSON_FIELDS(TerminalSize, rows, columns)
HUTCH_JSON_FIELDS(ExitStatus, code, signal, timed_out, out_of_memory)
}  // namespace hutch

namespace hutch::copy {
HUTCH_JSON_FIELDS(Source, path, follow_link)
HUTCH_JSON_FIELDS(Destination, path, source_name, create_parents, must_be_directory)
}  // namespace hutch::copy

namespace hutch::netns {
HUTCH_JSON_FIELDS(Port, address, host, guest, udp)
HUTCH_JSON_FIELDS(Link, interface, index, address)
}  // namespace hutch::netns

namespace hutch::spec {
HUTCH_JSON_FIELDS(Limits, memory, cpu_quota, cpu_period, pids, pids_is_default)
HUTCH_JSON_FIELDS(Mount, destination, type, source, options)
HUTCH_JSON_FIELDS(Process, args, env, cwd, user, terminal)
}  // namespace hutch::spec

namespace hutch::sandbox {

NLOHMANN_JSON_SERIALIZE_ENUM(NetworkMode, {{NetworkMode::none, "none"},
                                           {NetworkMode::unrestricted, "unrestricted"},
                                           {NetworkMode::limited, "limited"},
                                           {NetworkMode::host, "host"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Status, {{Status::starting, "starting"},
                                      {Status::running, "running"},
                                      {Status::exited, "exited"}})
HUTCH_JSON_FIELDS(DeviceGrant, host_path, guest_path, access)
HUTCH_JSON_FIELDS(Egress, policy, allow_package_managers, gateway_only)
HUTCH_JSON_FIELDS(Isolation, privileged, why_no_user_namespace, capabilities, no_new_privileges,
                  seccomp)
HUTCH_JSON_FIELDS(LimitRequest, memory, cpus, cpu_period, cpu_quota, pids)
HUTCH_JSON_FIELDS(SessionSettings, agent, resources, starts_in_workspace, ephemeral, ttl,
                  idle_timeout, disk_limit)
HUTCH_JSON_FIELDS(Settings, image, environment_fingerprint, entrypoint, command, environment, user,
                  working_dir, hostname, terminal, open_stdin, limits, isolation, mounts, devices,
                  shm_size, read_only, network, ports, host_port, egress, labels, auto_remove,
                  remove_on_exit, session)
HUTCH_JSON_FIELDS(Record, id, name, created, settings, image_id, image_config, image_trusted,
                  vnc_password, image_stores, cgroups, owner, placeholders, expires_at,
                  disk_project, unfinished)
HUTCH_JSON_FIELDS(State, status, started_at, pid, supervisor_pid, host_id, link, route, why_no_nat,
                  ports, finished_at, exit, oom_kills, error)

namespace protocol {
HUTCH_JSON_FIELDS(Wiring, in, out, err)
HUTCH_JSON_FIELDS(Location, store, id, layers, user_attributes)
HUTCH_JSON_FIELDS(Start, location, wiring, terminal_size, gateway_environment, stays_child)
HUTCH_JSON_FIELDS(Mount, location)
HUTCH_JSON_FIELDS(Exec, process, wiring, timeout, ends_with_client)
HUTCH_JSON_FIELDS(Started, pid)
HUTCH_JSON_FIELDS(Exited, status)
HUTCH_JSON_FIELDS(Signal, number, to_group)
HUTCH_JSON_FIELDS(Resize, size)
HUTCH_JSON_FIELDS(Stop, grace)
HUTCH_JSON_FIELDS(Kill, signal)
HUTCH_JSON_FIELDS(Update, limits)
HUTCH_JSON_FIELDS(Publish, port)
HUTCH_JSON_FIELDS(SetTtl, limit)
HUTCH_JSON_FIELDS(SetIdleTimeout, limit)
HUTCH_JSON_FIELDS(ChangeNetwork, change)
HUTCH_JSON_FIELDS(CopyIn, destination)
HUTCH_JSON_FIELDS(CopyOut, source)
}  // namespace protocol

std::string encode(const Record& record) {
  return Json(record).dump();
}

std::string encode(const State& state) {
  return Json(state).dump();
}

Record decode_record(std::string_view json) {
  return Json::parse(json);
}

State decode_state(std::string_view json) {
  return Json::parse(json);
}

}  // namespace hutch::sandbox

HUTCH_MESSAGE(hutch::sandbox::protocol::Start);
HUTCH_MESSAGE(hutch::sandbox::protocol::Mount);
HUTCH_MESSAGE(hutch::sandbox::protocol::Exec);
HUTCH_MESSAGE(hutch::sandbox::protocol::Started);
HUTCH_MESSAGE(hutch::sandbox::protocol::Exited);
HUTCH_MESSAGE(hutch::sandbox::protocol::Signal);
HUTCH_MESSAGE(hutch::sandbox::protocol::Resize);
HUTCH_MESSAGE(hutch::sandbox::protocol::Stop);
HUTCH_MESSAGE(hutch::sandbox::protocol::Kill);
HUTCH_MESSAGE(hutch::sandbox::protocol::Update);
HUTCH_MESSAGE(hutch::sandbox::protocol::Publish);
HUTCH_MESSAGE(hutch::sandbox::protocol::SetTtl);
HUTCH_MESSAGE(hutch::sandbox::protocol::SetIdleTimeout);
HUTCH_MESSAGE(hutch::sandbox::protocol::ChangeNetwork);
HUTCH_MESSAGE(hutch::sandbox::protocol::CopyIn);
HUTCH_MESSAGE(hutch::sandbox::protocol::CopyOut);
