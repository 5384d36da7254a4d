"""For each key of the fabric, a scenario in which changing it changes a result."""

from scenario_text import failure, flow, table

VIRTUAL = 'sim.payload = "virtual"\n'
STAR = VIRTUAL + 'topology = {kind = "star", nodes = 4}\n'
INTO_0 = flow(from_="1-3", to=0, count=2, timeout=6)
INCAST = STAR + INTO_0
PAUSED = 'switch.buffer = "1MiB"\n' + INCAST
LOSSY = "nim.pfc.enabled = false\n" + PAUSED
MARKED = 'switch.ecn.kmin = "500KiB"\n' + INCAST
QCN = 'nim.cc.algorithm = "qcn"\n' + INCAST
CLASSES = STAR + flow(from_=1, to=0, count=2) + flow("g", from_=2, to=0, count=2, priority=5)
UNEQUAL = "switch.ets.shares = [0, 0, 0, 70, 0, 30, 0, 0]\n" + CLASSES
BYSTANDER = 'switch.buffer = "2MiB"\n' + INCAST + flow("g", from_=1, to=3, priority=5, count=2)
SLOW_HOST = 'node.0.host.memory.bandwidth = "20Gbps"\n' + INCAST
WATCHED = 'switch.pfc.watchdog = "2us"\n' + SLOW_HOST
SELECTIVE = 'nim.rdma.recovery = "selective"\n'
TRIMMED = SELECTIVE + "switch.trimming = true\n" + INCAST
FLOODED = 'node.0.link.rate = "25Gbps"\nnim.cc.algorithm = "none"\n' + SELECTIVE
FLOODED += "switch.trimming = true\n" + STAR + flow(from_="1-3", to=0, size="128KiB", count=1)
HPCC = 'nim.cc.algorithm = "hpcc"\n' + INCAST
NSCC = 'nim.cc.algorithm = "nscc"\n' + INCAST

TIERS = VIRTUAL + 'topology.kind = "leaf-spine"\ntopology.nodes = 4\n'
ACROSS = flow(from_="0-1", to=2, count=1, qps=1) + flow("g", from_=1, to=3, count=4, qps=4)
SPINES = 'uplink.rate = "100Gbps"\n' + TIERS + ACROSS
FLOWLETS = 'topology.routing = "flowlet"\n' + SPINES
SPRAYED = 'topology.routing = "per-packet"\n' + SPINES
FALLEN_BACK = 'node.0.nim.reorder.mode = "off"\n' + SPRAYED
ONE_SPINE_SAFE = "uplink.0.0.failed = false\nuplink.1.0.failed = false\n" + SPINES
FAILING = TIERS + flow(from_=0, to=2, size="64KiB", count=8, qps=8, timeout=10)
FAILING += failure(link=["leaf0", "spine0"])

FAT_TREE = VIRTUAL + 'topology.kind = "fat-tree"\n' + flow(count=1)
RAILS = VIRTUAL + 'topology.kind = "rail"\ntopology.rails = 2\n'
SERVERS = RAILS + 'topology.server_link_rate = "800Gbps"\n'
SERVERS += table("workload", name="f", kind="allreduce", size=60000)
FROM_FILE = VIRTUAL + 'topology.file = "star.txt"\n' + flow(count=1)

FABRIC_CASES = {
    "topology.radix": (FAT_TREE, 2),
    "topology.oversubscription": (TIERS + ACROSS, 8),
    "topology.rails": (RAILS + flow(count=1), 1),
    "topology.server_link_rate": (SERVERS, "100Gbps"),
    "topology.server_link_latency": (SERVERS, "5us"),
    "topology.planes": ("topology.planes = 2\n" + TIERS + flow(count=1, port=1), 1),
    "topology.format": (FROM_FILE, "simai"),
    "topology.rate_scale": (FROM_FILE, 2),
    "topology.delay_scale": (FROM_FILE, 2),
    "topology.leaves": (SPINES, 4),
    "topology.spines": (SPINES, 1),
    "topology.routing": (SPINES, "per-packet"),
    "topology.force_routing": (FALLEN_BACK, "true"),
    "topology.load_tolerance": (SPRAYED, 0),
    "topology.flowlet_timer": (FLOWLETS, "1ns"),
    "topology.flowlet_table": (FLOWLETS, 1),
    "uplink.rate": (SPINES, "200Gbps"),
    "uplink.delay": (SPINES, "1us"),
    "uplink.delay_step": (FLOWLETS, "1us"),
    "uplink.failed": (ONE_SPINE_SAFE, "true"),
    "switch.latency": (INCAST, "1us"),
    "switch.forwarding": (INCAST, "cut-through"),
    "topology.convergence": (FAILING, "1us"),
    "failure.at": (FAILING, "1ms"),
    "failure.until": (FAILING, "1us"),
    "failure.rate": (FAILING, "100Gbps"),
    "switch.buffer": (INCAST, "1MiB"),
    "switch.max_frame": (PAUSED, 4500),
    "switch.lossy_alpha": (LOSSY, 0.25),
    "switch.queue_limit": (LOSSY, "64KiB"),
    "switch.telemetry": (HPCC, "false"),
    "switch.trimming": (TRIMMED, "false"),
    "switch.trim_queue": (TRIMMED, "1MiB"),
    "switch.trim_share": (FLOODED, 0.1),
    "nim.cc.base_rtt": (NSCC, "1us"),
    "nim.cc.fetch_delay": (NSCC, "0ns"),
    "switch.pfc.enabled": (PAUSED, "false"),
    "switch.pfc.mode": (BYSTANDER, "global"),
    "switch.pfc.priorities": (PAUSED, 0),
    "switch.pfc.quanta": (PAUSED, 256),
    "switch.pfc.reaction": (SLOW_HOST, 20000),
    "switch.pfc.alpha": (PAUSED, 1),
    "switch.pfc.xon_offset": (PAUSED, "1MiB"),
    "switch.pfc.headroom": (PAUSED, "8KiB"),
    "switch.pfc.watchdog": (SLOW_HOST, "2us"),
    "switch.pfc.watchdog_restore": (WATCHED, "20us"),
    "switch.ecn.enabled": (MARKED, "false"),
    "switch.ecn.kmin": (INCAST, "100KiB"),
    "switch.ecn.kmax": (MARKED, "600KiB"),
    "switch.ecn.pmax": (MARKED, 1),
    "switch.ecn.mark_at": (MARKED, "enqueue"),
    "switch.ets.shares": (CLASSES, "[0, 0, 0, 90, 0, 10, 0, 0]"),
    "switch.ets.strict": (CLASSES, 5),
    "switch.ets.caps": (CLASSES, "none,none,none,100Gbps,none,none,none,none"),
    "switch.ets.quantum": (UNEQUAL, "4MiB"),
    "switch.ets.cap_burst": ('switch.ets.caps = "none,none,none,100Gbps,none,none,none,none"\n'
                             + STAR + flow(count=1, start="100us"), "1MiB"),
    "switch.qcn.set_point": (QCN, "100KiB"),
    "switch.qcn.weight": (QCN, 8),
    "switch.qcn.sample_bytes": (QCN, "20KiB"),
}
