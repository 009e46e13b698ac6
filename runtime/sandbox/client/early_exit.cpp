#include "runtime/sandbox/client/early_exit.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "runtime/sandbox/plan/process.hpp"
#include "runtime/sandbox/state/log.hpp"

namespace hutch::sandbox {

std::string explain_early_exit(const Directory& directory, const Record& record,
                               const State& state) {
  if (state.status != Status::exited || !record.settings.has_default_command ||
      run_config_of(record).entrypoint.empty()) {
    return {};
  }
  constexpr std::size_t longest = 512;
  std::string output;
  LogCursor(directory.fd(), output_log_name)
      .read_new([&](Stream, std::int64_t /*time*/, std::string_view data) {
        output += data;
        output.erase(0, output.size() - std::min(output.size(), longest));
      });
  const std::string_view last = trim(output);
  return fmt::format("its command {} ended with status {} and {}",
                     quote(join(main_process(record).args, " ")), state.exit.code,
                     last.empty() ? "printed nothing" : "last printed " + quote(last));
}

}  // namespace hutch::sandbox
