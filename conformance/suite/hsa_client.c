#include "hsa_client.h"

enum { AGENT_KIND = 17, CLOCK_FREQUENCY = 0xA016 };

static uint32_t agent_info(uint64_t agent, uint32_t attribute, void *value) {
  return HSA(hsa_agent_get_info, uint64_t, uint32_t, void *)(agent, attribute, value);
}

static uint32_t note_first_agents(uint64_t agent, void *data) {
  uint64_t *agents = data;
  uint32_t kind;
  EQUAL(agent_info(agent, AGENT_KIND, &kind), 0);
  if (kind <= GPU_AGENT && !agents[kind])
    agents[kind] = agent;
  return 0;
}

uint64_t first_agent(unsigned kind) {
  uint64_t agents[2] = {0};
  EQUAL(HSA(hsa_iterate_agents, visitor *, void *)(note_first_agents, agents), 0);
  return agents[kind];
}

uint64_t amd_clock_hertz(void) {
  uint64_t hertz;
  return agent_info(first_agent(GPU_AGENT), CLOCK_FREQUENCY, &hertz) ? 0 : hertz;
}
