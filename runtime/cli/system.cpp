#include "runtime/view/system.hpp"

#include "runtime/cli/format.hpp"
#include "runtime/cli/output.hpp"
#include "runtime/cli/stores.hpp"
#include "runtime/cli/verbs.hpp"
#include "runtime/view/summary_text.hpp"

// The verbs that describe the host and a whole store.
namespace hutch::cli {
namespace {

constexpr std::string_view info_template = R"(Containers: {{.Containers}}
 Running: {{.ContainersRunning}}
 Paused: {{.ContainersPaused}}
 Stopped: {{.ContainersStopped}}
Images: {{.Images}}
Server Version: {{.ServerVersion}}
Storage Driver: {{.Driver}}
Cgroup Version: {{.CgroupVersion}}
Security Options:{{range .SecurityOptions}}
 {{slice . 5}}{{end}}
Kernel Version: {{.KernelVersion}}
Operating System: {{.OperatingSystem}}
OSType: {{.OSType}}
Architecture: {{.Architecture}}
CPUs: {{.NCPU}}
Total Memory: {{.TotalMemory}}
Name: {{.Name}}
Root Dir: {{.DockerRootDir}})";

}  // namespace

int version(CommandLine& line) {
  InspectFormat format(line);
  line.parse();
  format.given() ? format.print(view::describe_version()) : print_line("hutch " HUTCH_VERSION);
  return 0;
}

int info(CommandLine& line) {
  InspectFormat format(line);
  line.footer("'hutch doctor' tries what the host can do.");
  line.parse();
  Json system = view::describe_system(line.global().root, open_images(line.global()));
  if (format.given()) {
    format.print(system);
  } else {
    system["TotalMemory"] = view::binary_size(system["MemTotal"].get<std::uint64_t>());
    print_line(view::Template(info_template).render(system));
  }
  return 0;
}

int system_df(CommandLine& line) {
  ListFormat format(line, "{{.Type}}\t{{.TotalCount}}\t{{.Active}}\t{{.Size}}\t{{.Reclaimable}}",
                    {{"TotalCount", "TOTAL"}});
  line.parse();
  std::vector<ListRow> rows;
  for (Json& fields : view::summarize(unwrap(measure_store(line.global().root)))) {
    rows.push_back({std::move(fields)});
  }
  format.print(rows);
  return 0;
}

}  // namespace hutch::cli
