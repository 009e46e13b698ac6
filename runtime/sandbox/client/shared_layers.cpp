#include "runtime/sandbox/client/shared_layers.hpp"

#include <algorithm>

#include "runtime/sandbox/client/start.hpp"
#include "runtime/sandbox/state/agent_session.hpp"
#include "runtime/workspace/layers.hpp"

namespace hutch::sandbox {

protocol::Location with_shared_layers(const Store& store, const Record& record,
                                      protocol::Location image) {
  const std::string upper =
      fmt::format("{}/sandboxes/{}/upper", store.directory().path(), record.id);
  std::ranges::move(workspace::layers_below(store.directory(), upper),
                    std::back_inserter(image.layers));
  if (record.settings.session.agent) {
    image.has_layered_workspace = workspace_files(store, record).is_layered();
  }
  return image;
}

workspace::Clone::Tree plan_whole_upper(const Store& store, const Record& record,
                                        const std::string& upper, const std::string& to) {
  workspace::Clone::Tree tree{
      .from = upper, .to = to, .layers = workspace::layers_below(store.directory(), upper)};
  if (!tree.layers.empty()) {
    tree.image = locate(store, record).layers;
  }
  return tree;
}

}  // namespace hutch::sandbox
