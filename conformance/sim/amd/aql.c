#include "aql.h"

#include "report.h"

bool condition_holds(signal_condition condition, int64_t value) {
  value &= condition.mask;
  switch (condition.comparison) {
  case HSA_SIGNAL_CONDITION_EQ:
    return value == condition.operand;
  case HSA_SIGNAL_CONDITION_NE:
    return value != condition.operand;
  case HSA_SIGNAL_CONDITION_LT:
    return value < condition.operand;
  case HSA_SIGNAL_CONDITION_GTE:
    return value >= condition.operand;
  }
  fatal("%d is not a signal condition", condition.comparison);
}

hsa_status_t aql_check_shape(const hsa_kernel_dispatch_packet_t *dispatch) {
  const uint64_t group[] = {dispatch->workgroup_size_x, dispatch->workgroup_size_y,
                            dispatch->workgroup_size_z};
  const uint32_t grid[] = {dispatch->grid_size_x, dispatch->grid_size_y, dispatch->grid_size_z};
  unsigned dimensions = dispatch->setup;
  REQUIRE_RULE(dimensions >= 1 && dimensions <= 3, HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS,
               "a dispatch has %u dimensions", dimensions);
  for (unsigned i = 0; i < 3; i++)
    REQUIRE_RULE(i < dimensions ? group[i] && grid[i] : group[i] == 1 && grid[i] == 1,
                 HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS,
                 "a dispatch in %u dimensions has a grid of %u and a group of %" PRIu64 " along %c",
                 dimensions, grid[i], group[i], 'x' + i);
  uint64_t items = group[0] * group[1] * group[2];
  REQUIRE_RULE(items <= MOST_GROUP_ITEMS, HSA_STATUS_ERROR_INVALID_ARGUMENT,
               "a dispatch has groups of %" PRIu64 " work-items", items);
  REQUIRE_RULE(dispatch->group_segment_size <= GROUP_MEMORY_BYTES,
               HSA_STATUS_ERROR_INVALID_ALLOCATION, "a dispatch asks for %u bytes of group memory",
               dispatch->group_segment_size);
  return HSA_STATUS_SUCCESS;
}
