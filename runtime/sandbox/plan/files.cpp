#include "runtime/sandbox/plan/files.hpp"

#include "base/files.hpp"
#include "runtime/sandbox/plan/name_files.hpp"
#include "runtime/sandbox/state/disk_limit.hpp"

namespace hutch::sandbox {

void prepare_files(const Directory& directory, const Record& record,
                   const protocol::Location& location) {
  lift_disk_limit(directory, record);
  write_name_files(directory, record);
  directory.ensure_writable_layer(location.layers.back());
  if (record.settings.session.disk_limit) {
    std::vector<const char*> writable = {"upper", "work"};
    writable.insert(writable.end(), name_files.begin(), name_files.end());
    for (const char* name : writable) {
      join_disk_limit(record, open_file(directory.fd(), name, O_RDONLY));
    }
  }
}

}  // namespace hutch::sandbox
