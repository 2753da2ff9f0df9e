add_executable(c_shim main.c rope_shim.cpp)
set_target_properties(c_shim PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_link_libraries(c_shim PRIVATE ropekit::ropekit)
add_test(NAME c_shim COMMAND c_shim)
