# A library, so that it is optimised.
tender_library(agent_simulation SOURCES operator.cc ranks.cc referee.cc world.cc LINKS tender_agent_recovery)
tender_test(agent_simulation_test SOURCES simulation_test.cc LINKS agent_simulation)
