#include "hutch/config.hpp"

#include "base/result.hpp"
#include "runtime/config/config_file.hpp"

namespace hutch {

Result<SandboxConfig> load_config(const std::filesystem::path& file, SandboxConfig defaults) {
  return guarded([&] {
    sandbox::apply_config_file(file, defaults);
    return std::move(defaults);
  });
}

Result<SandboxConfig> without_conflicts(SandboxConfig config, const SandboxConfig& additions) {
  return guarded([&] {
    sandbox::drop_conflicts(additions, config);
    return std::move(config);
  });
}

}  // namespace hutch
