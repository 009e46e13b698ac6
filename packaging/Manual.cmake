# Man pages and completion scripts.
add_executable(man_pages man_pages.cpp)
target_link_libraries(man_pages PRIVATE hutch_oci hutch_verbs)
target_compile_definitions(man_pages PRIVATE HUTCH_VERSION="${PROJECT_VERSION}")
set_target_properties(man_pages PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

find_program(GZIP gzip REQUIRED)
set(generated man1/hutch.1.gz)
add_custom_command(OUTPUT ${generated}
  COMMAND ${CMAKE_COMMAND} -E rm -rf man1
  COMMAND ${CMAKE_COMMAND} -E make_directory man1
  COMMAND man_pages man1
  COMMAND ${GZIP} -9 --no-name --recursive man1
  DEPENDS man_pages)
install(DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/man1 TYPE MAN COMPONENT manual)

function(hutch_completion shell directory name)
  set(file ${CMAKE_CURRENT_BINARY_DIR}/${name})
  add_custom_command(OUTPUT ${file} COMMAND hutch_cli completion ${shell} > ${file} DEPENDS hutch_cli)
  install(FILES ${file} DESTINATION ${CMAKE_INSTALL_DATADIR}/${directory} COMPONENT manual)
  set(generated ${generated} ${file} PARENT_SCOPE)
endfunction()

# Debian's zsh looks in site-functions only under /usr/local.
set(zsh_directory zsh/site-functions)
if(CMAKE_INSTALL_PREFIX STREQUAL "/usr" AND EXISTS /etc/debian_version)
  set(zsh_directory zsh/vendor-completions)
endif()
hutch_completion(bash bash-completion/completions hutch)
hutch_completion(fish fish/vendor_completions.d hutch.fish)
hutch_completion(zsh ${zsh_directory} _hutch)

add_custom_target(hutch_manual ALL DEPENDS ${generated})
