# Runs the manual's code. The C++ block after `<!-- test: NAME -->` becomes blocks/NAME.inc, which a test here includes
# between its set-up and its checks. A block that no test includes stops the build.
file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md)
list(FILTER pages EXCLUDE REGEX "/docs/images\\.md$") # model/axes_test.cpp holds its blocks to diffusers' results.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
set(quick_start ${PROJECT_SOURCE_DIR}/examples/quick_start.cpp)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pages} ${sources} ${quick_start})

set(tests "")
foreach(source IN LISTS sources)
  file(READ ${source} text)
  string(APPEND tests "${text}")
endforeach()

set(names "")
foreach(page IN LISTS pages)
  file(READ ${page} rest)
  while(rest MATCHES "(<!-- test: ([a-z0-9_]+) -->\n)?```(cpp|c\\+\\+)\n([^`]*)(.*)")
    set(name "${CMAKE_MATCH_2}")
    set(code "${CMAKE_MATCH_4}")
    set(rest "${CMAKE_MATCH_5}")
    if(name IN_LIST names OR NOT tests MATCHES "\n#include \"blocks/${name}\\.inc\"")
      message(FATAL_ERROR "This block of ${page} needs a line <!-- test: NAME --> above it, with a name of its own, "
                          "and a test in tests/docs that includes blocks/NAME.inc:\n${code}")
    endif()
    list(APPEND names ${name})
    if(code MATCHES "int main\\(\\) {\n(.*)}\n$") # Of a whole program, the test gets the body.
      set(code "${CMAKE_MATCH_1}")
    endif()
    file(GENERATE OUTPUT blocks/${name}.inc CONTENT "${code}")
  endwhile()
endforeach()

file(READ ${PROJECT_SOURCE_DIR}/README.md readme)
file(READ ${quick_start} program)
string(FIND "${readme}" "${program}" found)
if(found EQUAL -1)
  message(FATAL_ERROR "README.md must show examples/quick_start.cpp as it is")
endif()

add_executable(docs_tests ${sources})
target_include_directories(docs_tests PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(docs_tests PRIVATE test_support)
target_precompile_headers(docs_tests PRIVATE ../support/catch.hpp <rope.hpp>)
if(NOT MSVC)
  # A block may declare its own `config` or `rope`, which hides the scene's. -O0 keeps so many calls quick to compile.
  target_compile_options(docs_tests PRIVATE -Wno-shadow -O0)
endif()
add_test(NAME docs COMMAND docs_tests WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}) # For config.json.
