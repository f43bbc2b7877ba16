# One program, linked with Halide's runtime and with Ferry's, for the newest Halide that is here.
list(GET halide_versions -1 version)
add_library(bench_halide_objects OBJECT main.c copies.c calls.c ../tests/pipelines.c)
target_include_directories(bench_halide_objects PRIVATE ${PROJECT_SOURCE_DIR}/bench)
target_compile_definitions(bench_halide_objects PRIVATE FY_HALIDE_VERSION=${version})
target_link_libraries(bench_halide_objects PUBLIC halide_internals bench_timing)

set(stock halide${version}_stock_runtime)
set(ferry halide${version}_host_runtime ferry::halide)
foreach(runtime stock ferry)
  set(program bench_halide_${runtime})
  add_executable(${program})
  target_link_libraries(${program} PRIVATE bench_halide_objects halide${version}_shared
                                           ${${runtime}})
  set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
  add_dependencies(benchmarks ${program})
endforeach()

# It checks its own results, so at a small size it is a test.
if(FERRY_TESTS AND opencl IN_LIST halide_apis)
  add_test(NAME opencl.bench_halide COMMAND bench_halide_ferry opencl 256 copies pipelines)
  set_tests_properties(opencl.bench_halide PROPERTIES SKIP_RETURN_CODE 77
                       ENVIRONMENT POCL_WORK_GROUP_SPECIALIZATION=0)
endif()
