find_library(LAVAPIPE_LIBRARY vulkan_lvp)
if(NOT LAVAPIPE_LIBRARY)
  message(STATUS "lavapipe is missing, so Vulkan is not tested on an imitation of a discrete card")
  return()
endif()

add_library(discrete_vulkan MODULE driver.c)
target_compile_definitions(discrete_vulkan PRIVATE LAVAPIPE="${LAVAPIPE_LIBRARY}")
target_include_directories(discrete_vulkan SYSTEM PRIVATE ${VULKAN_HEADERS})
target_link_libraries(discrete_vulkan PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
set(manifest ${CMAKE_CURRENT_BINARY_DIR}/driver.json)
file(GENERATE OUTPUT ${manifest} CONTENT [[
{"file_format_version": "1.0.0",
 "ICD": {"library_path": "./$<TARGET_FILE_NAME:discrete_vulkan>", "api_version": "1.2.0"}}
]])

function(add_discrete_test name)
  add_test(NAME vulkan.discrete_${name} COMMAND ${ARGN})
  set_tests_properties(vulkan.discrete_${name} PROPERTIES ENVIRONMENT VK_ICD_FILENAMES=${manifest}
                                                          SKIP_RETURN_CODE 77)
endfunction()
add_discrete_test(table native_test_vulkan_table)
add_discrete_test(native native_test_vulkan)
add_discrete_test(traffic conformance_test_traffic vulkan)
