# Each group uses only those before it. docs/architecture.md describes them.
add_subdirectory(spec)
add_subdirectory(cgroup)
add_subdirectory(security)
add_subdirectory(copy)
add_subdirectory(container)
add_subdirectory(workspace)

add_subdirectory(config)
add_subdirectory(sandbox/state)
add_subdirectory(sandbox/plan)
add_subdirectory(sandbox/client)
add_subdirectory(supervisor)

# What follows only passes work on, so optimizing it further would cost build time and gain nothing.
add_compile_options($<$<CONFIG:Release>:-O1>)

add_subdirectory(build/dockerfile)
add_subdirectory(build)
add_subdirectory(agent)
add_subdirectory(desktop)
add_subdirectory(interpreter)
add_subdirectory(host)

add_subdirectory(core)

add_subdirectory(view)
add_subdirectory(mcp)
add_subdirectory(cli)
add_subdirectory(docker)
add_subdirectory(oci)
