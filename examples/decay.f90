! Sums exp(-x) over a grid on the default device. docs/openmp.md shows how to build it for a GPU.
program decay
  use omp_lib
  implicit none
  integer, parameter :: count = 1000
  real(8), allocatable :: values(:)
  logical :: on_host
  integer :: i

  allocate (values(count))
  !$omp target teams distribute parallel do map(from: values, on_host)
  do i = 1, count
    values(i) = exp(-real(i - 1, 8) / count)
    if (i == 1) on_host = omp_is_initial_device()
  end do
  print '(f0.3, 2a)', sum(values), ' on the ', trim(merge('host  ', 'device', on_host))
  if (on_host .or. abs(sum(values) - 632.437d0) > 0.001) error stop
end program
