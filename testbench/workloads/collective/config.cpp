#include "testbench/workloads/collective/config.hpp"

#include "testbench/scenario/topology.hpp"

namespace nim::workloads::collective {

void Config::declare(Parameters p) {
  constexpr Origin assumed = Origin::assumed;
  constexpr std::uint32_t most = scenario::max_nodes;
  p.add_choice("algorithm", algorithm,
               {{"ring", Algorithm::ring},
                {"halving-doubling", Algorithm::halving_doubling},
                {"nccl-ring", Algorithm::nccl_ring},
                {"tree", Algorithm::tree}},
               assumed, "Only an all-reduce has halving-doubling and tree");
  p.add("first_node", first_node, {0, most - 2}, assumed, "The ranks' nodes begin here");
  p.add("nodes", nodes, {0, most - 1}, assumed,
        "The ranks' nodes, in order; auto is those from first_node on");
  p.add_optional("rails", rails, {1, most}, "auto", assumed,
                 "Modules in a server; rank r is on rail r % rails of server r / rails. auto is "
                 "the topology's servers, or else 1");
  p.add_choice("placement", placement,
               {{"by-server", Placement::by_server}, {"by-rail", Placement::by_rail}}, assumed,
               "Successive nodes are the modules of one server, or those of one rail");
  p.add_optional("server_link_rate", server_link_rate, {1_Gbps, 100'000_Gbps}, "none", assumed,
                 "What a rank can send to the others of its server without its module; none "
                 "leaves it to the topology");
  p.add_optional("server_link_latency", server_link_latency, {1_ns, 1_ms}, "auto", assumed,
                 "Delay of that link, one way; auto is the topology's, or else 1us");
  p.add_choice("rail_forwarding", rail_forwarding,
               {{"auto", Forwarding::automatic}, {"on", Forwarding::on}, {"off", Forwarding::off}},
               assumed,
               "Data for another rail first crosses its own server, as with NCCL's PXN; auto is "
               "on for nccl-ring and tree");
  p.add("channels", channels, {1, 64}, assumed,
        "Equal parts of the vector that run side by side, each with its own connections");
  p.add("slice", slice, {element, 64_MiB}, assumed,
        "The largest message, and the unit in which data is passed on");
  p.add("slots", slots, {1, 1024}, assumed, "Slices that a connection's receiver has room for");
  p.add("qps", qps, {1, 128}, assumed,
        "QPs or sockets of a connection on each plane, which slices use in turn; on TCP it is as "
        "many as threads unless set");
  tcp.declare(p);
  p.add(
      "threads", threads, {1, 128}, assumed,
      "Threads of a rank that write and read its sockets; unless set, no more than host.cpu.cores");
  p.add("start", start, {0_ns, 1000_s}, assumed, "When the first step begins");
  p.add("slice_cost", slice_cost, {0_ns, 1_ms}, assumed,
        "A thread's time for each slice that it sends or receives, beyond host.cpu costs");
  p.add("reduce_rate", reduce_rate, {1_Gbps, 1'000'000_Gbps}, assumed,
        "Rate at which a rank sums or copies slices out of their slots");
  p.add("reduce_latency", reduce_latency, {0_ns, 1_ms}, assumed,
        "Further delay of that, which slices overlap");
  declare_mtu(p, mtu);
  declare_priority(p, priority);
  retries.declare(p);
}

}  // namespace nim::workloads::collective
