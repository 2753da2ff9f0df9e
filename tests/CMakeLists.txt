find_package(Catch2 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)

add_library(test_support STATIC support/main.cpp support/kernels.cpp)
if(NOT MSVC)
  set_source_files_properties(support/main.cpp PROPERTIES COMPILE_OPTIONS -O0)
endif()
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC ropekit::ropekit Catch2::Catch2 nlohmann_json::nlohmann_json Threads::Threads)
target_compile_definitions(test_support PUBLIC ROPEKIT_CONFORMANCE_DIR="${CMAKE_CURRENT_SOURCE_DIR}/conformance")

# Apart from test_support, because it replaces operator new.
add_library(core_support OBJECT support/memory.cpp support/steps.cpp)
target_link_libraries(core_support PUBLIC test_support)

# The folders mirror the library's; `api` stands for its top folder.
set(core_folders api rows call kernel simd)
set(model_folders model)
set(inspect_folders inspect)
foreach(suite core model inspect)
  list(TRANSFORM ${suite}_folders APPEND /*.cpp OUTPUT_VARIABLE patterns)
  file(GLOB sources CONFIGURE_DEPENDS ${patterns})
  add_executable(${suite}_tests ${sources})
  target_link_libraries(${suite}_tests PRIVATE test_support)
  target_precompile_headers(${suite}_tests PRIVATE support/catch.hpp <rope.hpp>)
  add_test(NAME ${suite} COMMAND ${suite}_tests)
endforeach()
target_link_libraries(core_tests PRIVATE core_support)
if(NOT MSVC AND NOT CMAKE_BUILD_TYPE)
  # Quicker to compile. The shared loops and the steps that other calls are compared with keep -O2.
  target_compile_options(core_tests PRIVATE -O1)
  # On Arm, GCC fuses the portable path's products and sums only from -O2, and the two levels' bits would differ.
  foreach(target test_support core_support core_tests)
    target_compile_options(${target} PRIVATE -ffp-contract=off)
  endforeach()
endif()

# Apart from the others, which are also built for CPUs that have no JsonCpp installed.
if(NOT CMAKE_CROSSCOMPILING)
  find_package(jsoncpp REQUIRED)
  add_executable(jsoncpp_tests model/jsoncpp/jsoncpp_test.cpp)
  target_link_libraries(jsoncpp_tests PRIVATE test_support JsonCpp::JsonCpp)
  add_test(NAME jsoncpp COMMAND jsoncpp_tests)
endif()

add_subdirectory(docs)
add_subdirectory(kernel/ggml)
add_subdirectory(model/gguf)
