# Puts ropekit in place of the RoPE of llama.cpp's CPU backend. Configure llama.cpp with
#   -DCMAKE_PROJECT_llama.cpp_INCLUDE=/path/to/this/file

function(use_ropekit_in_ggml_cpu)
  if(NOT TARGET ggml-cpu OR GGML_LTO OR CMAKE_INTERPROCEDURAL_OPTIMIZATION)
    message(FATAL_ERROR "ropekit needs one CPU backend, built from this tree without link-time optimisation. Turn off "
                        "GGML_LTO, GGML_CPU_ALL_VARIANTS and LLAMA_USE_SYSTEM_GGML.")
  endif()
  set(here ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
  set(sources ${here}/ggml_rope.cpp ${here}/wrap_in_tree.cpp)
  target_sources(ggml-cpu PRIVATE ${sources})
  set_source_files_properties(${sources} TARGET_DIRECTORY ggml-cpu PROPERTIES INCLUDE_DIRECTORIES ${here}/../../include)
  # Public, because a static backend's calls are bound only when a program is linked.
  target_link_options(ggml-cpu PUBLIC LINKER:--wrap=ggml_compute_forward_rope
                      LINKER:--wrap=ggml_compute_forward_rope_back)
endfunction()

# The backend's target does not exist until llama.cpp's top directory has been read.
cmake_language(DEFER CALL use_ropekit_in_ggml_cpu)
