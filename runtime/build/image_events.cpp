#include "runtime/build/image_events.hpp"

#include "images/reference.hpp"
#include "runtime/sandbox/state/journal.hpp"

namespace hutch::build {

void record_image_event(const StoreDirectory& store, const std::string& action,
                        const std::string& id, const std::string& name) {
  const std::string shown = name.empty() ? id : images::Reference::parse(name).familiar();
  sandbox::record_event(store, {"image", action, id, {{"name", shown}}});
}

}  // namespace hutch::build
