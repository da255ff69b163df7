! Like mistakes.c.
module model
  implicit none
  real(8) :: weights(5) = 1
  !$omp declare target(weights)
end module

program mistakes
  use model
  implicit none
  integer, parameter :: n = 131
  real(8), allocatable :: a(:), b(:)
  character(8) :: word
  integer :: mistake, i

  call get_command_argument(1, word)
  read (word, *) mistake
  allocate (a(n), b(n))
  a = 1
  b = 0
  !$omp target enter data map(alloc: a, b)
  !$omp target update to(a) if(mistake /= 1)
  weights(5) = 2
  !$omp target update to(weights) if(mistake /= 2)
  ! 1 unwritten-read a
  ! 2 stale-on-device model::weights
  ! 3 stale-on-host b
  !$omp target teams distribute parallel do
  do i = 1, n
    b(i) = (a(i) + 1) * weights(5)
  end do
  !$omp target update from(b) if(mistake /= 3)
  print *, sum(b)
  !$omp target update from(b)
  !$omp target exit data map(delete: a, b)
end program
