! The bodies of the cases in cases.c.
#define CHECK(condition) call check_at(logical(condition, c_bool), __LINE__)

module bodies
  use iso_c_binding
  use omp_lib
  implicit none

  interface
    subroutine check_at(holds, line) bind(c)
      import
      logical(c_bool), value :: holds
      integer(c_int), value :: line
    end subroutine
  end interface

  type :: mesh_cell
    integer :: id
    real(8), allocatable :: weights(:)
  end type

  integer :: step_count = 1
  !$omp declare target (step_count)
  real(8), allocatable :: field(:)

contains

  subroutine regions_run_on_the_device() bind(c)
    logical :: on_host
    on_host = .true.
    !$omp target map(from: on_host)
    on_host = omp_is_initial_device()
    !$omp end target
    CHECK(.not. on_host)
  end subroutine

  subroutine allocatables_are_mapped() bind(c)
    integer, allocatable :: source(:, :), copy(:, :)
    integer :: i, j
    allocate (source(-2:5, 3), copy(-2:5, 3))
    source = reshape([(i, i=1, 24)], shape(source))
    copy = 0
    !$omp target teams distribute parallel do collapse(2) map(to: source) map(from: copy)
    do j = 1, 3
      do i = -2, 5
        copy(i, j) = 2 * source(i, j)
        source(i, j) = 0
      end do
    end do
    CHECK(all(copy == 2 * source) .and. source(5, 3) == 24)
  end subroutine

  subroutine allocatables_stay_and_can_be_allocated_anew() bind(c)
    integer, allocatable :: values(:)
    integer :: length, i
    do length = 10, 30, 10
      allocate (values(length), source=1)
      !$omp target enter data map(to: values)
      values = -1
      !$omp target teams distribute parallel do
      do i = 1, size(values)
        values(i) = values(i) + i
      end do
      CHECK(all(values == -1))
      !$omp target exit data map(from: values)
      CHECK(all(values == [(1 + i, i=1, length)]))
      deallocate (values)
    end do
  end subroutine

  subroutine number(values)
    integer, intent(inout) :: values(0:)
    integer :: i
    !$omp target teams distribute parallel do map(tofrom: values)
    do i = 0, size(values) - 1
      values(i) = values(i) + i
    end do
  end subroutine

  subroutine sections_and_assumed_shapes_keep_their_bounds() bind(c)
    integer :: values(10)
    values = 0
    !$omp target map(tofrom: values(3:4))
    values(3) = 30
    values(4) = 40
    !$omp end target
    call number(values(6:9))
    CHECK(all(values == [0, 0, 30, 40, 0, 0, 1, 2, 3, 0]))
  end subroutine

  subroutine pointers_reach_their_targets() bind(c)
    integer, target :: first(4), second(6)
    integer, pointer :: chosen(:)
    first = 1
    second = 2
    chosen => first
    call mark_last()
    chosen => second
    call mark_last()
    CHECK(all(first == [1, 1, 1, 4]) .and. all(second == [2, 2, 2, 2, 2, 6]))
    CHECK(associated(chosen, second))
  contains
    subroutine mark_last()
      !$omp target map(tofrom: chosen)
      chosen(size(chosen)) = size(chosen)
      !$omp end target
    end subroutine
  end subroutine

  subroutine derived_types_bring_their_components() bind(c)
    type(mesh_cell) :: cell
    cell%id = 7
    cell%weights = [1d0, 2d0, 3d0]
    !$omp target map(tofrom: cell%id, cell%weights)
    cell%weights(2) = cell%weights(3) * cell%id
    cell%id = 8
    !$omp end target
    CHECK(cell%id == 8 .and. all(cell%weights == [1d0, 21d0, 3d0]))
  end subroutine

  subroutine module_variables_are_updated() bind(c)
    allocate (field(5), source=0.5d0)
    step_count = 4
    !$omp target update to(step_count)
    !$omp target enter data map(to: field)
    !$omp target
    field(2) = field(2) * step_count
    step_count = step_count + 1
    !$omp end target
    CHECK(step_count == 4 .and. field(2) == 0.5d0)
    !$omp target update from(step_count, field)
    CHECK(step_count == 5 .and. field(2) == 2d0)
    !$omp target exit data map(delete: field)
  end subroutine

  subroutine reductions_combine_teams() bind(c)
    integer :: total, i
    real(8) :: largest
    total = 5
    largest = 0
    !$omp target teams distribute parallel do reduction(+: total) map(tofrom: total)
    do i = 1, 200
      total = total + i
    end do
    !$omp target teams distribute parallel do reduction(max: largest) map(tofrom: largest)
    do i = 1, 200
      largest = max(largest, real(mod(7 * i, 101), 8))
    end do
    CHECK(total == 20105 .and. largest == 100)
  end subroutine

  subroutine map_named_variables() bind(c)
    real(8) :: heat(100)
    real(8), allocatable :: flux(:)
    type(mesh_cell) :: cell
    allocate (flux(50), cell%weights(3), source=1d0)
    !$omp target map(tofrom: heat) map(to: flux, cell%weights)
    heat(1) = flux(1) + cell%weights(1)
    !$omp end target
    CHECK(heat(1) == 2)
  end subroutine

  subroutine map_absent_array() bind(c)
    real(8), allocatable :: flux(:)
    allocate (flux(50))
    !$omp target map(present, to: flux)
    flux(1) = 0
    !$omp end target
  end subroutine

  subroutine write_past_the_end() bind(c)
    integer(1), allocatable :: flux(:)
    integer :: i
    allocate (flux(1000000))
    !$omp target map(alloc: flux)
    do i = size(flux), size(flux) + 8192, 64
      flux(i) = 0
    end do
    !$omp end target
  end subroutine
end module
