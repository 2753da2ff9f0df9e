add_executable(quick_start quick_start.cpp)
target_link_libraries(quick_start PRIVATE ropekit::ropekit)
add_test(NAME quick_start COMMAND quick_start)
add_subdirectory(rope_inspect)
