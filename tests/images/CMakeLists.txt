hutch_module(image_test_support
  SOURCES
    support/fixture.cpp support/layer_builder.cpp support/processes.cpp support/test_image.cpp
    support/tree.cpp
  USES hutch_test_support hutch_image_content)

hutch_test(image_unit_test
  SOURCES confinement_test.cpp parsers_test.cpp push_test.cpp stream_test.cpp
  USES hutch_image_test_support hutch_registry_client)

hutch_test(image_test HAS_FULL
  SOURCES
    adopt_test.cpp split_test.cpp
    helpers_test.cpp layer_test.cpp load_test.cpp random_layers_test.cpp recipes_test.cpp
    sandbox_test.cpp save_test.cpp store_test.cpp
  USES hutch_image_test_support)
add_dependencies(image_test hutch_cli)

# Without its package, the rest of the project still builds.
pkg_check_modules(HTTPLIB IMPORTED_TARGET cpp-httplib)
if(HTTPLIB_FOUND)
  hutch_module(fake_registry
    SOURCES support/fake_registry.cpp
    USES hutch_image_test_support PkgConfig::HTTPLIB)
  hutch_test(registry_test
    SOURCES api_test.cpp auth_test.cpp pull_test.cpp registry_test.cpp support/network.cpp
    USES hutch_fake_registry hutch::hutch)
  add_dependencies(registry_test hutch_cli)
else()
  message(WARNING "The registry and reliability tests are left out; install libcpp-httplib-dev")
endif()
