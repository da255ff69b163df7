// The environment variables.
#include "client.h"

static hsa_status_t append_isa(hsa_isa_t isa, void *list) {
  char name[64];
  uint32_t length;
  OK(hsa_isa_get_info_alt(isa, HSA_ISA_INFO_NAME_LENGTH, &length));
  OK(hsa_isa_get_info_alt(isa, HSA_ISA_INFO_NAME, name));
  CHECK(length == strlen(name) + 1);
  strcat(strcat(list, name + strlen("amdgcn-amd-amdhsa--")), " ");
  return HSA_STATUS_SUCCESS;
}

static bool isas_with(const char *variable, const char *value, const char *expected) {
  setenv(variable, value, true);
  start_runtime();
  char list[512] = "";
  for (unsigned i = 0; i < gpu_count; i++)
    OK(hsa_agent_iterate_isas(gpus[i], append_isa, list));
  OK(hsa_shut_down());
  return strcmp(list, expected) == 0;
}

CASE(the_gpus_can_be_chosen) {
  CHECK(isas_with("HSA_SIM_GPUS", "", "gfx90a:sramecc+:xnack- "));
  CHECK(isas_with("HSA_SIM_GPUS", " gfx90a:xnack+:sramecc- , gfx1100",
                  "gfx90a:sramecc-:xnack+ gfx1100 gfx11-generic "));
  CHECK(isas_with("HSA_SIM_GPUS", "none", ""));
  setenv("HSA_SIM_GPUS", "no-driver", true);
  CHECK(hsa_init() == HSA_STATUS_ERROR_OUT_OF_RESOURCES);
}

CASE(xnack_follows_rocrs_variable, .settings = {"HSA_SIM_GPUS=gfx90a"}) {
  CHECK(isas_with("HSA_XNACK", "1", "gfx90a:sramecc+:xnack+ "));
  CHECK(isas_with("HSA_XNACK", "0", "gfx90a:sramecc+:xnack- "));
}

CASE(visible_devices_filter_and_reorder, .settings = {"HSA_SIM_GPUS=gfx908:sramecc-,gfx90a"}) {
  const char *variable = "ROCR_VISIBLE_DEVICES", *second = "gfx90a:sramecc+:xnack- ";
  start_runtime();
  char uuid[21];
  OK(hsa_agent_get_info(gpus[1], (hsa_agent_info_t)HSA_AMD_AGENT_INFO_UUID, uuid));
  OK(hsa_shut_down());
  uuid[10] = '\0';
  CHECK(isas_with(variable, uuid, second));
  CHECK(isas_with(variable, "1,0", "gfx90a:sramecc+:xnack- gfx908:sramecc-:xnack- "));
  CHECK(isas_with(variable, "1,1,0", second) && isas_with(variable, "1,7,0", second));
  CHECK(isas_with(variable, "", ""));
}

#define BAD_SETTING(name, variable, value)                                                         \
  CASE(name, .settings = {variable "=" value}, .says = variable " is \"" value "\": expected") {   \
    CHECK(hsa_init() == HSA_STATUS_ERROR_INVALID_ARGUMENT);                                        \
  }

BAD_SETTING(an_unknown_gpu_is_refused, "HSA_SIM_GPUS", "gfx90a,gfx1")
BAD_SETTING(a_feature_that_the_gpu_lacks_is_refused, "HSA_SIM_GPUS", "gfx1100:xnack+")
BAD_SETTING(a_negative_number_is_refused, "HSA_SIM_SEED", "-1")
BAD_SETTING(an_unclear_switch_is_refused, "HSA_SIM_STRICT", "maybe")

CASE(the_chosen_call_fails, .settings = {"HSA_SIM_FAIL_CALL=3"}) {
  start_runtime();
  hsa_signal_t signal = new_signal(1);
  OK(hsa_signal_destroy(signal));
  CHECK(hsa_signal_create(1, 0, NULL, &signal) == HSA_STATUS_ERROR_OUT_OF_RESOURCES);
  new_signal(1);
  CHECK(counters().fallible_calls == 4 && counters().signals_created == 2);
}

CASE(an_attribute_that_is_not_modelled_is_reported, .says = "0xa00e is not modelled") {
  start_runtime();
  hsa_amd_hdp_flush_t flush;
  CHECK(hsa_agent_get_info(gpus[0], (hsa_agent_info_t)HSA_AMD_AGENT_INFO_HDP_FLUSH, &flush));
}
