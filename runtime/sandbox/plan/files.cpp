#include "runtime/sandbox/plan/files.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/io.hpp"
#include "base/path.hpp"
#include "netns/address_plan.hpp"
#include "runtime/sandbox/plan/namespaces.hpp"
#include "runtime/sandbox/plan/network.hpp"
#include "runtime/sandbox/plan/process.hpp"
#include "runtime/sandbox/state/disk_limit.hpp"

namespace hutch::sandbox {
namespace {

/// Except on the host's network, the gateway's policy decides which of the host's ports this
/// address opens.
std::string extra_host_lines(const Settings& settings) {
  const std::string gateway =
      settings.network_mode() == NetworkMode::host ? "127.0.0.1" : netns::host_alias_address.text();
  std::string lines;
  for (const ExtraHost& host : settings.extra_hosts) {
    lines +=
        fmt::format("\n{}\t{}", host.address == host_gateway ? gateway : host.address, host.name);
  }
  return lines;
}

/// They are replaced at each start, since the last run may have changed them.
void write_name_files(const Directory& directory, const Record& record) {
  const auto write = [&](const char* name, const std::string& content) {
    remove_file(directory.fd(), name);
    const Fd file = open_file(directory.fd(), name, O_WRONLY | O_CREAT | O_EXCL, 0644);
    in_context(quote(directory.path()), [&] { write_all(file, content); });
  };
  const auto on_host_network = [&](const char* path) {
    return record.settings.network_mode() == NetworkMode::host
               ? try_read_file(current_directory, path)
               : std::nullopt;
  };
  const std::string hostname = hostname_of(record);
  std::string hosts =
      on_host_network("/etc/hosts").value_or("127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost");
  hosts += extra_host_lines(record.settings);
  if (has_uplink(record.settings)) {
    hosts += fmt::format("\n{}\t{}", netns::host_alias_address.text(), netns::host_alias);
  } else if (record.settings.network_mode() == NetworkMode::host) {
    hosts += fmt::format("\n127.0.0.1\t{}", netns::host_alias);
  }
  write("hostname", hostname + "\n");
  // On a shared network the hostname gets its address when the sandbox joins.
  if (!is_network_member(record.settings) && record.settings.network != NetworkMode::container) {
    hosts += fmt::format("\n127.0.1.1\t{}", own_names_of(record));
  }
  write("hosts", hosts + "\n");
  write("resolv.conf", resolver_config(record));
}

}  // namespace

void keep_name_files_visible(std::vector<spec::Mount>& mounts) {
  for (spec::Mount& mount : mounts) {
    const PathParts place = split_path(mount.destination);
    if (place.parent == "/etc" && std::ranges::count(name_files, place.name) > 0) {
      mount.options.emplace_back("dest-nofollow");
    }
  }
  // A volume on /etc goes below them.
  std::stable_partition(mounts.begin(), mounts.end(),
                        [](const spec::Mount& mount) { return mount.destination == "/etc"; });
}

void prepare_files(const Directory& directory, const Record& record) {
  disable_disk_limit(directory, record);
  write_name_files(directory, record);
  directory.ensure_writable_layer();
  create_container_marker(directory);
  if (record.settings.session.disk_limit) {
    std::vector<const char*> writable = {"upper", "work"};
    writable.insert(writable.end(), name_files.begin(), name_files.end());
    for (const char* name : writable) {
      join_disk_limit(record, open_file(directory.fd(), name, O_RDONLY));
    }
  }
}

}  // namespace hutch::sandbox
