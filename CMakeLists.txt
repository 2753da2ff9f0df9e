cmake_minimum_required(VERSION 4.4)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS include/ropekit/version.hpp)
file(STRINGS include/ropekit/version.hpp version REGEX "^#define ROPEKIT_VERSION_")
string(REGEX MATCHALL "[0-9]+" version "${version}")
list(JOIN version . version)
# No language yet: installing headers needs no compiler.
project(ropekit VERSION ${version} DESCRIPTION "Rotary position embeddings for CPU inference" LANGUAGES NONE)

option(ROPEKIT_BUILD_TESTS "Build the tests" OFF)
option(ROPEKIT_BUILD_EXAMPLES "Build the examples" OFF)
option(ROPEKIT_BUILD_BENCH "Build the benchmarks" OFF)
option(ROPEKIT_INSTALL "Install the headers and package files" ${PROJECT_IS_TOP_LEVEL})
option(ROPEKIT_USE_SINGLE_HEADER "Build everything against the generated rope.hpp alone" OFF)

add_library(ropekit INTERFACE)
add_library(ropekit::ropekit ALIAS ropekit)
target_compile_features(ropekit INTERFACE cxx_std_17) # Engines include it with the standard that they already use.

if(PROJECT_IS_TOP_LEVEL OR ROPEKIT_USE_SINGLE_HEADER)
  set(single_header ${PROJECT_BINARY_DIR}/single_include/rope.hpp)
  file(GLOB_RECURSE parts CONFIGURE_DEPENDS include/*.hpp)
  add_custom_command(
    OUTPUT ${single_header}
    COMMAND ${CMAKE_COMMAND} -DOUTPUT=${single_header} -P ${PROJECT_SOURCE_DIR}/cmake/single_header.cmake
    DEPENDS ${parts} LICENSE cmake/single_header.cmake
    VERBATIM)
  add_custom_target(single_header DEPENDS ${single_header})
endif()
if(ROPEKIT_USE_SINGLE_HEADER)
  add_dependencies(ropekit single_header)
  target_include_directories(ropekit INTERFACE $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/single_include>)
else()
  target_include_directories(ropekit INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
endif()

if(ROPEKIT_INSTALL)
  include(cmake/install.cmake)
endif()

if(ROPEKIT_BUILD_TESTS OR ROPEKIT_BUILD_EXAMPLES OR ROPEKIT_BUILD_BENCH)
  enable_language(CXX)
  # The cross compilers that Debian has are older, and build only the tests.
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16 AND NOT CMAKE_CROSSCOMPILING)
    message(FATAL_ERROR "The tests, examples and benchmarks need GCC 16; this is ${CMAKE_CXX_COMPILER_VERSION}")
  endif()
  enable_testing()
  set(CMAKE_C_STANDARD 23)
  set(CMAKE_CXX_STANDARD 23)
  set(CMAKE_CXX_STANDARD_REQUIRED ON)
  set(CMAKE_C_EXTENSIONS OFF)
  set(CMAKE_CXX_EXTENSIONS OFF)
  set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
  set(CMAKE_POLICY_VERSION_MINIMUM 3.10) # Debian's JsonCpp package asks for policies that CMake no longer has.
  if(MSVC)
    # Warnings are not errors here until a build has been seen to have none. The tests' objects need /bigobj.
    add_compile_options(/W4 /permissive- /utf-8 /bigobj)
    add_compile_definitions(_CRT_SECURE_NO_WARNINGS)
  else()
    if(NOT CMAKE_BUILD_TYPE)
      add_compile_options(-O2)
    endif()
    add_compile_options(-Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wundef)
    add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,Clang>:-Wno-c2y-extensions>) # Catch2 uses __COUNTER__.
    set(CMAKE_COMPILE_WARNING_AS_ERROR ON)
  endif()
endif()
if(ROPEKIT_BUILD_TESTS)
  add_subdirectory(tests)
endif()
if(ROPEKIT_BUILD_EXAMPLES)
  enable_language(C) # For the shim's caller, and for ggml's targets.
  add_subdirectory(examples)
endif()
if(ROPEKIT_BUILD_BENCH)
  add_subdirectory(bench)
endif()
