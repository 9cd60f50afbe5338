# A miniature library with the shape of ggml, which `kernspec check` checks when it has no target.
# It has the host side of attention and nothing else: the kernels are empty.
cmake_minimum_required(VERSION 3.24)
project(example C CXX)

option(GGML_CUDA "Build for NVIDIA cards" OFF)
option(GGML_HIP "Build for AMD cards" OFF)
option(EXAMPLE_VEC_Q4_0 "Also build the VEC kernel for q4_0" OFF)

add_library(ggml-base src/ggml.c)
target_include_directories(ggml-base PUBLIC include)

file(GLOB sources src/ggml-cuda/*.cu)
add_library(backend ${sources})
target_link_libraries(backend PRIVATE ggml-base)
if(GGML_HIP)
    enable_language(HIP)
    set_source_files_properties(${sources} PROPERTIES LANGUAGE HIP)
    target_compile_definitions(backend PRIVATE GGML_USE_HIP)
else()
    enable_language(CUDA)
endif()
if(EXAMPLE_VEC_Q4_0)
    target_compile_definitions(backend PRIVATE EXAMPLE_VEC_Q4_0)
endif()
