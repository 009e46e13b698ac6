#include "runtime/cli/unsupported.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/text.hpp"

namespace hutch::cli {
namespace {

constexpr std::string_view any_value = "*";
constexpr std::string_view only_off = "false";
constexpr std::string_view on_or_off = "true,false";
constexpr std::string_view no_value;

constexpr std::string_view new_sandbox = "run,create";
constexpr std::string_view with_limits = "run,create,update";

constexpr std::string_view no_daemon = "there is no daemon; --root chooses the store";
constexpr std::string_view no_real_time = "a sandbox has no real-time scheduling; use --cpus";
constexpr std::string_view for_windows = "it is for Windows; use --cpus and -m";
constexpr std::string_view one_platform = "a name has one platform here; choose it with 'pull'";
constexpr std::string_view no_checkpoints =
    "processes cannot be saved; 'hutch snapshot' saves files";

// A verb's own flags come first, so a row here never hides one.
constexpr auto unsupported_flags = std::to_array<UnsupportedFlag>({
    {"hutch", "-H,--host", no_value, no_daemon},
    {"hutch", "-c,--context", "default", no_daemon},
    {"hutch", "--tls,--tlsverify", only_off, no_daemon},
    {"hutch", "--tlscacert,--tlscert,--tlskey", no_value, no_daemon},
    {"hutch", "--config", no_value, "set DOCKER_CONFIG to that directory"},
    {"hutch", "-l,--log-level", "info,warn,error,fatal", "use --debug"},
    {"hutch", "-D", only_off, "use --debug"},

    {new_sandbox, "--annotation", no_value, "use --label"},
    {new_sandbox, "--cgroup-parent", no_value,
     "Hutch places the cgroup; limit the sandbox with -m and --cpus"},
    {new_sandbox, "--cpu-count,--cpu-percent,--io-maxbandwidth,--io-maxiops", "0", for_windows},
    {new_sandbox, "--device-cgroup-rule", no_value, "grant each device with --device"},
    {new_sandbox, "--gpus", no_value,
     "grant the devices with --device, and their libraries with -v"},
    {new_sandbox, "--ip6,--link-local-ip", no_value, "networks have one IPv4 subnet; use --ip"},
    {new_sandbox, "--isolation", "default", "it is for Windows; leave it out"},
    {new_sandbox, "--link", no_value, "put both on a --network, and use --network-alias"},
    {new_sandbox, "--log-driver", "json-file,local", "output always goes to 'hutch logs'"},
    {new_sandbox, "--log-opt", no_value, "the log always keeps the last 8 to 16 MiB; leave it out"},
    {new_sandbox, "--mac-address", no_value, "Hutch chooses it; --ip sets the IP address"},
    {new_sandbox, "--memory-swappiness", "-1", "use --memory-swap"},
    {new_sandbox, "--oom-kill-disable", only_off, "use --oom-score-adj, or raise -m"},
    {new_sandbox, "--runtime", "runc,hutch", "Hutch is the runtime; leave it out"},
    {new_sandbox, "--storage-opt", no_value, "use --disk-limit"},
    {new_sandbox, "--use-api-socket", only_off, "there is no daemon to talk to"},
    {new_sandbox, "--volume-driver", "local", "mount the storage on the host, and use -v"},
    {with_limits, "--blkio-weight,--blkio-weight-device", "0",
     "use --device-read-bps and the like"},
    {with_limits, "--cpu-rt-period,--cpu-rt-runtime", "0", no_real_time},
    {with_limits, "--kernel-memory", "0", "-m counts the kernel's memory too"},
    {"run,create,pull,push,build", "--disable-content-trust", "true",
     "signatures are not checked; name the image by its digest"},

    {"create", "-a,--attach", any_value},
    {"exec", "--privileged", only_off,
     "a command has its sandbox's rights; use 'run --privileged'"},
    {"start", "--checkpoint,--checkpoint-dir", no_value, no_checkpoints},
    {"rm", "-l,--link", only_off, "there are no links; use 'network disconnect'"},
    {"cp", "-q,--quiet", on_or_off},

    {"network create", "-o,--opt", no_value, "the bridge is not on the host, and has no options"},
    {"network create", "--aux-address", no_value, "keep addresses free with --ip-range"},
    {"network create", "--ipam-driver,--ipam-opt", no_value,
     "choose addresses with --subnet and --ip-range"},
    {"network connect", "--ip6", no_value, "networks have only IPv4"},
    {"network connect", "--link", no_value, "give the other sandbox an --alias"},

    {"pull", "-a,--all-tags", only_off, "pull each tag by name"},
    {"images", "-a,--all", on_or_off},
    {"images", "--tree", only_off, one_platform},
    {"system df", "-v,--verbose", only_off, "use 'images', 'ps -as' and 'volume ls'"},
    {"rmi", "--no-prune", only_off, "give a name to each image that is to stay"},
    {"rmi,save,push,history,image inspect", "--platform", no_value, one_platform},
    {"builder prune", "-a,--all", on_or_off},
    {"build", "--rm,--force-rm,--compress,--load", on_or_off},
    {"build", "--ssh", no_value, "give RUN a key with --secret, or a token with --vault"},
    {"build", "--cache-from,--cache-to", no_value,
     "the cache is the store; keep that between builds, or pass it as --image-store"},
    {"build", "--no-cache-filter", no_value, "use --no-cache, or change an ARG of that stage"},
    {"build", "--build-context", no_value,
     "put the files in the context, or use COPY --from=IMAGE"},
    {"build", "--squash", only_off, "end with 'FROM scratch' and 'COPY --from=STAGE / /'"},
    {"build", "--provenance,--sbom", only_off, "images carry no attestations"},
    {"build", "--attest,--annotation,--metadata-file", no_value, "use --label and --iidfile"},
    {"build", "--allow,--security-opt,--cgroup-parent", no_value,
     "steps always have the default isolation"},
    {"build", "--builder,--isolation", "default", no_daemon},
});

constexpr std::string_view no_cluster = "Hutch runs on one host";

constexpr auto unsupported_verbs = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"search", "ask the registry, as with 'skopeo list-tags'"},
    {"manifest,trust", "use skopeo"},
    {"compose", "run Compose itself, as in 'hutch serve -- docker compose up'"},
    {"context,plugin", no_daemon},
    {"checkpoint", no_checkpoints},
    {"secret", "use 'hutch vault'"},
    {"swarm,service,stack,node,config", no_cluster},
});

bool is_among(std::string_view word, std::string_view list) {
  return std::ranges::count(split(list, ','), word) > 0;
}

}  // namespace

bool UnsupportedFlag::takes_value() const {
  return !is_among("true", harmless) && !is_among("false", harmless);
}

const UnsupportedFlag* find_unsupported_flag(std::string_view verb, std::string_view name) {
  const auto* found = std::ranges::find_if(unsupported_flags, [&](const UnsupportedFlag& flag) {
    return flag.names.find(name) != std::string_view::npos && is_among(name, flag.names) &&
           is_among(verb, flag.verbs);
  });
  return found != unsupported_flags.end() ? found : nullptr;
}

void UnsupportedFlag::check(std::string_view name, std::string_view value) const {
  // Docker takes an empty value as the default.
  if (harmless == any_value || value.empty() || is_among(value, harmless)) {
    return;
  }
  const bool names_value = takes_value() ? !harmless.empty() : value == "false";
  fail(ErrorCode::unsupported, "{}{} is not supported: {}", name,
       names_value ? "=" + printable(value) : "", advice);
}

void refuse_unsupported_verb(std::string_view name) {
  for (const auto& [names, advice] : unsupported_verbs) {
    if (is_among(name, names)) {
      fail(ErrorCode::unsupported, "the command {} is not supported: {}", quote(name), advice);
    }
  }
}

}  // namespace hutch::cli
