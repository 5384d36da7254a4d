"""For each key, a small scenario in which it is live, and a value that changes the outcome."""

from application_parameter_cases import APPLICATION_CASES
from congestion_parameter_cases import CONGESTION_CASES
from fabric_parameter_cases import FABRIC_CASES
from scenario_text import TESTER, fault, flow, flow_list, frames, poisson, table, trace
from tcp_parameter_cases import TCP_CASES

BULK = flow(count=2)
SMALL = flow(size=64, count=300, qps=3)
READS = flow(op="read", size=64, count=100)
SENDS = flow(op="send", size=64, count=50)
STARVED = flow(op="send", size=8, count=3, recv_depth=1, timeout=1)
SLOW_RECEIVER = 'node.1.host.cpu = {poll_cost = "1ms", doorbell_cost = "1ms"}\n'
FORWARD = TESTER + frames(count=300, size=1500)
SLOW_HOST = 'node.1.host.memory.bandwidth = "100Gbps"\n' + BULK
SLOW_CLOCK = 'node.1.nim.clock = "200MHz"\n' + BULK
SMALL_PAUSE = 'host.memory.bandwidth = "10Gbps"\n'
MISSES = "nim.rdma.qp_cache = 1\n" + SMALL
SHARED_SET = "nim.rdma = {qp_cache = 2, cache_ways = 1}\n"
ONE_SET = SHARED_SET + flow(size=64, first_qp=17) + flow("g", first_qp=19, count=2)
LOSSY = "link.loss = 0.02\n" + flow(count=1, timeout=3)
SPLIT_READS = "host.pcie = {completion_size = 128, lanes = 1}\n" + flow(size=320, mtu=256)
BATCHED = flow(size=64, count=600, qps=3, threads=3, batch=50)
QUICK = flow(size=64, count=300, qps=3, timeout=3)
DROP = QUICK + fault()
FLAPPING = 'link.mean_time_up = "10us"\n' + QUICK
THRASHING = "nim.rdma.qp_cache = 8\n" + flow(size=8, count=1000, qps=500, threads=50)
CONNECTED = flow(size=64, count=20, qps=20, connect="cm")
STALLED = 'node.1.host.memory.stall = "100us"\n' + flow(count=1, timeout=5)
SKEWED = 'link.skew = "2us"\n' + flow(count=1, mtu=1024, timeout=3)
HELD_BACK = 'nim.egress.latency = 1000\n' + flow(op="send", size=64, count=50, recv_depth=2)
TWO_CLASSES = BULK + flow("g", count=2, priority=4)
TENANTS = "[function.x]\n" + flow(size=16384, count=40, qps=4, function="x")
TENANTS += flow("g", size=16384, count=80, qps=16)
CAP = "none,none,none,100G,none,none,none,none"
CAP_ON_SIX = "none,none,none,none,none,none,10Mbps,none"
MARKING = "nim.ecn.enabled = true\n" + SLOW_HOST
RECOVERING = 'nim.cc.dcqcn = {increase_period = "5us", byte_counter = "20KiB"}\n' + MARKING
QCN = 'nim.cc.algorithm = "qcn"\ntopology = {kind = "star", nodes = 3}\n'
QCN += flow(from_="1-2", to=0, count=10)
SELECTIVE = 'nim.rdma.recovery = "selective"\n'
SPRAYED = 'topology = {kind = "leaf-spine", spines = 4}\nuplink.rate = "100Gbps"\n'
TRACE = "time_ns,from,to,qp,op,size\n"
TRACE += "".join(f"{n * 500},0,1,{n % 3},write,2048\n" for n in range(60))
FLOWS = "from,to,size\n" + "0,1,2048\n" * 60
RANDOM = poisson(count=30)
STAR = 'topology = {kind = "star", nodes = 3}\n'
ALLREDUCE = table("workload", name="f", kind="allreduce", size=6000)
HUGE_SUMS = 'sim = {payload = "virtual", limit = "5us"}\n'
HUGE_SUMS += table("workload", name="f", kind="allreduce", size="32GiB")
# More SENDs than there are receives, to a thread that is slow to post them again.
UNREADY = 'node.1.host.cpu.poll_cost = "100us"\n'
FILES = {"trace.csv": TRACE, "flows.csv": FLOWS,
         "star.txt": "3 1 2\n2\n0 2 100Gbps 1us 0\n1 2 100Gbps 1us 0\n",
         "sends.csv": "from,to,op,size\n" + "0,1,send,8\n" * 520, "sizes.cdf": "1 0\n1 100\n",
         "reads.csv": "from,to,op,size\n" + "0,1,read,8\n" * 20,
         "job.goal": "num_ranks 4\nrank 0 {\nsend 20000b to 2\nsend 20000b to 3\n}\n"
                     "rank 2 {\nrecv 20000b from 0\n}\nrank 3 {\nrecv 20000b from 0\n}\n",
         "flow.txt": "1\n0 1 3 5 2 2.5\n",
         "flows.cm": "Nodes 2\nConnections 2\n0->1 start 0 size 8\n0->1 start 5 size 8\n"}

# These change no timing, only power or area.
PRICE_CASES = {
    **{key: (flow(size=64, count=3), value) for key, value in {
        **{f"nim.{block}.gates": 1 for block in ("ingress", "buffer", "rdma", "egress", "dma")},
        **{f"nim.area.{part}_gates": 1 for part in ("mac", "pcie", "other")},
        **{f"nim.area.{part}": "2mm2" for part in ("sram", "logic", "serdes_lane", "pcie_lane")},
        **{f"nim.power.{part}_energy": "1pJ" for part in ("serdes", "pcie", "sram", "logic")},
        **{f"nim.power.{key}": "1W"
           for key in ("sram_leakage", "logic_leakage", "module", "management")},
        **{f"nim.power.{key}": 0.5
           for key in ("lane_idle_share", "logic_idle_share", "regulator_loss")},
        **{f"nim.dram.{part}_power": "1W" for part in ("refresh", "standby", "phy")},
        "nim.process": "5nm", "nim.ports_fitted": 1, "nim.area.sram_overhead": 1,
    }.items()},
    **{f"nim.dram.{event}_energy": (MISSES, "1nJ") for event in ("activate", "read")},
    "nim.dram.write_energy": (THRASHING, "1nJ"),
    "nim.dram.open_power": (MISSES, "1W"),
    "nim.area.datapath_share": ("nim.bus_width = 64\n" + flow(size=64, count=3), 1),
}

CASES = {
    **PRICE_CASES,
    **FABRIC_CASES,
    **CONGESTION_CASES,
    **APPLICATION_CASES,
    **TCP_CASES,
    "nim.boot.firmware": (SENDS, 2),
    "nim.boot.security_version": (SENDS, 0),
    "nim.boot.rollback_counter": (SENDS, 2),
    "nim.boot.signer": (SENDS, "other"),
    "nim.boot.flipped_bit": (SENDS, 0),
    "sim.seed": (LOSSY, 2),
    "sim.warmup": (BULK, "30us"),
    "sim.limit": (BULK, "10us"),
    "sim.watchdog": (SLOW_RECEIVER + STARVED, "1us"),
    "sim.payload": (HUGE_SUMS, "bytes"),
    "sim.clocking": (flow(size=64, count=3), "every-cycle"),
    "sim.protocol_check": (SMALL, "false"),
    "sim.device_delay": (HELD_BACK, "1ns"),
    "sim.sample_interval": (SMALL, "1us"),
    "topology.kind": (SMALL, "star"),
    "topology.nodes": (STAR + ALLREDUCE, 4),
    "link.rate": (BULK, "100G"),
    "link.medium": (SMALL, "CR4"),
    "link.length": (SMALL, "50m"),
    "link.delay": (SMALL, "1us"),
    "link.mac_pcs_delay": (SMALL, "10ns"),
    "link.fec_delay": (SMALL, "10ns"),
    "link.loss": (BULK, 0.01),
    "link.bit_error_rate": (QUICK, 1e-5),
    "link.duplication": (BULK, 0.1),
    "link.skew": (QUICK, "1us"),
    "link.skew_share": (SKEWED, 0.1),
    "link.mean_time_up": (QUICK, "10us"),
    "link.mean_time_down": (FLAPPING, "1us"),
    "nim.multipath": (SPRAYED + BULK, "spray"),
    "nim.entropies": ('nim.multipath = "spray"\n' + SPRAYED + BULK, 2),
    "nim.rdma.recovery": (LOSSY, "selective"),
    "nim.rdma.bitmap": (SELECTIVE + BULK, 8),
    "nim.rdma.bitmap_cycles": (SELECTIVE + SMALL, 500),
    "nim.rdma.adaptive_retransmission": (flow(size=8, count=1, timeout=5) + fault(), "true"),
    "nim.rdma.least_probe_wait": (SELECTIVE + flow(size=8, count=1) + fault(), "9us"),
    "nim.reorder.learns": ("link.loss = 0.01\n" + flow(count=5, timeout=5), "false"),
    "nim.clock": (SMALL, "500MHz"),
    "nim.bus_width": (BULK, 32),
    "nim.ingress.latency": (SMALL, 20),
    "nim.ingress.max_frame": (FORWARD, 1499),
    "nim.ingress.trust": (SLOW_HOST, "pcp"),
    "nim.ingress.forward": (TESTER + frames(count=30, to="host"), "non-roce"),
    "nim.ingress.fifo_xoff": (SLOW_CLOCK, "64KiB"),
    "nim.ingress.fifo_xon": (SLOW_CLOCK, 0),
    "nim.ingress.fifo_size": (SLOW_CLOCK, "33KiB"),
    "nim.buffer.size": (SLOW_HOST, "128KiB"),
    "nim.buffer.cell": (SLOW_HOST, 512),
    "nim.buffer.latency": (SMALL, 9),
    "nim.pfc.enabled": (SLOW_HOST, "false"),
    "nim.pfc.priorities": (SLOW_HOST, 0),
    "nim.pfc.xoff": (SLOW_HOST, "256KiB"),
    "nim.pfc.xon": (SLOW_HOST, 0),
    "nim.pfc.headroom": (SLOW_HOST, 0),
    "nim.pfc.mode": (SLOW_HOST + flow("g", size=0, priority=4, interval="200ns"), "global"),
    "nim.pfc.quanta": (STALLED, 1000),
    "nim.pfc.reaction": (SLOW_HOST, 900),
    "nim.pfc.storm_timeout": (STALLED, "10us"),
    "nim.ecn.enabled": (SLOW_HOST, "true"),
    "nim.ecn.kmin": (MARKING, "90KiB"),
    "nim.ecn.kmax": (MARKING, "33KiB"),
    "nim.ecn.pmax": (MARKING, 0),
    "nim.reorder.mode": (SKEWED, "off"),
    "nim.reorder.size": (SKEWED, "16KiB"),
    "nim.reorder.cell": ('nim.reorder.size = "64KiB"\n' + SKEWED, 512),
    "nim.reorder.gap_timeout": (SKEWED, "200ns"),
    "nim.ets.shares": (TWO_CLASSES, "0,0,0,90,10,0,0,0"),
    "nim.ets.strict": (TWO_CLASSES, 4),
    "nim.ets.caps": (BULK, CAP),
    "nim.ets.quantum": (TWO_CLASSES, "1MiB"),
    "nim.ets.cap_burst": (f'nim.ets.caps = "{CAP}"\n' + TWO_CLASSES, 0),
    "nim.cc.algorithm": (MARKING, "none"),
    "nim.cc.cnp_priority": (f'nim.ets = {{caps = "{CAP_ON_SIX}", cap_burst = 0}}\n' + MARKING, 5),
    "nim.cc.pacing_slack": ("nim.cc.pacing_burst = 0\n" + flow(count=1, rate_limit="100G"), "0ns"),
    "nim.cc.pacing_burst": (flow(count=1, rate_limit="20G") + flow("g", count=32, qps=8), 0),
    "nim.cc.dcqcn.variant": (MARKING, "paper"),
    "nim.cc.dcqcn.g": (MARKING, 0.5),
    "nim.cc.dcqcn.initial_alpha": (MARKING, 0.1),
    "nim.cc.dcqcn.alpha_period": (MARKING, "10ns"),
    "nim.cc.dcqcn.decrease_period": (MARKING, "50us"),
    "nim.cc.dcqcn.increase_period": (MARKING, "10us"),
    "nim.cc.dcqcn.cnp_interval": (MARKING, "50us"),
    "nim.cc.dcqcn.byte_counter": (MARKING, "10KiB"),
    "nim.cc.dcqcn.threshold": (RECOVERING, 50),
    "nim.cc.dcqcn.additive_step": (RECOVERING, "10G"),
    "nim.cc.dcqcn.hyper_step": (RECOVERING, "10G"),
    "nim.cc.dcqcn.min_rate": (MARKING, "150G"),
    "nim.cc.qcn.increase_period": (QCN, "5us"),
    "nim.cc.qcn.byte_counter": (QCN, "1MB"),
    "nim.cc.qcn.threshold": (QCN, 1),
    "nim.cc.qcn.additive_step": (QCN, "10G"),
    "nim.cc.qcn.hyper_step": ('nim.cc.qcn.increase_period = "1us"\n' + QCN, "10G"),
    "nim.cc.qcn.min_rate": (QCN, "350G"),
    "nim.egress.fetch_window": (BULK, "20KiB"),
    "host.memory.wake_time": (SLOW_HOST, "10us"),
    "host.memory.stall": (BULK, "10us"),
    "host.memory.stall_start": ('host.memory.stall = "10us"\n' + BULK, "1ms"),
    "flow.rate_limit": (BULK, "100G"),
    "nim.rdma.interval": (SMALL, 200),
    "nim.rdma.rx_latency": (SMALL, 30),
    "nim.rdma.tx_latency": (SMALL, 30),
    "nim.rdma.input_queue": (SLOW_HOST, 1),
    "nim.rdma.ack_interval": (BULK, 1),
    "nim.rdma.wqe_window": (BATCHED, 8),
    "nim.rdma.wqe_reads": (BATCHED, 1),
    "nim.rdma.wqe_room": (BATCHED, 0),
    "nim.rdma.pipelines": ("nim.rdma.interval = 200\n" + SMALL, 2),
    "nim.rdma.qp_switch": (SMALL, 20),
    "nim.rdma.qp_rate": (BULK, "100G"),
    "nim.rdma.message_gap": (BULK, "1us"),
    "nim.rdma.qp_cache": (SMALL, 2),
    "nim.rdma.region_cache": (SMALL + flow("g", size=64), 1),
    "nim.rdma.translation_cache": (flow(count=2, page_size="4KiB", working_set="1MiB"), 1),
    "nim.rdma.cache_ways": (ONE_SET, 2),
    "nim.rdma.cache_policy": ("nim.rdma.qp_cache = 2\n" + SMALL, "random"),
    "nim.rdma.misses": (THRASHING, 1),
    "nim.rdma.miss_queue": (THRASHING, 1),
    "nim.rdma.context": (MISSES, "host"),
    "nim.egress.grant_latency": (SMALL, 9),
    "nim.egress.latency": (SMALL, 20),
    "nim.egress.grant": (BULK + flow("g", count=1), "128KiB"),
    "nim.egress.class_buffer": (BULK, "20KiB"),
    "nim.egress.forward_buffer": ("nim.buffer.latency = 500\n" + FORWARD, 9216),
    "nim.egress.ack_queue": (BATCHED, 1),
    "nim.dma.latency": (SMALL, 20),
    "nim.dma.train": (BULK + flow("g", size=64, priority=5), 128),
    "nim.dma.write_buffer": (SLOW_HOST, "10KiB"),
    "nim.dma.class_tag_percent": (BULK, 2),
    "nim.dram.size": (flow(size=64, count=3, qps=5000), "1MiB"),
    "nim.dram.latency": (MISSES, "300ns"),
    "nim.dram.channels": (THRASHING, 2),
    "nim.dram.device": (THRASHING, "x16"),
    "nim.dram.write_queue": (THRASHING, 4),
    "nim.dram.refresh": (THRASHING, "false"),
    "host.clock": (SMALL, "100MHz"),
    "host.raw_ring": (TESTER + frames(count=300, to="host"), 16),
    "host.pcie.generation": (BULK, 4),
    "host.pcie.lanes": (BULK, 8),
    "host.pcie.max_payload": (BULK, 128),
    "host.pcie.max_read_request": (BULK, 128),
    "host.pcie.completion_size": (BULK, 64),
    "host.pcie.completion_boundary": (SPLIT_READS, 128),
    "host.pcie.tags": (BULK, 8),
    "host.pcie.posted_header_credits": (BULK, 4),
    "host.pcie.posted_data_credits": (BULK, 64),
    "host.pcie.nonposted_header_credits": (BULK, 4),
    "host.pcie.latency": (SMALL, "200ns"),
    "host.memory.read_latency": (SMALL, "1us"),
    "host.memory.write_latency": (SMALL, "1us"),
    "host.memory.bandwidth": (BULK, "100Gbps"),
    "host.cpu.post_cost": (SMALL, "10ns"),
    "host.cpu.doorbell_cost": (SMALL, "10ns"),
    "host.cpu.poll_cost": (SMALL, "10ns"),
    "host.cpu.mmio_latency": (SMALL, "10ns"),
    "host.cpu.posted_writes": ('host.cpu.mmio_latency = "1us"\n' + SMALL, 1),
    "host.cpu.blueflame": (SMALL, "false"),
    "host.setup.create_qp": (SMALL, "10us"),
    "host.setup.modify_qp": (SMALL, "10us"),
    "host.setup.register_region": (SMALL, "10us"),
    "host.setup.pin_page": (SMALL, "10us"),
    "host.cm.message_cost": (CONNECTED, "5us"),
    "host.cm.response_timeout": (CONNECTED + fault(), 5),
    "host.cm.retries": (CONNECTED + fault(), 0),
    "host.cm.window": (CONNECTED, 1),
    "host.cm.send_depth": (CONNECTED, 1),
    "host.cm.receive_depth": (CONNECTED, 1),
    "flow.from": (STAR + SMALL + flow("g", count=1), 2),
    "flow.to": (STAR + SMALL + flow("g", count=1), 2),
    "flow.start_psn": (QUICK + fault(psn=5), 1000),
    "flow.connect": (SMALL, "cm"),
    "flow.op": (SMALL, "read"),
    "flow.transport": (SMALL, "uc"),
    "flow.size": (SMALL, 128),
    "flow.count": (SMALL, 10),
    "flow.qps": ("nim.rdma.qp_cache = 3\n" + SMALL, 4),
    "flow.first_qp": (SHARED_SET + flow(size=64, first_qp=17) + flow("g", size=64), 18),
    "flow.depth": (SMALL, 1),
    "flow.window": (SMALL, 2),
    "flow.regions": ("nim.rdma.region_cache = 1\n" + SMALL, 2),
    "flow.working_set": (flow(count=2, page_size="4KiB"), "1MiB"),
    "flow.page_size": ("nim.rdma.translation_cache = 1\n" + flow(count=2, depth=1), "4KiB"),
    "flow.mtu": (BULK, 1024),
    "flow.priority": (BULK + flow("g", size=64), 5),
    "flow.port": (BULK + flow("g", count=1), 1),
    "flow.timeout": ("link.loss = 1\n" + SMALL, 3),
    "flow.retry_cnt": ("link.loss = 1\n" + SMALL, 1),
    "flow.rnr_retry": (STARVED, 0),
    "flow.min_rnr_timer": (STARVED, 1),
    "flow.max_rd_atomic": (READS, 1),
    "flow.recv_depth": (SENDS, 4),
    "flow.recv_start": (SENDS, "10us"),
    "flow.srq": (flow(op="send", size=64, count=50, qps=25, recv_depth=2), "true"),
    "flow.credits": (flow(op="send", size=64, count=50, recv_depth=2, interval="1us"), "false"),
    "flow.signal_every": (SMALL, 4),
    "flow.sges": (SMALL, 4),
    "flow.fence": (READS, "true"),
    "flow.threads": (SMALL, 3),
    "flow.batch": (SMALL, 8),
    "flow.inline": (SMALL, "true"),
    "flow.start": (BULK + flow("g", count=1), "1ms"),
    "flow.interval": (SMALL, "1us"),
    "flow.rate": (SMALL, "1Gbps"),
    "flow.ip_version": (BULK, 6),
    "flow.vlan": (BULK, 5),
    "flow.keep": (SMALL, "true"),
    "flow.function": (TENANTS, "none"),
    "function.weight": (TENANTS, 4),
    "function.cap": (TENANTS, "10Gbps"),
    "function.cache_percent": ("nim.rdma.qp_cache = 104\n" + TENANTS, 1),
    "function.tag_percent": (TENANTS, 1),
    "fault.action": (DROP, "duplicate"),
    "fault.from": (DROP, 1),
    "fault.port": (DROP, 1),
    "fault.frame": (DROP, "pfc"),
    "fault.opcode": (DROP, "RC_ACK"),
    "fault.psn": (DROP, 99),
    "fault.qp": (DROP, 17),
    "fault.occurrence": (DROP, 300),
    "fault.count": (DROP, 5),
    "fault.delay": (QUICK + fault(action="delay"), "1ns"),
    "fault.start": (DROP, "1ms"),
    "fault.duration": (QUICK + fault(action="link-down"), "5us"),
    "workload.kind": (ALLREDUCE, "allgather"),
    "workload.FRAMES.to": (FORWARD, "host"),
    "workload.FRAMES.port": (FORWARD + frames("g", count=300), 1),
    "workload.FRAMES.size": (FORWARD, 64),
    "workload.FRAMES.count": (FORWARD, 10),
    "workload.FRAMES.priority": (
        SMALL_PAUSE + FORWARD + frames("g", count=900, to="host", size=1500),
        5,
    ),
    "workload.FRAMES.start": (FORWARD + frames("g", count=300), "1ms"),
    "workload.FRAMES.interval": (FORWARD, "1us"),
    "workload.FRAMES.obey_pause": ('nim.clock = "100MHz"\n' + FORWARD, "false"),
    "workload.TRACE.timing": (trace(), "as-recorded"),
    "workload.TRACE.depth": (trace(), 1),
    "workload.TRACE.max_rd_atomic": (trace(file="reads.csv"), 1),
    "workload.TRACE.threads": (trace(), 3),
    "workload.TRACE.mtu": (trace(), 256),
    "workload.TRACE.priority": (trace() + flow("g", count=2), 5),
    "workload.FLOW-LIST.format": (flow_list(file="flow.txt", format="hpcc"), "ns3-rdma"),
    "workload.FLOW-LIST.packet_size": (flow_list(file="flow.txt", format="ns3-rdma"), 64),
    "workload.FLOW-LIST.start_unit": (flow_list(file="flows.cm", start_unit="ps"), "us"),
    "workload.FLOW-LIST.threads": (flow_list(), 3),
    "workload.FLOW-LIST.mtu": (flow_list(), 256),
    "workload.FLOW-LIST.priority": (flow_list() + flow("g", count=2, qps=2), 5),
    "workload.POISSON.from": (RANDOM, 1),
    "workload.POISSON.to": (STAR + RANDOM, "0-1"),
    "workload.POISSON.load": (RANDOM, 0.1),
    "workload.POISSON.size": (RANDOM, 4096),
    "workload.POISSON.size_unit": (poisson(count=30, distribution="sizes.cdf"), 1460),
    "workload.POISSON.format": (poisson(count=30, distribution="sizes.cdf"), "homa"),
    "workload.POISSON.duration": (poisson(duration="20us"), "40us"),
    "workload.POISSON.count": (RANDOM, 10),
    "workload.POISSON.op": (RANDOM, "read"),
    "workload.POISSON.qps": (RANDOM, 1),
    "workload.POISSON.depth": (poisson(count=30, qps=1), 1),
    "workload.POISSON.max_rd_atomic": (poisson(count=30, qps=1, op="read"), 1),
    "workload.POISSON.threads": (poisson(count=30, size=64), 3),
    "workload.POISSON.mtu": (RANDOM, 256),
    "workload.POISSON.priority": (RANDOM + flow("g", count=2, qps=2), 5),
    **{f"workload.{kind}.{key}": ("link.loss = 1\n" + traffic, 3)
       for kind, traffic in (("TRACE", trace()), ("FLOW-LIST", flow_list()), ("POISSON", RANDOM))
       for key in ("timeout", "retry_cnt")},
    **{f"workload.{kind}.{key}": (UNREADY + traffic, value)
       for kind, traffic in (
           ("TRACE", trace(file="sends.csv", timeout=1)), ("FLOW-LIST", flow_list()),
           ("POISSON", poisson(from_=0, count=520, size=8, op="send", qps=1, timeout=1)))
       for key, value in (("rnr_retry", 0), ("min_rnr_timer", 1))},
}


def key_of(entry):
    """The key in CASES of an entry of `nimsim params --json`."""
    return entry["key"].replace(".NAME.", ".")


def path_of(key):
    """What `--set` calls a key of CASES."""
    first, _, rest = key.partition(".")
    names = {"flow": "f", "workload": "f", "fault": "x", "failure": "x", "function": "x"}
    if first not in names:
        return key
    kind, _, own = rest.partition(".")
    return f"{first}.{names[first]}.{own if kind.isupper() else rest}"
