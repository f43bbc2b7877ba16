# Puts the standard kernels in the binary. Included, this adds the rule; the rule runs it again as a
# script, to write the C file.
if(NOT CMAKE_SCRIPT_MODE_FILE)
  file(GLOB kernel_files CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.fy)
  set(embedded ${PROJECT_BINARY_DIR}/standard_kernels.c)
  add_custom_command(
    OUTPUT ${embedded}
    COMMAND ${CMAKE_COMMAND} "-Dfiles=${kernel_files}" -Doutput=${embedded}
            -P ${CMAKE_CURRENT_LIST_FILE}
    DEPENDS ${kernel_files} ${CMAKE_CURRENT_LIST_FILE}
    VERBATIM)
  target_sources(ferry PRIVATE ${embedded})
  return()
endif()

# Each public name, in order, and the file that defines it.
set(standard
    affine:affine affine_transform:splines argmax:reductions argmax_along:along argmin:reductions
    argmin_along:along binary_dilation:binary binary_erosion:binary box:box compress:compaction
    convert:convert convolve:convolve correlate:convolve correlate1d:weighted
    count_nonzero:compaction cummax:scans cummin:scans cumsum:scans dilate:window distance:distance
    erode:window fft:fourier fftn:fourier fill_holes:components fourier_ellipsoid:spectra
    fourier_gaussian:spectra fourier_shift:spectra fourier_uniform:spectra gaussian:gaussian
    histogram:histogram ifft:fourier ifftn:fourier irfft:fourier irfftn:fourier label:components
    label_by:components map_coordinates:splines maximum:reductions maximum_along:along
    measure:measure median:median minimum:reductions minimum_along:along nonzero:compaction
    product_along:along propagate:components quantile:quantile rank_filter:footprint resize:resize
    rfft:fourier rfftn:fourier scale:convert spline_filter:splines sum:reductions sum_along:along
    zoom:splines)

set(code "#include \"lang/standard.h\"\n\n")
file(READ ${CMAKE_CURRENT_LIST_DIR}/numbers.fy helpers HEX)
file(READ ${CMAKE_CURRENT_LIST_DIR}/interpolation.fy interpolation HEX)
file(READ ${CMAKE_CURRENT_LIST_DIR}/axes.fy axes HEX)
file(READ ${CMAKE_CURRENT_LIST_DIR}/runs.fy runs HEX)
file(READ ${CMAKE_CURRENT_LIST_DIR}/stockham.fy stockham HEX)
file(READ ${CMAKE_CURRENT_LIST_DIR}/median.fy median HEX)
file(READ ${CMAKE_CURRENT_LIST_DIR}/taps.fy taps HEX)
foreach(path IN LISTS files)
  get_filename_component(name "${path}" NAME_WE)
  if(standard MATCHES ":${name}(;|$)")
    file(READ "${path}" bytes HEX)
    if(name MATCHES "^(affine|resize|splines)$")
      string(APPEND bytes "${interpolation}")
    elseif(name MATCHES "^(along|quantile)$")
      string(APPEND bytes "${axes}")
    elseif(name MATCHES "^(box|window)$")
      string(APPEND bytes "${runs}")
    elseif(name STREQUAL "weighted")
      string(APPEND bytes "${taps}")
    elseif(name STREQUAL "footprint")
      string(APPEND bytes "${median}${taps}")
    elseif(name MATCHES "^(convolve|fourier)$")
      string(APPEND bytes "${stockham}")
    endif()
    string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}${helpers}")
    string(APPEND code "static const char ${name}[] = \"${bytes}\";\n")
  endif()
endforeach()
list(LENGTH standard count)
list(TRANSFORM standard REPLACE "(.+):(.+)"
     "    {.text = \\2, .file = \"\\2.fy\", .kernel = \"\\1\"},\n")
list(JOIN standard "" table)
file(WRITE "${output}" "${code}\nconst ferry_source fy_standard_sources[] = {\n${table}};\n"
                       "const size_t fy_standard_count = ${count};\n")
