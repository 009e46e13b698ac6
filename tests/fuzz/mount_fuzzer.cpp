#include "base/text.hpp"
#include "runtime/config/mount_syntax.hpp"
#include "runtime/config/ports.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace hutch::fuzz {
namespace {

using namespace sandbox;

void check_mount(const spec::Mount& mount) {
  require(normal_guest_path(mount.destination) == mount.destination && mount.destination != "/",
          "a destination is a normal path below the root");
  if (mount.type == "volume") {
    require(mount.source.find('/') == std::string::npos && !mount.source.starts_with('.'),
            "a volume's name leads nowhere else in the store");
    for (const std::string& subpath : option_values(mount, mount_option::subpath)) {
      require(normal_guest_path("/" + subpath) == "/" + subpath, "a subpath stays in its volume");
    }
  }
}

void check_flags(std::string_view text) {
  for (const auto parse : {parse_volume_flag, parse_mount_flag, parse_tmpfs_flag}) {
    accepts([&] { check_mount(parse(text).mount); });
  }
  const std::string source = "/" + std::string(text);
  require(parse_mount_flag(with_mount_source("type=bind,dst=/in", source)).mount ==
              spec::Mount{"/in", "bind", source, {"rw", "idmap"}},
          "any source can be quoted");
  accepts([&] { parse_volumes_from(text); });
  accepts([&] {
    for (const netns::Port& port : netns::parse_ports(text)) {
      require(port.guest != 0 && (port.last_host == 0 || port.last_host > port.host),
              "a range does not wrap around");
    }
  });
  accepts([&] {
    const ExtraHost host = parse_extra_host(text);
    require(printable(host.name + host.address) == host.name + host.address,
            "an extra host is one line");
  });
}

}  // namespace
}  // namespace hutch::fuzz

HUTCH_FUZZ(hutch::fuzz::check_flags)
