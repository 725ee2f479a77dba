! From a gauge file to a pion correlator: pion-fortran FILE KAPPA DEVICE

! The part of quarkstream.h that the program uses. A struct that differs from the library's in size is refused.
module quarkstream
  use, intrinsic :: iso_c_binding
  implicit none

  integer(c_int), parameter :: QS_OK = 0, QS_HOST = 0, QS_PRESET_NATIVE = 0, QS_WILSON = 0

  type, bind(c) :: qs_error
    character(kind=c_char) :: message(1024)
  end type

  type, bind(c) :: qs_array
    type(c_ptr) :: data
    integer(c_size_t) :: bytes
    integer(c_int) :: location
    type(c_ptr) :: stream
  end type

  type, bind(c) :: qs_order
    integer(c_size_t) :: size
    integer(c_int) :: precision, sites, link_sites
    type(c_ptr) :: table
    integer(c_size_t) :: table_length
    integer(c_int) :: colour_first, basis, links, time_first, transposed, normalisation
    real(c_double) :: staggered_factor
    integer(c_int) :: eta, links_have_eta
    real(c_double) :: angles(4)
    integer(c_int) :: spread(4), links_have_angles
  end type

  type, bind(c) :: qs_dirac_params
    integer(c_size_t) :: size
    integer(c_int) :: action
    real(c_double) :: mass, kappa
    integer(c_int) :: boundaries(4)
    real(c_double) :: angles(4), c_f(2), csw
    type(c_ptr) :: spatial_csw
    real(c_double) :: spatial_hop, mu, epsilon, u0, naik_epsilon
    type(c_ptr) :: long_links
    real(c_double) :: m5
    integer(c_int) :: ls
    type(c_ptr) :: coefficients
  end type

  type, bind(c) :: qs_solve_params
    integer(c_size_t) :: size
    real(c_double) :: tolerance
    integer(c_int) :: overall, sites, guess, method, restart
    type(c_ptr) :: inner
    real(c_double) :: delta
    integer(c_int) :: polynomial, escalate, max_iterations, batch
  end type

  abstract interface
    subroutine qs_free(handle) bind(c)
      import
      type(c_ptr), value :: handle
    end subroutine
  end interface
  procedure(qs_free), bind(c) :: qs_device_free, qs_gauge_free, qs_layout_free, qs_dirac_free

  interface
    integer(c_int) function qs_device_open(choice, device, error) bind(c)
      import
      character(kind=c_char), intent(in) :: choice(*)
      type(c_ptr) :: device
      type(qs_error) :: error
    end function

    integer(c_int) function qs_gauge_load(device, path, gauge, error) bind(c)
      import
      type(c_ptr), value :: device
      character(kind=c_char), intent(in) :: path(*)
      type(c_ptr) :: gauge
      type(qs_error) :: error
    end function

    integer(c_int) function qs_gauge_dims(gauge, dims, error) bind(c)
      import
      type(c_ptr), value :: gauge
      integer(c_int) :: dims(4)
      type(qs_error) :: error
    end function

    integer(c_int) function qs_order_init(order, size, preset, error) bind(c)
      import
      type(qs_order) :: order
      integer(c_size_t), value :: size
      integer(c_int), value :: preset
      type(qs_error) :: error
    end function

    integer(c_int) function qs_layout_create(device, dims, order, layout, error) bind(c)
      import
      type(c_ptr), value :: device
      integer(c_int), intent(in) :: dims(4)
      type(qs_order), intent(in) :: order
      type(c_ptr) :: layout
      type(qs_error) :: error
    end function

    integer(c_int) function qs_dirac_params_init(params, size, action, error) bind(c)
      import
      type(qs_dirac_params) :: params
      integer(c_size_t), value :: size
      integer(c_int), value :: action
      type(qs_error) :: error
    end function

    integer(c_int) function qs_dirac_create(layout, gauge, params, dirac, error) bind(c)
      import
      type(c_ptr), value :: layout, gauge
      type(qs_dirac_params), intent(in) :: params
      type(c_ptr) :: dirac
      type(qs_error) :: error
    end function

    integer(c_int) function qs_solve_params_init(params, size, dirac, tolerance, error) bind(c)
      import
      type(qs_solve_params) :: params
      integer(c_size_t), value :: size
      type(c_ptr), value :: dirac
      real(c_double), value :: tolerance
      type(qs_error) :: error
    end function

    integer(c_int) function qs_solve(dirac, params, count, x, b, report, error) bind(c)
      import
      type(c_ptr), value :: dirac, report
      type(qs_solve_params), intent(in) :: params
      integer(c_size_t), value :: count
      type(qs_array), intent(in) :: x(*), b(*)
      type(qs_error) :: error
    end function
  end interface
end module

program pion
  use quarkstream
  implicit none
  character(len=4096) :: path, kappa, choice
  type(c_ptr) :: device, gauge, layout, dirac
  type(qs_error) :: error
  type(qs_order) :: order
  type(qs_dirac_params) :: wilson
  type(qs_solve_params) :: solve
  type(qs_array) :: array(1)
  ! Fortran's indices run the other way: (colour and spin, x, y, z, t, column).
  complex(c_double_complex), allocatable, target :: quarks(:, :, :, :, :, :)
  integer(c_int) :: dims(4)
  integer :: column, t

  if (command_argument_count() /= 3) error stop "usage: pion-fortran FILE KAPPA auto|cpu|gpu"
  call get_command_argument(1, path)
  call get_command_argument(2, kappa)
  call get_command_argument(3, choice)

  call check(qs_device_open(trim(choice) // c_null_char, device, error))
  call check(qs_gauge_load(device, trim(path) // c_null_char, gauge, error))
  call check(qs_gauge_dims(gauge, dims, error))
  call check(qs_order_init(order, c_sizeof(order), QS_PRESET_NATIVE, error))
  call check(qs_layout_create(device, dims, order, layout, error))
  call check(qs_dirac_params_init(wilson, c_sizeof(wilson), QS_WILSON, error))
  read (kappa, *) wilson%kappa
  call check(qs_dirac_create(layout, gauge, wilson, dirac, error))

  ! Twelve point sources at the origin. The solutions replace them.
  allocate (quarks(12, dims(1), dims(2), dims(3), dims(4), 12), source=(0d0, 0d0))
  do column = 1, 12
    quarks(column, 1, 1, 1, 1, column) = 1
  end do
  array(1) = qs_array(c_loc(quarks), 16 * size(quarks, kind=c_size_t), QS_HOST, c_null_ptr)
  call check(qs_solve_params_init(solve, c_sizeof(solve), dirac, 1d-10, error))
  call check(qs_solve(dirac, solve, 1_c_size_t, array, array, c_null_ptr, error))

  do t = 1, dims(4)
    print "(i0, es18.10)", t - 1, sum(abs(quarks(:, :, :, :, t, :))**2)
  end do

  call qs_dirac_free(dirac)
  call qs_layout_free(layout)
  call qs_gauge_free(gauge)
  call qs_device_free(device)

contains

  subroutine check(status)
    integer(c_int), intent(in) :: status
    character(len=size(error%message)) :: message
    if (status == QS_OK) return
    message = transfer(error%message, message)
    error stop message(:index(message, c_null_char) - 1)
  end subroutine
end program
