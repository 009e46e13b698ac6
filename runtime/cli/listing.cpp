#include "runtime/cli/listing.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/timestamp.hpp"

namespace hutch::cli {
namespace {

/// JSON can hold only UTF-8.
std::string path_for_json(const std::string& path) {
  return is_utf8(path) ? path : printable(path);
}

}  // namespace

Json describe(const Artifact& artifact) {
  return {{"session_id", artifact.session_id}, {"name", artifact.name},
          {"version", artifact.version},       {"size", artifact.size},
          {"digest", artifact.digest},         {"created", artifact.created}};
}

Json describe(const FileChange& change) {
  return {{"kind", name_of(change.kind)}, {"path", path_for_json(change.path)}};
}

Json describe(const FileEvent& event) {
  return {{"kind", name_of(event.kind)},
          {"path", path_for_json(event.path)},
          {"is_directory", event.is_directory}};
}

Json describe(const FileInfo& file) {
  return {{"name", path_for_json(file.name)},
          {"type", name_of(file.type)},
          {"size", file.size},
          {"mode", static_cast<unsigned>(file.mode)},
          {"modified", format_time(to_nanoseconds(file.modified))},
          {"link_target", path_for_json(file.link_target)}};
}

Json describe(const ImageInfo& image) {
  return {{"id", image.id},           {"names", image.names}, {"platform", image.platform},
          {"created", image.created}, {"size", image.size},   {"read_only", image.read_only},
          {"damaged", image.damaged}};
}

Json describe(const MemoryRevision& revision) {
  return {{"number", revision.number},
          {"time", revision.time},
          {"session_id", revision.session_id},
          {"concurrent_sessions", revision.concurrent_sessions},
          {"changes", describe(revision.changes)}};
}

Json describe(const MemoryStoreInfo& store) {
  return {{"name", store.name}, {"created", store.created}};
}

Json describe(const NetworkEvent& event) {
  return {{"time", event.time},  {"protocol", event.protocol}, {"host", event.host},
          {"port", event.port},  {"allowed", event.allowed},   {"rule", event.rule},
          {"error", event.error}};
}

Json describe(const PublishedPort& port) {
  return {{"address", port.address},
          {"host", port.host},
          {"guest", port.guest},
          {"protocol", protocol_of(port)}};
}

Json describe(const SandboxStats& stats) {
  const auto traffic = [](const Traffic& one) {
    return Json{{"bytes", one.bytes},
                {"packets", one.packets},
                {"errors", one.errors},
                {"dropped", one.dropped}};
  };
  Json interfaces = Json::array();
  for (const InterfaceStats& one : stats.interfaces) {
    interfaces.push_back({{"name", printable(one.name)},
                          {"received", traffic(one.received)},
                          {"sent", traffic(one.sent)}});
  }
  return {{"id", stats.id},
          {"name", stats.name},
          {"cpu_usage_usec", stats.cpu_usage_usec},
          {"cpu_percent", stats.cpu_percent},
          {"memory_bytes", stats.memory_bytes},
          {"memory_limit", stats.memory_limit},
          {"pids", stats.pids},
          {"pids_limit", stats.pids_limit},
          {"cpu_user_usec", stats.cpu_user_usec},
          {"cpu_periods", stats.cpu_periods},
          {"cpu_throttled_periods", stats.cpu_throttled_periods},
          {"cpu_throttled_usec", stats.cpu_throttled_usec},
          {"memory_cache_bytes", stats.memory_cache_bytes},
          {"interfaces", interfaces}};
}

Json describe(const SecretInfo& secret) {
  const SecretScope& scope = secret.scope;
  return {{"vault", secret.vault},
          {"name", secret.name},
          {"placeholder", secret.placeholder},
          {"scope",
           {{"hosts", scope.hosts},
            {"location", scope.location},
            {"urls", scope.urls},
            {"for_proxy", scope.for_proxy}}}};
}

Json describe(const SkillInfo& skill) {
  return {{"name", skill.name}, {"version", skill.version}, {"digest", skill.digest}};
}

Json describe(const SnapshotInfo& snapshot) {
  return {{"name", snapshot.name}, {"created", snapshot.created}};
}

Json describe(const WorkspaceInfo& workspace) {
  return {{"session_id", workspace.session_id},
          {"created", workspace.created},
          {"path", workspace.path}};
}

std::string to_ascii_json(const Json& value, int indent) {
  return value.dump(indent, ' ', true, Json::error_handler_t::replace);
}

void print_json(const Json& value, int indent) {
  print_line(to_ascii_json(value, indent));
}

void Listing::show_files(const std::vector<FileInfo>& files) const {
  show(files, {"TYPE", "MODE", "SIZE", "MODIFIED", "NAME"}, [](const FileInfo& file) -> Row {
    return {name_of(file.type), fmt::format("{:04o}", static_cast<unsigned>(file.mode)),
            std::to_string(file.size), brief_time(format_time(to_nanoseconds(file.modified))),
            file.link_target.empty() ? file.name : file.name + " -> " + file.link_target};
  });
}

std::string brief_time(const std::string& time) {
  return time.empty() ? "" : fmt::format("{}Z", cut(time, '.').before);
}

std::string format_change(const FileChange& change) {
  return fmt::format("{} {}", static_cast<char>(change.kind), printable(change.path));
}

std::string format_endpoint(const std::string& host, int port) {
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port)
                                             : fmt::format("[{}]:{}", host, port);
}

const char* protocol_of(const PublishedPort& port) {
  return port.udp ? "udp" : "tcp";
}

}  // namespace hutch::cli
