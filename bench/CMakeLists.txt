add_executable(bench_ferry ferry.c)
target_include_directories(bench_ferry PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(bench_ferry PRIVATE ferry)
