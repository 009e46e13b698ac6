#include <unistd.h>

#include "runtime/cli/flags.hpp"
#include "runtime/cli/output.hpp"
#include "runtime/cli/stores.hpp"
#include "runtime/cli/verbs.hpp"

namespace hutch::cli {

int load(CommandLine& line) {
  std::string path = "-";
  LoadOptions options;
  bool quiet = false;
  line.option("-i,--input", "PATH", path,
              "A directory, or a tar, compressed or not (default: stdin)");
  line.option("-t,--tag", "NAME", options.name, "Name the image, whatever the archive calls it");
  line.option("--platform", "OS/ARCH", options.platform, "What to choose (default: the host's)");
  line.flag("-q,--quiet", quiet, "Show no progress");
  line.parse();
  const ArchiveFile archive = archive_at(path, STDIN_FILENO, "use -i PATH, or a pipe");
  options.on_loaded = [](const std::string& id, const std::string& name) {
    print_line(name.empty() ? "Loaded image ID: " + id
                            : "Loaded image: " + unwrap(parse_image_name(name)).familiar);
  };
  unwrap(open_images(line.global(), progress_unless(quiet)).load(archive, options));
  return 0;
}

int import_rootfs(CommandLine& line) {
  ImportOptions options;
  bool quiet = false;
  line.option("-c,--change", "INSTRUCTION", options.changes,
              "Apply a Dockerfile's instruction, such as CMD");
  line.option("-m,--message", "TEXT", options.comment, "A comment for the history");
  line.option("--platform", "OS/ARCH", options.platform, "What it runs on (default: the host's)");
  line.flag("-q,--quiet", quiet, "Show no progress");
  const std::vector<std::string> operands = line.parse("TAR|- [NAME]", 1, 2);
  const ArchiveFile archive = archive_at(operands[0], STDIN_FILENO, "name a file, or use a pipe");
  const ImageStore store = open_images(line.global(), progress_unless(quiet));
  print_line(
      unwrap(store.import_rootfs(archive, operands.size() > 1 ? operands[1] : "", options)).id);
  return 0;
}

int save(CommandLine& line) {
  std::string path = "-";
  line.option("-o,--output", "PATH", path, "The tar to write (default: stdout)");
  const std::vector<std::string> operands = line.parse("IMAGE...", 1, CommandLine::any_number);
  const ArchiveFile archive = archive_at(path, STDOUT_FILENO, "use -o PATH, or a pipe");
  unwrap(open_images(line.global()).save(operands, archive));
  return 0;
}

int export_rootfs(CommandLine& line) {
  std::string path = "-";
  line.option("-o,--output", "PATH", path, "The tar to write (default: stdout)");
  const std::string id = line.parse("ID", 1, 1).front();
  const ArchiveFile archive = archive_at(path, STDOUT_FILENO, "use -o PATH, or a pipe");
  unwrap(find_sandbox(line, id).export_rootfs(archive));
  return 0;
}

}  // namespace hutch::cli
