#include "images/worker/requirements.hpp"

#include "base/error.hpp"

namespace hutch::images {

void require_layer_count(const Record& record, std::size_t listed) {
  if (listed == 0) {
    fail(ErrorCode::unsupported, "the image has no layers, so it holds nothing to run");
  }
  if (listed != record.diff_ids.size()) {
    fail(ErrorCode::invalid_argument, "its manifest lists {} layers, but its config {}", listed,
         record.diff_ids.size());
  }
}

void require_platform(const Record& record, const std::string& asked, Warnings& warnings) {
  const Platform& offered = record.platform;
  if (!offered.os.empty() && offered.os != "linux") {
    fail(ErrorCode::unsupported, "the image is for {}, and Hutch runs Linux images only",
         quote(offered.text()));
  }
  const Platform wanted = Platform::parse(asked);
  if (offered.architecture.empty() || wanted.distance_to(offered)) {
    return;
  }
  const std::string mismatch =
      fmt::format("the image is for {}, not {}", quote(offered.text()), wanted.text());
  if (!asked.empty()) {
    fail(ErrorCode::not_found, "{}; change or drop --platform", mismatch);
  }
  warnings.add("platform", mismatch + ", so it runs only under emulation");
}

}  // namespace hutch::images
