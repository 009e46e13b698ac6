#include <algorithm>
#include <set>
#include <tuple>

#include "base/text.hpp"
#include "runtime/view/container.hpp"
#include "runtime/view/summary_text.hpp"
#include "runtime/view/template_value.hpp"

// Which sandboxes `docker ps` and `docker stats` list, and their rows.
namespace hutch::view {
namespace {

/// Ports with consecutive numbers, on the host too if they are published.
struct PortRun {
  std::string protocol;
  int first = 0;
  int count = 1;
  /// Empty if they are only exposed.
  std::string address;
  int first_on_host = 0;

  [[nodiscard]] bool is_continued_by(const PortRun& next) const {
    return next.protocol == protocol && next.address == address && next.first == first + count &&
           (address.empty() || next.first_on_host == first_on_host + count);
  }

  [[nodiscard]] std::string text() const {
    const auto range = [&](int start) {
      return count > 1 ? fmt::format("{}-{}", start, start + count - 1) : std::to_string(start);
    };
    const std::string host = address.find(':') == std::string::npos ? address : "[" + address + "]";
    return fmt::format("{}{}/{}", address.empty() ? "" : host + ":" + range(first_on_host) + "->",
                       range(first), protocol);
  }
};

bool is_up(const SandboxInfo& info) {
  return info.status != SandboxStatus::created && info.status != SandboxStatus::exited;
}

/// One for each port. As in Docker, a sandbox that is not running has none.
std::vector<PortRun> ports_of(const SandboxInfo& info) {
  std::vector<PortRun> ports;
  std::set<std::string> published;
  for (const PublishedPort& port : info.ports) {
    ports.push_back({port.udp ? "udp" : "tcp", port.guest, 1, port.address, port.host});
    published.insert(port_key(port));
  }
  for (const std::string& exposed : info.exposed_ports) {
    const Cut parts = cut(exposed, '/');
    if (is_up(info) && !published.contains(exposed)) {
      ports.push_back(
          {std::string(parts.after.value_or("tcp")), parse_integer<int>(parts.before).value_or(0)});
    }
  }
  return ports;
}

std::string ports_text(const SandboxInfo& info) {
  std::vector<PortRun> ports = ports_of(info);
  std::ranges::sort(
      ports, {}, [](const PortRun& one) { return std::tie(one.address, one.protocol, one.first); });
  std::vector<std::string> texts;
  for (auto run = ports.begin(); run != ports.end(); run += run->count) {
    while (run + run->count != ports.end() && run->is_continued_by(run[run->count])) {
      ++run->count;
    }
    texts.push_back(run->text());
  }
  return join(texts, ", ");
}

/// What the filters "publish" and "expose" take: PORT[-PORT][/PROTOCOL].
PortRun parse_port_filter(const std::string& text) {
  const Cut parts = cut(text, '/');
  const Cut range = cut(parts.before, '-');
  const auto first = parse_integer<std::uint16_t>(range.before);
  const auto last = parse_integer<std::uint16_t>(range.after.value_or(range.before));
  if (!first || !last || *last < *first) {
    fail(ErrorCode::invalid_argument, "a filter takes PORT[-PORT][/udp], not {}", quote(text));
  }
  return {to_lower(parts.after.value_or("tcp")), *first, *last - *first + 1};
}

/// The filters of `docker ps` other than "label", with the sandboxes and images that they name
/// looked up once.
class ContainerTest {
 public:
  ContainerTest(const SandboxStore& store, const Filters& filters,
                const std::function<ImageStore()>& open_images)
      : filters_(filters), wants_tasks_(filters.boolean("is-task").value_or(false)) {
    filters.require_one_of("status", {"created", "starting", "running", "paused", "restarting",
                                      "exited", "removing", "dead"});
    filters.require_one_of("health", {"starting", "healthy", "unhealthy", "none"});
    for (const std::string& code : filters.values("exited")) {
      if (!parse_integer<int>(code)) {
        fail(ErrorCode::invalid_argument, "the filter exited takes a number, not {}", quote(code));
      }
    }
    std::ranges::for_each(filters.values("publish"), parse_port_filter);
    std::ranges::for_each(filters.values("expose"), parse_port_filter);
    for (const std::string& id : filters.values("since")) {
      after_ = std::max(after_, unwrap(unwrap(store.find(id)).info()).created);
    }
    for (const std::string& id : filters.values("before")) {
      before_ = std::min(before_, unwrap(unwrap(store.find(id)).info()).created);
    }
    if (filters.has("ancestor")) {
      find_descendants(open_images());
    }
  }

  [[nodiscard]] bool admits(const Container& container) const {
    const SandboxInfo& info = container.info;
    const std::string& name = container.sandbox.session_id();
    const auto exited_with = [&](const std::string& code) {
      return info.status == SandboxStatus::exited && parse_integer<int>(code) == info.exit.code;
    };
    // Docker keeps a slash before each name, so scripts write both ^db$ and ^/db$.
    return (filters_.matches("name", name) || filters_.matches("name", "/" + name)) &&
           filters_.matches("id", container.sandbox.container_id()) && !wants_tasks_ &&
           filters_.equals("isolation", "default") &&
           filters_.equals("status", info.starting ? "starting" : name_of(info.status)) &&
           filters_.equals("health", info.health ? name_of(info.health->status) : "none") &&
           filters_.any("exited", exited_with) && after_ < info.created && info.created < before_ &&
           (!filters_.has("ancestor") || descendants_.contains(info.image_id)) &&
           has_attachments(info) && has_port(info, "publish") && has_port(info, "expose");
  }

 private:
  /// Images have no parents here, so one descends from another if it has that one's layers and
  /// more.
  void find_descendants(const ImageStore& images) {
    const std::vector<ImageInfo> all = unwrap(images.list());
    for (const std::string& name : filters_.values("ancestor")) {
      // As in Docker, an image that is not there has no sandboxes.
      const ImageInfo ancestor = unless_removed(images.find(name)).value_or(ImageInfo{});
      descendants_.insert(ancestor.id);
      for (const ImageInfo& image : all) {
        if (!ancestor.layers.empty() && image.layers.size() > ancestor.layers.size() &&
            std::equal(ancestor.layers.begin(), ancestor.layers.end(), image.layers.begin())) {
          descendants_.insert(image.id);
        }
      }
    }
    descendants_.erase("");
  }

  [[nodiscard]] bool has_attachments(const SandboxInfo& info) const {
    const auto has_volume = [&](const std::string& wanted) {
      return std::ranges::any_of(info.mounts, [&](const MountInfo& mount) {
        return wanted == mount.destination ||
               wanted == (mount.name.empty() ? mount.source : mount.name);
      });
    };
    const auto has_network = [&](const std::string& wanted) {
      return std::ranges::any_of(info.networks, [&](const NetworkEndpoint& endpoint) {
        return wanted == endpoint.network ||
               (wanted.size() >= short_id(endpoint.network_id).size() &&
                endpoint.network_id.starts_with(wanted));
      });
    };
    return filters_.any("volume", has_volume) && filters_.any("network", has_network);
  }

  [[nodiscard]] bool has_port(const SandboxInfo& info, const std::string& key) const {
    return filters_.any(key, [&](const std::string& text) {
      const PortRun wanted = parse_port_filter(text);
      return std::ranges::any_of(ports_of(info), [&](const PortRun& port) {
        const int number = key == "publish" ? port.first_on_host : port.first;
        return port.protocol == wanted.protocol && number >= wanted.first &&
               number < wanted.first + wanted.count;
      });
    });
  }

  const Filters& filters_;
  /// Tasks are Swarm's, so no sandbox is one.
  bool wants_tasks_;
  Timestamp after_ = Timestamp::min();
  Timestamp before_ = Timestamp::max();
  std::set<std::string> descendants_;
};

}  // namespace

std::string status_text(const SandboxInfo& info) {
  if (info.status == SandboxStatus::created) {
    return info.starting ? "Starting" : "Created";
  }
  if (info.status == SandboxStatus::exited || info.status == SandboxStatus::restarting) {
    return fmt::format("{} ({}) {} ago{}", is_up(info) ? "Restarting" : "Exited", info.exit.code,
                       age_text(info.finished), info.exit.out_of_memory ? " (out of memory)" : "");
  }
  std::string up = "Up " + age_text(info.started);
  if (info.status == SandboxStatus::paused) {
    return up + (info.asleep ? " (Paused while idle)" : " (Paused)");
  }
  if (!info.health) {
    return up;
  }
  const HealthStatus health = info.health->status;
  return fmt::format("{} ({}{})", up, health == HealthStatus::starting ? "health: " : "",
                     name_of(health));
}

Json list_ports(const SandboxInfo& info) {
  Json ports = Json::array();
  for (const PortRun& port : ports_of(info)) {
    ports.push_back({{"PrivatePort", port.first}, {"Type", port.protocol}});
    if (!port.address.empty()) {
      ports.back().update({{"IP", port.address}, {"PublicPort", port.first_on_host}});
    }
  }
  return ports;
}

Filters container_filters() {
  return Filters({"name", "id", "label", "status", "health", "exited", "ancestor", "before",
                  "since", "volume", "network", "publish", "expose", "is-task", "isolation"});
}

std::vector<Container> list_containers(const SandboxStore& store, const Filters& filters, bool all,
                                       const std::function<ImageStore()>& open_images) {
  const ContainerTest test(store, filters, open_images);
  std::vector<Container> chosen = unwrap(store.list_with_info(filters.values("label")));
  std::erase_if(chosen, [&](const Container& one) {
    return !(all || filters.has("status") || is_up(one.info) || one.info.starting) ||
           !test.admits(one);
  });
  return chosen;
}

Json summarize_briefly(const Container& container, bool whole) {
  constexpr std::size_t longest_command = 20;
  const SandboxInfo& info = container.info;
  const std::string& id = container.sandbox.container_id();
  const std::string command = join(info.command, " ");
  // A list of pairs would be several times as slow.
  Json row;
  row["ID"] = whole ? id : short_id(id);
  row["Names"] = container.sandbox.session_id();
  row["Image"] = whole || info.image != info.image_id ? info.image : short_id(info.image);
  row["Command"] = quote_as_go(whole ? command : with_ellipsis(command, longest_command));
  row["RunningFor"] = info.damaged ? "" : age_text(info.created) + " ago";
  row["Status"] = status_text(info);
  row["Ports"] = ports_text(info);
  return row;
}

Json summarize(const Container& container, bool whole) {
  constexpr std::size_t longest_mount = 15;
  const SandboxInfo& info = container.info;
  std::vector<std::string> mounts;
  for (const MountInfo& mount : info.mounts) {
    const std::string& name = mount.name.empty() ? mount.source : mount.name;
    if (!name.empty()) {
      mounts.push_back(whole ? name : with_ellipsis(name, longest_mount));
    }
  }
  std::vector<std::string> networks;
  std::ranges::transform(info.networks, std::back_inserter(networks), &NetworkEndpoint::network);
  Json row = summarize_briefly(container, whole);
  row["CreatedAt"] = listed_time(info.created);
  row["State"] = name_of(info.status);
  row["Labels"] = join_labels(info.labels);
  row["Mounts"] = join(mounts, ",");
  row["LocalVolumes"] = std::to_string(std::ranges::count(info.mounts, "volume", &MountInfo::type));
  row["Networks"] = join(networks, ",");
  return row;
}

Json summarize(const SandboxStats& stats, std::uint64_t host_memory, bool whole) {
  const std::uint64_t limit = stats.memory_limit.value_or(host_memory);
  const double share = static_cast<double>(stats.memory_bytes) / static_cast<double>(limit);
  // The gateway's traffic passes no interface that is counted, and block I/O is not measured. "--"
  // is what Docker shows for a figure that it lacks.
  return {{"ID", whole ? stats.id : short_id(stats.id)},
          {"Container", short_id(stats.id)},
          {"Name", stats.name},
          {"CPUPerc", fmt::format("{:.2f}%", stats.cpu_percent)},
          {"MemUsage", binary_size(stats.memory_bytes) + " / " + binary_size(limit)},
          {"MemPerc", fmt::format("{:.2f}%", 100 * share)},
          {"NetIO", "--"},
          {"BlockIO", "--"},
          {"PIDs", std::to_string(stats.pids)}};
}

}  // namespace hutch::view
