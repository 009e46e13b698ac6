#include <unistd.h>

#include "base/error.hpp"
#include "runtime/cli/image_verbs.hpp"
#include "runtime/cli/output.hpp"

namespace hutch::cli {
namespace {

using images::Verbosity;

Verbosity verbosity(bool quiet) {
  return quiet ? Verbosity::warnings : Verbosity::progress;
}

void refuse_terminal(const std::string& path, BorrowedFd stream, std::string_view advice) {
  if (path == "-" && ::isatty(stream.get()) == 1) {
    fail(ErrorCode::invalid_argument, "a terminal is no place for an archive; {}", advice);
  }
}

}  // namespace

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
  refuse_terminal(path, standard_input, "use -i PATH, or a pipe");

  for (const images::NamedImage& image : open_images(line).load(path, options, verbosity(quiet))) {
    print_line(image.name.empty() ? "Loaded image ID: " + image.id.text()
                                  : "Loaded image: " + familiar_name(image.name));
  }
  return 0;
}

int import_rootfs(CommandLine& line) {
  images::ImportJob job;
  bool quiet = false;
  line.option("--platform", "OS/ARCH", job.platform, "What it runs on (default: the host's)");
  line.flag("-q,--quiet", quiet, "Show no progress");
  const std::vector<std::string> operands = line.parse("TAR|- [NAME]", 1, 2);
  refuse_terminal(operands[0], standard_input, "name a file, or use a pipe");

  job.image_name = operands.size() > 1 ? operands[1] : "";
  print_line(open_images(line).import_rootfs(operands[0], job, verbosity(quiet)).id.text());
  return 0;
}

int save(CommandLine& line) {
  std::string path = "-";
  line.option("-o,--output", "PATH", path, "The tar to write (default: stdout)");
  const std::vector<std::string> operands = line.parse("IMAGE...", 1, CommandLine::any_number);
  refuse_terminal(path, standard_output, "use -o PATH, or a pipe");
  open_images(line).save(operands, path);
  return 0;
}

}  // namespace hutch::cli
