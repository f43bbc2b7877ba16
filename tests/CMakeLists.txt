find_library(CMOCKA_LIBRARY cmocka)
if(NOT CMOCKA_LIBRARY)
  message(STATUS "cmocka is missing, so the tests are not built; `make setup` installs it")
  return()
endif()

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC . ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(test_support PRIVATE microscopy_source)
target_link_libraries(test_support PUBLIC ferry ${CMOCKA_LIBRARY})
if(FERRY_HAS_VULKAN)
  target_compile_definitions(test_support PUBLIC FY_HAS_VULKAN)
  target_include_directories(test_support SYSTEM PUBLIC ${VULKAN_HEADERS})
endif()

if(FERRY_HAS_OPENCL)
  target_compile_definitions(test_support PRIVATE FY_HAS_OPENCL)
  target_include_directories(test_support SYSTEM PRIVATE ${OPENCL_HEADERS})
endif()

function(add_test_program name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE test_support)
endfunction()

# Unit tests need no device.
file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.c)
if(NOT FERRY_HAS_ZARR)
  list(FILTER unit_sources EXCLUDE REGEX /test_zarr)
endif()
if(NOT FERRY_HAS_HDF5)
  list(FILTER unit_sources EXCLUDE REGEX /test_hdf5)
endif()
foreach(source ${unit_sources})
  get_filename_component(name ${source} NAME_WE)
  add_test_program(unit_${name} ${source})
  add_test(NAME unit.${name} COMMAND unit_${name})
endforeach()

# The conformance suite runs once on each device. A program exits with 77 if its device is absent.
file(GLOB conformance_sources CONFIGURE_DEPENDS conformance/*.c)
foreach(source ${conformance_sources})
  get_filename_component(name ${source} NAME_WE)
  add_test_program(conformance_${name} ${source})
  foreach(device cpu check cuda opencl vulkan webgpu)
    add_test(NAME ${device}.${name} COMMAND conformance_${name} ${device})
    set_tests_properties(${device}.${name} PROPERTIES SKIP_RETURN_CODE 77)
  endforeach()
endforeach()

# Fusion leaves few of these tests' chains to the planner, so they run again without it.
foreach(name pipelines random_pipelines graph_batches versions)
  add_test(NAME check.unfused_${name} COMMAND conformance_test_${name} check)
  set_tests_properties(check.unfused_${name} PROPERTIES ENVIRONMENT FERRY_DISABLE=fusion)
endforeach()

# Some run again on drivers that lack what Ferry then emulates. support/opencl_stand_in.h has three.
function(add_driver_test name)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()
set(on_lavapipe26 ${CMAKE_CURRENT_SOURCE_DIR}/on_lavapipe26.sh)
foreach(name drivers shader language_numbers language_statements math reductions speculation)
  set(program $<TARGET_FILE:conformance_test_${name}>)
  add_driver_test(vulkan.lavapipe26_${name} ${on_lavapipe26} ${program} vulkan)
  set_tests_properties(vulkan.lavapipe26_${name} PROPERTIES LABELS shaders)
  if(name MATCHES "drivers|statements|speculation")
    add_driver_test(webgpu.lavapipe26_${name} ${on_lavapipe26} ${program} webgpu)
    set_tests_properties(webgpu.lavapipe26_${name} PROPERTIES LABELS shaders)
  endif()
endforeach()
add_driver_test(opencl.without_f64_drivers conformance_test_drivers opencl32 *f64*)
add_driver_test(opencl.least_drivers conformance_test_drivers opencl-least)
add_driver_test(opencl.embedded_drivers conformance_test_drivers opencl-embedded a_kernel_may*)

target_sources(conformance_test_faults PRIVATE faults/host_faults.c faults/job.c faults/stand_ins.c)
foreach(call calloc realloc free mmap munmap pthread_create)
  target_link_options(conformance_test_faults PRIVATE -Wl,--wrap=${call})
endforeach()
target_link_libraries(conformance_test_graph_microscopy PRIVATE microscopy_source)

add_custom_target(threaded_tests DEPENDS conformance_test_threads conformance_test_graphs
                                         conformance_test_cases conformance_test_several_devices
                                         conformance_test_concurrent_stores
                                         conformance_test_pinning unit_test_zarr)
add_test_program(soak soak/soak.c)

# `make fuzz` builds these. They are named here for the linter's sake.
file(GLOB fuzz_sources CONFIGURE_DEPENDS fuzz/*.c)
add_library(fuzz_sources OBJECT EXCLUDE_FROM_ALL ${fuzz_sources})
target_link_libraries(fuzz_sources PRIVATE test_support)

add_subdirectory(cli)
add_subdirectory(docs)
add_subdirectory(install)
add_subdirectory(native)

# Built for Arm and emulated, by the test itself, so that it needs no second build tree.
add_test(NAME neon.test_pack COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/neon/run.sh
                                     ${CMAKE_CURRENT_BINARY_DIR}/neon_test_pack)
set_tests_properties(neon.test_pack PROPERTIES SKIP_RETURN_CODE 77)
trim_test_costs()
