find_package(GTest REQUIRED)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

# Optimizing GoogleTest's macros takes longer than running them.
add_compile_options(-O0 -U_FORTIFY_SOURCE)

add_subdirectory(support)
add_subdirectory(unit)
add_subdirectory(images)
add_subdirectory(integration)
