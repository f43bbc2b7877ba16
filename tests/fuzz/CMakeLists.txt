# Only what is fuzzed reports its coverage. Comparisons and stack depths are left out, because they
# involve addresses, which would make runs differ.
get_target_property(fuzzed ferry SOURCES)
list(FILTER fuzzed INCLUDE REGEX "/src/(lang|layout|run)/|/npy|/tiff/|/zarr/|/npz/|/zip/|/hdf5/codecs")
set_source_files_properties(${fuzzed} TARGET_DIRECTORY ferry PROPERTIES COMPILE_OPTIONS
                            "-fsanitize=fuzzer-no-link;-fno-sanitize-coverage=trace-cmp,stack-depth")

find_library(CMOCKA_LIBRARY cmocka REQUIRED)
set(support check_device front_end interpreter plain_transform
            random_float random_kernel random_view region_oracle
            analysed fibres test)
list(TRANSFORM support REPLACE ".+" "../support/\\0.c")
add_library(fuzz_support STATIC ${support} claims.c)
target_include_directories(fuzz_support PUBLIC .. ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(fuzz_support PUBLIC ferry ${CMOCKA_LIBRARY})

foreach(name hdf5 kernel npy npz planner tiff view zarr)
  add_executable(fuzz_${name} ${name}.c)
  target_link_libraries(fuzz_${name} PRIVATE fuzz_support)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
endforeach()
target_sources(fuzz_kernel PRIVATE mutate.c)
