// Puts work of NVIDIA's driver between two OpenMP directives, as a call of cuBLAS would be.
// With cuBLAS, pass the stream to cublasSetStream.
#include <cuda.h>
#include <err.h>
#include <omp.h>
#include <stdio.h>

enum { COUNT = 1 << 20 };
static unsigned values[COUNT];

int main(void) {
  omp_interop_t object = omp_interop_none;
#pragma omp interop init(targetsync : object)
  CUstream stream = omp_get_interop_ptr(object, omp_ipr_targetsync, NULL);
  if (!stream)
    errx(1, "the default device is not an NVIDIA GPU");

#pragma omp target enter data map(to : values) nowait depend(out : values)
  // The stream's later work follows the upload.
#pragma omp interop use(object) depend(inout : values)
  CUdeviceptr on_device = (CUdeviceptr)omp_get_mapped_ptr(values, omp_get_default_device());
  if (cuMemsetD32Async(on_device, 7, COUNT / 2, stream) != CUDA_SUCCESS)
    errx(1, "the driver refused the work");
  // The download follows the stream's work, and this thread waits for neither.
#pragma omp interop destroy(object) nowait depend(inout : values)
#pragma omp target exit data map(from : values) nowait depend(in : values)
#pragma omp taskwait

  if (values[0] != 7 || values[COUNT / 2 - 1] != 7 || values[COUNT / 2] != 0)
    errx(1, "the results are wrong");
  puts("The results are correct.");
}

// A program gets a device only if it has an image for it.
void any_region(void) {
#pragma omp target
  values[0] = 0;
}
