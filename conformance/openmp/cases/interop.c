// The `interop` construct and its property routines.
#include "../device.h"

#include <string.h>

CASE(interop, an_object_describes_its_device, TWO_DEVICES) {
  omp_interop_t object = omp_interop_none;
#pragma omp interop init(target : object) device(1)
  CHECK(object != omp_interop_none);
  int error = -1;
  EQUAL(omp_get_interop_int(object, omp_ipr_device_num, &error), 1);
  EQUAL(error, omp_irc_success);
  const char *vendor = omp_get_interop_str(object, omp_ipr_vendor_name, &error);
  CHECK(vendor && strlen(vendor) > 0 && error == omp_irc_success);
#pragma omp interop destroy(object) device(1)
  CHECK(object == omp_interop_none);
}

CASE(interop, a_property_of_another_type_is_an_error) {
  omp_interop_t object = omp_interop_none;
#pragma omp interop init(target : object)
  int error = 0;
  omp_get_interop_ptr(object, omp_ipr_device_num, &error);
  EQUAL(error, omp_irc_type_int);
  omp_get_interop_int(object, omp_ipr_vendor_name, &error);
  EQUAL(error, omp_irc_type_str);
  omp_get_interop_int(object, (omp_interop_property_t)-100, &error);
  EQUAL(error, omp_irc_out_of_range);
#pragma omp interop destroy(object)
}

CASE(interop, no_object_has_no_properties) {
  int error = 0;
  EQUAL(omp_get_interop_int(omp_interop_none, omp_ipr_device_num, &error), 0);
  EQUAL(error, omp_irc_empty);
  expect_message("interop object has been destroyed already");
  omp_interop_t object = omp_interop_none;
#pragma omp interop init(target : object)
  omp_interop_t copy = object;
#pragma omp interop destroy(object)
  error = 0;
  omp_get_interop_int(copy, omp_ipr_device_num, &error);
  EQUAL(error, omp_irc_empty);
#pragma omp interop destroy(copy)
}

CASE(interop, use_and_destroy_wait_for_their_dependences) {
  omp_interop_t object = omp_interop_none;
  int x = 0;
#pragma omp interop init(targetsync : object)
  CHECK(object != omp_interop_none);
#pragma omp target map(tofrom : x) nowait depend(out : x)
  x++;
#pragma omp interop use(object) depend(inout : x)
  EQUAL(x, 1);
#pragma omp target map(tofrom : x) nowait depend(out : x)
  x++;
#pragma omp interop destroy(object) depend(inout : x)
  CHECK(x == 2 && object == omp_interop_none);
}

#if ON_AMD
CASE(interop, gives_the_hsa_agent) {
  enum { AGENT_NAME = 0, HSA = 7 };
  omp_interop_t object = omp_interop_none;
#pragma omp interop init(target : object)
  int error = -1;
  EQUAL(omp_get_interop_int(object, omp_ipr_fr_id, &error), HSA);
  char name[64];
  DRIVER(hsa_agent_get_info, omp_get_interop_ptr(object, omp_ipr_device, &error), AGENT_NAME, name);
  CHECK(error == omp_irc_success && !strncmp(name, "gfx", 3));
}
#endif
