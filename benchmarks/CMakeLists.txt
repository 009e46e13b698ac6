add_executable(exec_timer EXCLUDE_FROM_ALL exec_timer.cpp)
set_target_properties(exec_timer PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(exec_timer PRIVATE hutch::hutch)
