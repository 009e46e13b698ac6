add_executable(probe main.cpp)
target_link_libraries(probe PRIVATE hutch_base)
set_target_properties(probe PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
hutch_link_statically(probe)
