# Commands that would need a compiler, or a part of the project that was not copied.
# CMake keeps a replaced command under its name with an underscore in front.

set(KERNSPEC_OUTERMOST_VERSION "${CMAKE_MINIMUM_REQUIRED_VERSION}")

# The rest of a project can change ggml only by naming its targets, which kernspec looks for.
macro(add_subdirectory folder)
    get_filename_component(kernspec_folder "${folder}" ABSOLUTE)
    if(EXISTS "${kernspec_folder}/CMakeLists.txt")
        # A macro has the policies of where it was defined, and the folder would inherit those.
        cmake_policy(PUSH)
        if(CMAKE_MINIMUM_REQUIRED_VERSION VERSION_GREATER KERNSPEC_OUTERMOST_VERSION)
            cmake_policy(VERSION ${CMAKE_MINIMUM_REQUIRED_VERSION})
        endif()
        _add_subdirectory("${folder}" ${ARGN})
        cmake_policy(POP)
    endif()
    if("${folder}" MATCHES "(^|/)ggml/?$" AND CMAKE_CURRENT_SOURCE_DIR STREQUAL CMAKE_SOURCE_DIR
            AND NOT KERNSPEC_READ_TO_THE_END)
        return()
    endif()
endmacro()

function(set_target_properties target)
    cmake_parse_arguments(PARSE_ARGV 0 kernspec "" "" "")
    if(TARGET "${target}")
        _set_target_properties(${kernspec_UNPARSED_ARGUMENTS})
    endif()
endfunction()

foreach(command compile_definitions compile_features compile_options include_directories)
    function(target_${command} target)
        cmake_parse_arguments(PARSE_ARGV 0 kernspec "" "" "")
        if(TARGET "${target}")
            cmake_language(CALL _${CMAKE_CURRENT_FUNCTION} ${kernspec_UNPARSED_ARGUMENTS})
        endif()
    endfunction()
endforeach()

# A header that is not generated is missed when a file includes it, and is reported then.
macro(configure_file input)
    get_filename_component(kernspec_input "${input}" ABSOLUTE)
    if(EXISTS "${kernspec_input}")
        _configure_file("${input}" ${ARGN})
    endif()
endmacro()

function(install)
endfunction()

function(ggml_add_cpu_backend_variant_impl)
endfunction()

# kernspec then tries the other answer, and refuses a build that depends on which is given.
function(try_compile result)
    if(NOT DEFINED CACHE{${result}})
        kernspec_note(probes "${result}")
        set(${result} TRUE CACHE INTERNAL "")
    endif()
endfunction()

function(try_run result)
    if(NOT DEFINED CACHE{${result}})
        message(FATAL_ERROR "${result} depends on running a test program, which kernspec cannot do")
    endif()
endfunction()
