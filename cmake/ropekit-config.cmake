include("${CMAKE_CURRENT_LIST_DIR}/ropekit-targets.cmake")
