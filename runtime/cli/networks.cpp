#include "runtime/cli/flags.hpp"
#include "runtime/cli/format.hpp"
#include "runtime/cli/output.hpp"
#include "runtime/cli/stores.hpp"
#include "runtime/cli/verbs.hpp"
#include "runtime/view/network.hpp"
#include "runtime/view/summary_text.hpp"

namespace hutch::cli {
namespace {

int network_create(CommandLine& line) {
  NetworkOptions options;
  Words subnets;
  bool attachable = false;
  bool ipv6 = false;
  line.flag("--internal", options.internal, "Give its members no outbound access");
  line.option("--subnet", "ADDRESS/BITS", subnets, "Its addresses (default: a free subnet)");
  line.option("--ip-range", "ADDRESS/BITS", options.ip_range,
              "The part of the subnet for members without --ip");
  line.option("--gateway", "ADDRESS", options.gateway, "The address that no member gets");
  declare_pairs(line, "--label", options.labels, "Label the network");
  line.option("-d,--driver", "bridge", options.driver, "There is only this one");
  line.flag("--attachable", attachable, "Every network is, so this changes nothing");
  line.flag("--ipv6", ipv6, "Only --ipv6=false is accepted");
  const std::string name = line.parse("NETWORK", 1, 1).front();
  if (ipv6 || subnets.size() > 1) {
    fail(ErrorCode::unsupported, "{} is not supported: a network has one IPv4 subnet",
         ipv6 ? "--ipv6" : "a second --subnet");
  }
  options.subnet = subnets.empty() ? "" : subnets.front();
  print_line(unwrap(open_networks(line).create(name, options)).id);
  return 0;
}

int network_ls(CommandLine& line) {
  bool quiet = false;
  bool whole_ids = false;
  line.flag("-q,--quiet", quiet, "Show only ids");
  line.flag("--no-trunc", whole_ids, "Show whole ids");
  ListFormat format(line, "{{.ID}}\t{{.Name}}\t{{.Driver}}\t{{.Scope}}",
                    {{"ID", "NETWORK ID"}, {"IPv4", "IPV4"}, {"IPv6", "IPV6"}});
  view::Filters filters = view::network_filters();
  declare_filters(line, filters);
  line.parse();

  std::vector<ListRow> rows;
  for (const NetworkInfo& network : view::list_networks(open_networks(line), filters)) {
    const std::string id = whole_ids ? network.id : view::short_id(network.id);
    if (quiet) {
      print_line(id);
    }
    const Timestamp created = try_parse_rfc3339(network.created).value_or(Timestamp());
    rows.push_back({Json{{"ID", id},
                         {"Name", network.name},
                         {"Driver", network.driver},
                         {"Scope", "local"},
                         {"IPv4", "true"},
                         {"IPv6", "false"},
                         {"Internal", network.internal ? "true" : "false"},
                         {"Labels", view::join_labels(network.labels)},
                         {"CreatedAt", view::listed_time(created)}},
                    network.labels});
  }
  if (!quiet) {
    format.print(rows);
  }
  return 0;
}

int network_inspect(CommandLine& line) {
  InspectFormat format(line);
  bool verbose = false;
  line.flag("-v,--verbose", verbose, "All is shown anyway, so this changes nothing");
  const Words names = line.parse("NETWORK...", 1, CommandLine::any_number);
  const NetworkStore networks = open_networks(line);
  return format.print_each(
      names, [&](const std::string& name) { return view::inspect(unwrap(networks.find(name))); });
}

int network_rm(CommandLine& line) {
  bool force = false;
  line.flag("-f,--force", force, "Pass over a network that does not exist");
  const Words names = line.parse("NETWORK...", 1, CommandLine::any_number);
  const NetworkStore networks = open_networks(line);
  return for_each_operand(names, [&](const std::string& name) {
    const Result<void> removed = networks.remove(name);
    if (removed || !force || removed.error().code() != ErrorCode::not_found) {
      unwrap(removed);
      print_line(name);
    }
  });
}

int network_connect(CommandLine& line) {
  ConnectOptions options;
  line.option("--alias", "NAME", options.aliases, "A further name for the sandbox there");
  line.option("--ip", "ADDRESS", options.address, "Its address there");
  const Words operands = line.parse("NETWORK ID", 2, 2);
  unwrap(open_networks(line).connect(operands[0], operands[1], options));
  return 0;
}

int network_disconnect(CommandLine& line) {
  bool force = false;
  line.flag("-f,--force", force, "It never needs force, so this changes nothing");
  const Words operands = line.parse("NETWORK ID", 2, 2);
  unwrap(open_networks(line).disconnect(operands[0], operands[1]));
  return 0;
}

}  // namespace

std::span<const Verb> network_verbs() {
  static const std::initializer_list<Verb> verbs = {
      {"create", "Make a network, on which sandboxes reach each other by name", network_create},
      {"ls", "List networks", network_ls},
      {"inspect", "Show all about networks, as JSON", network_inspect},
      {"rm", "Remove networks", network_rm},
      {"prune", "Remove the networks that no running sandbox is on", prune_networks},
      {"connect", "Put a sandbox on a network", network_connect},
      {"disconnect", "Take a sandbox off a network", network_disconnect}};
  return verbs;
}

}  // namespace hutch::cli
