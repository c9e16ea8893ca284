# For LD_PRELOAD. It is not installed: a system's BLAS should never change by accident.
add_library(ckblas SHARED blas.c xerbla.c)
target_link_libraries(ckblas PRIVATE ckclient Threads::Threads)
