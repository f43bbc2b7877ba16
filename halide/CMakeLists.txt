# The library needs only HalideRuntime.h, of any version. Tests and benchmarks need Halide itself.
set(halide21_prefix ${PROJECT_SOURCE_DIR}/.deps/halide21/halide)
find_path(HALIDE14_HEADERS halide14/Halide.h)
find_library(HALIDE14_LIBRARY Halide14)
find_path(HALIDE21_HEADERS Halide.h PATHS ${halide21_prefix}/include NO_DEFAULT_PATH)
find_library(HALIDE21_LIBRARY Halide PATHS ${halide21_prefix} PATH_SUFFIXES lib64 lib
             NO_DEFAULT_PATH)
set(halide14_headers ${HALIDE14_HEADERS}/halide14)
set(halide21_headers ${HALIDE21_HEADERS})
find_path(HALIDE_RUNTIME_HEADERS HalideRuntime.h HINTS ${halide21_headers} ${halide14_headers})

set(halide_versions)
foreach(version 14 21)
  if(HALIDE${version}_HEADERS AND HALIDE${version}_LIBRARY)
    list(APPEND halide_versions ${version})
  elseif(" $ENV{FERRY_REQUIRE} " MATCHES " halide${version} ")
    message(FATAL_ERROR "FERRY_REQUIRE names halide${version}, which is missing")
  else()
    message(STATUS "Halide ${version} is missing, so it is not tested; `make setup` installs it")
  endif()
endforeach()
if(NOT HALIDE_RUNTIME_HEADERS)
  message(STATUS "HalideRuntime.h is missing, so the runtime for Halide is not built")
  return()
endif()

# What code needs that looks inside the runtime.
add_library(halide_internals INTERFACE)
get_target_property(api_headers ferry INCLUDE_DIRECTORIES)
list(FILTER api_headers EXCLUDE REGEX "^${PROJECT_SOURCE_DIR}/(src|include)$")
target_include_directories(halide_internals INTERFACE . ${PROJECT_SOURCE_DIR}/src)
target_include_directories(halide_internals SYSTEM INTERFACE ${HALIDE_RUNTIME_HEADERS}
                                                             ${api_headers})
target_link_libraries(halide_internals INTERFACE ferry)

file(GLOB runtime_sources CONFIGURE_DEPENDS runtime/*.c)
file(GLOB interop_sources CONFIGURE_DEPENDS interop/*.c)
set(cuda_files "cuda|ptx")
set(opencl_files "opencl")
set(webgpu_files "webgpu|wgsl")
set(halide_apis)
foreach(api cuda opencl webgpu)
  string(TOUPPER ${api} upper)
  if(FERRY_HAS_${upper})
    list(APPEND halide_apis ${api})
    target_compile_definitions(halide_internals INTERFACE FY_HAS_${upper})
  else()
    list(FILTER runtime_sources EXCLUDE REGEX "/(${${api}_files})[^/]*$")
    list(FILTER interop_sources EXCLUDE REGEX "/(${${api}_files})[^/]*$")
  endif()
endforeach()

# Halide's own runtime defines the same symbols, weakly, so a linker would take nothing from a plain
# archive. libferry_halide.a is therefore a linker script that asks for the runtime, which is one
# object so that all of it comes.
add_library(halide_runtime_objects OBJECT ${runtime_sources})
target_link_libraries(halide_runtime_objects PRIVATE halide_internals)
add_custom_command(
  OUTPUT runtime.o
  COMMAND ${CMAKE_LINKER} -r -o runtime.o $<TARGET_OBJECTS:halide_runtime_objects>
  DEPENDS halide_runtime_objects $<TARGET_OBJECTS:halide_runtime_objects>
  COMMAND_EXPAND_LISTS VERBATIM)
add_library(ferry_halide_parts STATIC runtime.o ${interop_sources})
set_target_properties(ferry_halide_parts PROPERTIES LINKER_LANGUAGE C)
target_link_libraries(ferry_halide_parts PRIVATE halide_internals)

set(script ${PROJECT_BINARY_DIR}/libferry_halide.a)
file(GENERATE OUTPUT ${script} INPUT ${CMAKE_CURRENT_SOURCE_DIR}/libferry_halide.a.in)
configure_file(ferry-halide.pc.in ${PROJECT_BINARY_DIR}/ferry-halide.pc @ONLY)
add_library(ferry_halide INTERFACE)
add_library(ferry::halide ALIAS ferry_halide)
target_link_libraries(ferry_halide INTERFACE ${script} ferry_halide_parts ferry)

if(halide_versions)
  enable_language(CXX)
  include(generate/pipelines.cmake)
  # For the tests and the benchmark. WebGPU's are apart, since the stock runtime here lacks it.
  set(shared_generators brighten blur gradient scan vectors scalars)
  add_halide_pipelines(shared APIS cpu cuda opencl GENERATORS ${shared_generators})
  add_halide_pipelines(shared_webgpu APIS webgpu GENERATORS ${shared_generators})
  add_subdirectory(bench)
  if(TARGET test_support)
    add_subdirectory(tests)
  endif()
endif()
