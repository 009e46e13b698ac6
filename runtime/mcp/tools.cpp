#include "runtime/mcp/tools.hpp"

#include <algorithm>

namespace hutch::mcp {
namespace {

std::vector<Tool> tools_for(const Sandbox& sandbox, const Policy& policy) {
  const Context context{sandbox, policy};
  std::vector<Tool> tools = {shell_tool(context), job_tool(context), ipython_tool(context)};
  std::ranges::move(file_tools(context), std::back_inserter(tools));
  tools.insert(tools.end(), {ports_tool(context), snapshot_tool(context)});
  if (!sandbox.vnc_password().empty()) {
    std::ranges::move(desktop_tools(sandbox), std::back_inserter(tools));
  }
  return tools;
}

}  // namespace

Service service_for(std::function<const Sandbox&()> sandbox, const Policy& policy,
                    std::string version) {
  return {std::move(version), "These tools all work in one Linux sandbox.",
          [sandbox = std::move(sandbox), policy] { return tools_for(sandbox(), policy); }};
}

}  // namespace hutch::mcp
