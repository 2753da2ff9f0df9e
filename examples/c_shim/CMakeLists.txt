add_executable(c_shim main.c rope_shim.cpp)
target_link_libraries(c_shim PRIVATE ropekit::ropekit)
add_test(NAME c_shim COMMAND c_shim)
