cmake_minimum_required(VERSION 4.4)
project(consumer LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 11) # The target must raise this to 17.

if(REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(ropekit GIT_REPOSITORY ${REPOSITORY} GIT_TAG main)
  FetchContent_MakeAvailable(ropekit)

  get_directory_property(targets DIRECTORY ${ropekit_SOURCE_DIR} BUILDSYSTEM_TARGETS)
  get_directory_property(folders DIRECTORY ${ropekit_SOURCE_DIR} SUBDIRECTORIES)
  if(NOT targets STREQUAL "ropekit" OR folders)
    message(FATAL_ERROR "As a subproject ropekit added targets '${targets}' and folders '${folders}'")
  endif()
else()
  find_package(ropekit ${WANTED_VERSION} CONFIG REQUIRED ${WANTED_COMPONENTS})
endif()

add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE ropekit::ropekit)
