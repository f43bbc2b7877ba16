find_path(CUDA_HEADERS nvrtc.h HINTS ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda /opt/cuda
          PATH_SUFFIXES include)
if(CUDA_HEADERS AND EXISTS ${CUDA_HEADERS}/cuda.h)
  add_backend(cuda ${CUDA_HEADERS})
else()
  message(STATUS "CUDA's headers are missing, so that back end is not built")
endif()
