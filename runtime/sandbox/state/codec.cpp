#include <ranges>

#include "base/error.hpp"
#include "base/message_codec.hpp"
#include "base/timestamp.hpp"
#include "images/run_config_json.hpp"
#include "netns/policy/json.hpp"
#include "runtime/container/process_json.hpp"
#include "runtime/sandbox/state/job_protocol.hpp"
#include "runtime/sandbox/state/memory_protocol.hpp"
#include "runtime/sandbox/state/prepared_commands.hpp"
#include "runtime/sandbox/state/protocol.hpp"
#include "runtime/sandbox/state/record.hpp"
#include "runtime/sandbox/state/shell_protocol.hpp"
#include "runtime/workspace/request_json.hpp"

// The keys here are the format of the store, and of messages to supervisors that may be older than
// their clients. Keys may be added, but never renamed.

namespace hutch {
namespace {

template <class T>
bool is_left_out(const std::optional<T>& member) {
  return !member;
}

template <class T>
bool is_left_out(const T& member) {
  if constexpr (std::ranges::range<T>) {
    return member.empty();
  }
  return false;
}

/// Leaves out the texts, lists and optionals that are empty.
struct SparseWriter {
  Json& object;

  void operator()(const char* key, const auto& member) const {
    if (!is_left_out(member)) {
      object[key] = member;
    }
  }
};

/// Drops the members that are zero, false or empty, and that would be read as that if missing.
void drop_unset(Json& object, const Json& defaults) {
  for (const auto& [key, initial] : defaults.get_ref<const Json::object_t&>()) {
    const auto member = object.find(key);
    if (member == object.end()) {
      continue;
    }
    if (member->is_object() && initial.is_object()) {
      drop_unset(*member, initial);
      if (member->empty()) {
        object.erase(member);
      }
    } else if (*member == initial && initial == Json(initial.type())) {
      object.erase(member);
    }
  }
}

/// A listing of the store spends most of its time on parsing these.
template <class T>
std::string encode_briefly(const T& value) {
  Json object = value;
  drop_unset(object, T());
  return object.dump();
}

}  // namespace

/// As HUTCH_JSON_OBJECT, for what every start writes and parses. Each text, list and optional of
/// the type must be empty by default.
#define HUTCH_SPARSE_JSON_OBJECT(Type, ...)             \
  inline void to_json(Json& json, const Type& self) {   \
    const SparseWriter key{json = Json::object()};      \
    __VA_ARGS__;                                        \
  }                                                     \
  inline void from_json(const Json& json, Type& self) { \
    const KeyReader key{json};                          \
    __VA_ARGS__;                                        \
  }

NLOHMANN_JSON_SERIALIZE_ENUM(Output, {{Output::null, "null"},
                                      {Output::pipe, "pipe"},
                                      {Output::merge, "merge"}})
HUTCH_JSON_OBJECT(TerminalSize, key("rows", self.rows), key("columns", self.columns))
HUTCH_JSON_OBJECT(ExitStatus, key("code", self.code), key("signal", self.signal),
                  key("timed_out", self.timed_out), key("out_of_memory", self.out_of_memory))
HUTCH_JSON_OBJECT(IdleCondition, key("pids", self.pids), key("path", self.path),
                  key("expects_path", self.expects_path))
HUTCH_JSON_OBJECT(JobOutput, key("data", self.data), key("offset", self.offset))

/// The time of the start travels as the job's serial number.
HUTCH_JSON_OBJECT(JobInfo, key("name", self.name), key("argv", self.argv),
                  key("has_terminal", self.has_terminal), key("pid", self.pid),
                  key("exit", self.exit), key("log_start", self.log_start),
                  key("log_end", self.log_end))

NLOHMANN_JSON_SERIALIZE_ENUM(HealthStatus, {{HealthStatus::starting, "starting"},
                                            {HealthStatus::healthy, "healthy"},
                                            {HealthStatus::unhealthy, "unhealthy"}})
NLOHMANN_JSON_SERIALIZE_ENUM(RestartPolicy::Mode,
                             {{RestartPolicy::Mode::no, "no"},
                              {RestartPolicy::Mode::on_failure, "on-failure"},
                              {RestartPolicy::Mode::always, "always"},
                              {RestartPolicy::Mode::unless_stopped, "unless-stopped"}})
HUTCH_JSON_OBJECT(RestartPolicy, key("mode", self.mode), key("max_retries", self.max_retries))

inline void to_json(Json& json, const HealthResult& self) {
  json = {{"start", to_nanoseconds(self.start)},
          {"end", to_nanoseconds(self.end)},
          {"exit_code", self.exit_code},
          {"output", self.output}};
}
inline void from_json(const Json& json, HealthResult& self) {
  self = {from_nanoseconds(json.at("start")), from_nanoseconds(json.at("end")),
          json.at("exit_code"), json.at("output")};
}
HUTCH_JSON_OBJECT(Health, key("status", self.status), key("failing_streak", self.failing_streak),
                  key("log", self.log))

}  // namespace hutch

namespace hutch::copy {
HUTCH_JSON_OBJECT(Source, key("path", self.path), key("follow_link", self.follow_link))
HUTCH_JSON_OBJECT(Destination, key("path", self.path), key("source_name", self.source_name),
                  key("create_parents", self.create_parents),
                  key("must_be_directory", self.must_be_directory), key("saves", self.saves),
                  key("keeps_mode", self.keeps_mode), key("keeps_owners", self.keeps_owners),
                  key("skips_unmapped_owners", self.skips_unmapped_owners),
                  key("follows_links", self.follows_links))
}  // namespace hutch::copy

namespace hutch::netns {
HUTCH_JSON_OBJECT(Port, key("address", self.address), key("host", self.host),
                  key("guest", self.guest), key("udp", self.udp), key("last_host", self.last_host))
HUTCH_JSON_OBJECT(Link, key("interface", self.interface), key("index", self.index),
                  key("address", self.address))
}  // namespace hutch::netns

namespace hutch::spec {
HUTCH_SPARSE_JSON_OBJECT(Limits, key("memory", self.memory), key("cpu_quota", self.cpu_quota),
                         key("cpu_period", self.cpu_period), key("pids", self.pids),
                         key("pids_is_default", self.pids_is_default),
                         key("memory_with_swap", self.memory_with_swap),
                         key("memory_reservation", self.memory_reservation),
                         key("cpu_shares", self.cpu_shares), key("cpuset_cpus", self.cpuset_cpus),
                         key("cpuset_mems", self.cpuset_mems), key("read_bps", self.read_bps),
                         key("write_bps", self.write_bps), key("read_iops", self.read_iops),
                         key("write_iops", self.write_iops))
HUTCH_JSON_OBJECT(ResourceLimit, key("resource", self.resource), key("name", self.name),
                  key("soft", self.soft), key("hard", self.hard))
HUTCH_JSON_OBJECT(Mount, key("destination", self.destination), key("type", self.type),
                  key("source", self.source), key("options", self.options))
HUTCH_JSON_OBJECT(Process, key("args", self.args), key("env", self.env), key("cwd", self.cwd),
                  key("user", self.user), key("terminal", self.terminal),
                  key("extra_input", self.extra_input))
}  // namespace hutch::spec

namespace hutch::sandbox {

NLOHMANN_JSON_SERIALIZE_ENUM(NetworkMode, {{NetworkMode::none, "none"},
                                           {NetworkMode::unrestricted, "unrestricted"},
                                           {NetworkMode::limited, "limited"},
                                           {NetworkMode::host, "host"},
                                           {NetworkMode::container, "container"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Status, {{Status::starting, "starting"},
                                      {Status::created, "created"},
                                      {Status::running, "running"},
                                      {Status::restarting, "restarting"},
                                      {Status::exited, "exited"}})
HUTCH_JSON_OBJECT(DeviceGrant, key("host_path", self.host_path), key("guest_path", self.guest_path),
                  key("access", self.access))
HUTCH_JSON_OBJECT(ExtraHost, key("name", self.name), key("address", self.address))
HUTCH_JSON_OBJECT(EgressSettings, key("policy", self.policy),
                  key("allow_package_managers", self.allow_package_managers),
                  key("gateway_only", self.gateway_only))
HUTCH_JSON_OBJECT(Attachment, key("network", self.network), key("aliases", self.aliases),
                  key("address", self.address),
                  key("answers_to_hostname", self.answers_to_hostname), key("id", self.id),
                  key("internal", self.internal), key("subnet", self.subnet))
HUTCH_JSON_OBJECT(ResolverSettings, key("servers", self.servers), key("search", self.search),
                  key("options", self.options))
HUTCH_JSON_OBJECT(NetworkSettings, key("attachments", self.attachments),
                  key("container", self.container), key("is_explicit", self.is_explicit),
                  key("resolver", self.resolver))
HUTCH_JSON_OBJECT(MembershipChange, key("attachment", self.attachment),
                  key("connects", self.connects))
HUTCH_SPARSE_JSON_OBJECT(Isolation, key("privileged", self.privileged),
                         key("why_no_user_namespace", self.why_no_user_namespace),
                         key("capabilities", self.capabilities),
                         key("no_new_privileges", self.no_new_privileges),
                         key("seccomp", self.seccomp), key("allows_32_bit", self.allows_32_bit),
                         key("kept_user", self.kept_user))
HUTCH_SPARSE_JSON_OBJECT(ProcessSettings, key("init", self.init), key("ulimits", self.ulimits),
                         key("groups", self.groups), key("oom_score_adj", self.oom_score_adj))
HUTCH_SPARSE_JSON_OBJECT(NamespaceSettings, key("hosts", self.hosts), key("shared", self.shared),
                         key("has_shm", self.has_shm), key("domain_name", self.domain_name),
                         key("sysctls", self.sysctls))
HUTCH_JSON_OBJECT(LimitRequest, key("memory", self.memory), key("cpus", self.cpus),
                  key("cpu_period", self.cpu_period), key("cpu_quota", self.cpu_quota),
                  key("pids", self.pids), key("memory_with_swap", self.memory_with_swap),
                  key("memory_reservation", self.memory_reservation),
                  key("cpu_shares", self.cpu_shares), key("cpuset_cpus", self.cpuset_cpus),
                  key("cpuset_mems", self.cpuset_mems))
HUTCH_JSON_OBJECT(ServiceSettings, key("health_check", self.health_check),
                  key("restart", self.restart), key("stop_signal", self.stop_signal),
                  key("stop_timeout", self.stop_timeout))
HUTCH_JSON_OBJECT(TimeLimitChange, key("limit", self.limit))
HUTCH_JSON_OBJECT(Change, key("limits", self.limits), key("network", self.network),
                  key("ttl", self.ttl), key("idle_timeout", self.idle_timeout),
                  key("restart", self.restart))
HUTCH_SPARSE_JSON_OBJECT(SessionSettings, key("agent", self.agent),
                         key("resources", self.resources),
                         key("starts_in_workspace", self.starts_in_workspace),
                         key("ephemeral", self.ephemeral), key("ttl", self.ttl),
                         key("idle_timeout", self.idle_timeout), key("disk_limit", self.disk_limit),
                         key("pauses_when_idle", self.pauses_when_idle))

/// Every start parses the record, so it leaves out the settings that are unset.
template <class Key, class T>
void map_if_set(const Key& key, const char* name, T& value, const std::remove_const_t<T>& initial) {
  if (std::is_same_v<Key, KeyReader> || value != initial || initial != T{}) {
    key(name, value);
  }
}

void map_stored_settings(const auto& key, auto& self) {
#define HUTCH_STORED_SETTING(type, name, initial, flag, rule) \
  map_if_set(key, #name, self.name, initial);
#include "hutch/settings.def"
}

HUTCH_JSON_OBJECT(
    Settings, map_stored_settings(key, self), key("image", self.image),
    key("environment_fingerprint", self.environment_fingerprint), key("command", self.command),
    key("has_default_command", self.has_default_command), key("working_dir", self.working_dir),
    key("limits", self.limits), key("isolation", self.isolation), key("mounts", self.mounts),
    key("publish_all", self.publish_all), key("extra_hosts", self.extra_hosts),
    key("devices", self.devices), key("shm_size", self.shm_size), key("network", self.network),
    key("ports", self.ports), key("host_port", self.host_port), key("egress", self.egress),
    map_if_set(key, "networking", self.networking, {}), key("session", self.session),
    key("service", self.service), key("process", self.process), key("namespaces", self.namespaces))
HUTCH_SPARSE_JSON_OBJECT(
    Record, key("id", self.id), key("name", self.name), key("created", self.created),
    key("settings", self.settings), key("first_settings", self.first_settings),
    key("factory_settings", self.factory_settings), key("image_id", self.image_id),
    key("resolved_mounts", self.resolved_mounts), key("image_config", self.image_config),
    key("image_trusted", self.image_trusted), key("vnc_password", self.vnc_password),
    key("image_stores", self.image_stores), key("cgroups", self.cgroups), key("owner", self.owner),
    key("placeholders", self.placeholders), key("host_mirrors", self.host_mirrors),
    key("expires_at", self.expires_at), key("disk_project", self.disk_project),
    key("unfinished", self.unfinished))
HUTCH_SPARSE_JSON_OBJECT(State, key("status", self.status), key("started_at", self.started_at),
                         key("pid", self.pid), key("supervisor_pid", self.supervisor_pid),
                         key("protocol_version", self.protocol_version),
                         key("host_id", self.host_id), key("link", self.link),
                         key("route", self.route), key("why_no_nat", self.why_no_nat),
                         key("gateway_sockets", self.gateway_sockets), key("ports", self.ports),
                         key("addresses", self.addresses), key("finished_at", self.finished_at),
                         key("exit", self.exit), key("oom_kills", self.oom_kills),
                         key("error", self.error), key("restarted_in_boot", self.restarted_in_boot),
                         key("health", self.health), key("restart_count", self.restart_count),
                         key("stopped_on_request", self.stopped_on_request),
                         key("paused_on_request", self.paused_on_request),
                         key("mounted_workspace", self.mounted_workspace))

HUTCH_JSON_OBJECT(PreparedStatus, key("run", self.run), key("pid", self.pid),
                  key("exit", self.exit))

namespace protocol {
HUTCH_JSON_OBJECT(StreamOptions, key("in", self.in), key("out", self.out), key("err", self.err),
                  key("keeps_input_open", self.keeps_input_open))
HUTCH_JSON_OBJECT(Location, key("store", self.store), key("id", self.id),
                  key("layers", self.layers), key("user_attributes", self.user_attributes),
                  key("has_layered_workspace", self.has_layered_workspace))
HUTCH_JSON_OBJECT(Start, key("location", self.location), key("wiring", self.streams),
                  key("terminal_size", self.terminal_size),
                  key("gateway_environment", self.gateway_environment),
                  key("stays_child", self.stays_child))
HUTCH_JSON_OBJECT(Mount, key("location", self.location))
HUTCH_JSON_OBJECT(Exec, key("process", self.process), key("wiring", self.streams),
                  key("timeout", self.timeout), key("ends_with_client", self.ends_with_client))
HUTCH_JSON_OBJECT(StartPrepared, key("id", self.id), key("command", self.command))
HUTCH_JSON_OBJECT(OpenShell, key("shell", self.shell), key("process", self.process))
HUTCH_JSON_OBJECT(ShellState, key("origin", self.origin), key("directory", self.directory))
HUTCH_JSON_OBJECT(RunInShell, key("shell", self.shell), key("command", self.command),
                  key("streams", self.streams), key("timeout", self.timeout))
HUTCH_JSON_OBJECT(ShellList, key("shells", self.shells))
HUTCH_JSON_OBJECT(RemoveShell, key("shell", self.shell))
HUTCH_JSON_OBJECT(ResizePrepared, key("id", self.id), key("size", self.size))
HUTCH_JSON_OBJECT(Started, key("pid", self.pid))
HUTCH_JSON_OBJECT(Exited, key("status", self.status), key("restarts", self.restarts),
                  key("sync_error", self.sync_error))
HUTCH_JSON_OBJECT(Signal, key("number", self.number), key("to_group", self.to_group),
                  key("to_all", self.to_all))
HUTCH_JSON_OBJECT(WaitUntilIdle, key("condition", self.condition), key("timeout", self.timeout))
HUTCH_JSON_OBJECT(Idle, key("pids", self.pids))
HUTCH_JSON_OBJECT(Resize, key("size", self.size))
HUTCH_JSON_OBJECT(Stop, key("grace", self.timeout), key("restarts", self.restarts),
                  key("signal", self.signal), key("by_host", self.by_host),
                  key("removes", self.removes), key("removes_volumes", self.removes_volumes))
HUTCH_JSON_OBJECT(Attach, key("streams", self.streams))
HUTCH_JSON_OBJECT(Rename, key("session_id", self.session_id))
HUTCH_JSON_OBJECT(CheckMemory, key("store", self.store))
HUTCH_JSON_OBJECT(MemoryChecked, key("is_unchanged", self.is_unchanged), key("round", self.round))
HUTCH_JSON_OBJECT(MemoryScanned, key("store", self.store), key("round", self.round))
HUTCH_JSON_OBJECT(Kill, key("signal", self.signal))
HUTCH_JSON_OBJECT(Hold, key("freeze", self.freeze))
HUTCH_JSON_OBJECT(Update, key("change", self.change))
HUTCH_JSON_OBJECT(ChangeMembership, key("change", self.change),
                  key("gateway_environment", self.gateway_environment))
HUTCH_JSON_OBJECT(ChangeNetwork, key("change", self.change), key("host_mirrors", self.host_mirrors),
                  key("gateway_environment", self.gateway_environment))
HUTCH_JSON_OBJECT(Publish, key("port", self.port), key("is_exact", self.is_exact))
HUTCH_JSON_OBJECT(Unpublish, key("port", self.port))
HUTCH_JSON_OBJECT(CopyIn, key("destination", self.destination))
HUTCH_JSON_OBJECT(CopyOut, key("source", self.source))

NLOHMANN_JSON_SERIALIZE_ENUM(JobKind, {{JobKind::job, "job"}, {JobKind::kernel, "kernel"}})
HUTCH_JSON_OBJECT(JobKey, key("kind", self.kind), key("name", self.name),
                  key("serial", self.serial))
HUTCH_JSON_OBJECT(JobStatus, key("key", self.key), key("serial", self.serial),
                  key("info", self.info), key("note", self.note))
HUTCH_JSON_OBJECT(SpawnJob, key("key", self.key), key("process", self.process),
                  key("timeout", self.timeout), key("log_limit", self.log_limit),
                  key("splits_errors", self.splits_errors), key("note", self.note))
HUTCH_JSON_OBJECT(ListJobs, key("key", self.key))
HUTCH_JSON_OBJECT(JobList, key("jobs", self.jobs))
HUTCH_JSON_OBJECT(ReadJobLog, key("key", self.key), key("offset", self.offset),
                  key("follows", self.follows))
HUTCH_JSON_OBJECT(JobLogPiece, key("output", self.output), key("is_last", self.is_last))
HUTCH_JSON_OBJECT(WaitForJob, key("key", self.key), key("timeout", self.timeout))
HUTCH_JSON_OBJECT(CloseJobInput, key("key", self.key))
HUTCH_JSON_OBJECT(AttachJob, key("key", self.key), key("streams", self.streams))
HUTCH_JSON_OBJECT(SignalJob, key("key", self.key), key("signal", self.signal))
HUTCH_JSON_OBJECT(RemoveJob, key("key", self.key))
HUTCH_JSON_OBJECT(TurnCleanup, key("input", self.input))
HUTCH_JSON_OBJECT(TakeTurn, key("key", self.key), key("start", self.start),
                  key("cleanup", self.cleanup))
HUTCH_JSON_OBJECT(TurnBegan, key("is_first", self.is_first))
}  // namespace protocol

std::string encode(const Record& record) {
  return encode_briefly(record);
}

std::string encode(const State& state) {
  return encode_briefly(state);
}

Record decode_record(std::string_view json) {
  return parse_json(json);
}

State decode_state(std::string_view json) {
  return parse_json(json);
}

}  // namespace hutch::sandbox

HUTCH_MESSAGE(hutch::sandbox::protocol::Start);
HUTCH_MESSAGE(hutch::sandbox::protocol::Mount);
HUTCH_MESSAGE(hutch::sandbox::protocol::Exec);
HUTCH_MESSAGE(hutch::sandbox::PreparedStatus);
HUTCH_MESSAGE(hutch::sandbox::protocol::StartPrepared);
HUTCH_MESSAGE(hutch::sandbox::protocol::OpenShell);
HUTCH_MESSAGE(hutch::sandbox::protocol::ShellState);
HUTCH_MESSAGE(hutch::sandbox::protocol::RunInShell);
HUTCH_MESSAGE(hutch::sandbox::protocol::ShellList);
HUTCH_MESSAGE(hutch::sandbox::protocol::RemoveShell);
HUTCH_MESSAGE(hutch::sandbox::protocol::ResizePrepared);
HUTCH_MESSAGE(hutch::sandbox::protocol::Started);
HUTCH_MESSAGE(hutch::sandbox::protocol::Exited);
HUTCH_MESSAGE(hutch::sandbox::protocol::Signal);
HUTCH_MESSAGE(hutch::sandbox::protocol::WaitUntilIdle);
HUTCH_MESSAGE(hutch::sandbox::protocol::Idle);
HUTCH_MESSAGE(hutch::sandbox::protocol::JobStatus);
HUTCH_MESSAGE(hutch::sandbox::protocol::SpawnJob);
HUTCH_MESSAGE(hutch::sandbox::protocol::ListJobs);
HUTCH_MESSAGE(hutch::sandbox::protocol::JobList);
HUTCH_MESSAGE(hutch::sandbox::protocol::ReadJobLog);
HUTCH_MESSAGE(hutch::sandbox::protocol::JobLogPiece);
HUTCH_MESSAGE(hutch::sandbox::protocol::WaitForJob);
HUTCH_MESSAGE(hutch::sandbox::protocol::AttachJob);
HUTCH_MESSAGE(hutch::sandbox::protocol::CloseJobInput);
HUTCH_MESSAGE(hutch::sandbox::protocol::SignalJob);
HUTCH_MESSAGE(hutch::sandbox::protocol::RemoveJob);
HUTCH_MESSAGE(hutch::sandbox::protocol::TakeTurn);
HUTCH_MESSAGE(hutch::sandbox::protocol::TurnBegan);
HUTCH_MESSAGE(hutch::sandbox::protocol::Resize);
HUTCH_MESSAGE(hutch::sandbox::protocol::Stop);
HUTCH_MESSAGE(hutch::sandbox::protocol::Attach);
HUTCH_MESSAGE(hutch::sandbox::protocol::Rename);
HUTCH_MESSAGE(hutch::sandbox::protocol::Kill);
HUTCH_MESSAGE(hutch::sandbox::protocol::CheckMemory);
HUTCH_MESSAGE(hutch::sandbox::protocol::MemoryChecked);
HUTCH_MESSAGE(hutch::sandbox::protocol::MemoryScanned);
HUTCH_MESSAGE(hutch::sandbox::protocol::Update);
HUTCH_MESSAGE(hutch::sandbox::protocol::ChangeMembership);
HUTCH_MESSAGE(hutch::sandbox::protocol::ChangeNetwork);
HUTCH_MESSAGE(hutch::sandbox::protocol::Publish);
HUTCH_MESSAGE(hutch::sandbox::protocol::Unpublish);
HUTCH_MESSAGE(hutch::sandbox::protocol::Hold);
HUTCH_MESSAGE(hutch::sandbox::protocol::CopyIn);
HUTCH_MESSAGE(hutch::sandbox::protocol::CopyOut);
