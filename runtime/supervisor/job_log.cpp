#include "runtime/supervisor/job_log.hpp"

#include <algorithm>

namespace hutch::sandbox {

void JobLog::append(std::string_view data) {
  while (limit_ > 0 && !data.empty()) {
    const std::size_t position = end_ % limit_;
    const std::string_view part = data.substr(0, limit_ - position);
    ring_.replace(position, part.size(), part);
    end_ += part.size();
    data.remove_prefix(part.size());
  }
  end_ += data.size();
}

JobOutput JobLog::read(std::uint64_t offset) const {
  JobOutput output{.offset = std::max(offset, start())};
  if (output.offset < end_) {
    const std::size_t size = end_ - output.offset;
    output.data.assign(ring_, output.offset % limit_, size);
    output.data.append(ring_, 0, size - output.data.size());
  }
  return output;
}

void JobLog::discard() {
  limit_ = 0;
  std::string().swap(ring_);
}

}  // namespace hutch::sandbox
