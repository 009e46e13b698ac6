hutch_module(oci_config
  SOURCES
    config/config.cpp config/field.cpp config/linux.cpp config/process.cpp config/resources.cpp
    config/seccomp.cpp
  USES hutch_container)

hutch_module(oci
  SOURCES
    admission.cpp arguments.cpp cgroups.cpp container.cpp control.cpp description.cpp exec.cpp
    foreground.cpp freezer.cpp hooks.cpp inspection.cpp lifecycle.cpp log.cpp net_devices.cpp
    process.cpp verbs.cpp
  USES hutch_netns hutch_oci_config hutch_output)
set_source_files_properties(main.cpp PROPERTIES COMPILE_DEFINITIONS HUTCH_VERSION="${PROJECT_VERSION}")

add_executable(hutch-oci main.cpp)
hutch_link_statically(hutch-oci)
if(TARGET hutch-scope)
  add_dependencies(hutch-oci hutch-scope)
endif()
target_link_libraries(hutch-oci PRIVATE hutch_oci)
