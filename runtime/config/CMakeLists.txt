hutch_module(config
  SOURCES
    build_steps.cpp comparison.cpp config_file.cpp egress.cpp front_matter.cpp isolation.cpp
    limits.cpp mount_syntax.cpp mounts.cpp namespaces.cpp networks.cpp ports.cpp process.cpp
    service.cpp session.cpp settings.cpp yaml_document.cpp
  USES hutch_images hutch_netns hutch_security hutch_workspace
  PRIVATE_USES archive::yaml)
