hutch_module(core
  SOURCES
    build.cpp claims.cpp config.cpp desktop.cpp endpoints.cpp events.cpp exec.cpp factory.cpp
    file_calls.cpp files.cpp host.cpp images.cpp inspect.cpp interrupt.cpp jobs.cpp kept_configs.cpp
    kernels.cpp known_sessions.cpp lifecycle.cpp logs.cpp networks.cpp ports.cpp process.cpp
    processes.cpp prune.cpp remote.cpp reuse.cpp run.cpp sandbox.cpp sandbox_store.cpp
    session_store.cpp sessions.cpp shell.cpp stats.cpp usage.cpp vaults.cpp volumes.cpp
  PRIVATE_USES hutch_agent hutch_build hutch_desktop hutch_host hutch_interpreter)
target_compile_definitions(hutch_core PRIVATE HUTCH_VERSION="${PROJECT_VERSION}")

hutch_helper(hutch-relay SOURCES relay_main.cpp USES hutch_base)

if(HUTCH_STATIC)
  return()
endif()

# The command links the core statically, and the library is the same objects.
add_library(hutch SHARED $<TARGET_OBJECTS:hutch_core>)
add_library(hutch::hutch ALIAS hutch)
# A minor release may add fields to the structs, so its users compile again.
set_target_properties(hutch PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_compile_features(hutch PUBLIC cxx_std_20)
target_include_directories(hutch PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(hutch PRIVATE hutch_core)
# Only the public API is exported.
target_link_options(hutch PRIVATE LINKER:--exclude-libs,ALL)
add_dependencies(hutch hutch_helpers)
