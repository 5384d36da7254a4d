"""For each key of TCP, a scenario in which changing it changes a result."""

from application_parameter_cases import GOAL, JOB, STORAGE
from scenario_text import flow, flow_list, poisson, trace

ONE = flow(transport="tcp", count=1)
FOUR = flow(transport="tcp", count=4, qps=4, threads=4)
FREE = "host.tcp.cost_scale = 0\n"
LOSSY = "link.loss = 0.05\n" + FOUR
CUT_OFF = "link.loss = 1\n" + ONE
UNSTEERED = "host.tcp.flow_steering = false\n" + FOUR
KINDS = {"TRACE": trace(), "FLOW-LIST": flow_list(), "POISSON": poisson(count=30),
         "COLLECTIVE": JOB.split("[[fault]]")[0], "GRAPH": GOAL.split("[[fault]]")[0]}
OVER_TCP = {kind: text.replace("timeout = 3\n", "") + 'transport = "tcp"\n'
            for kind, text in KINDS.items()}

TCP_CASES = {
    "host.cpu.cores": (FOUR, 1),
    **{f"host.tcp.{key}": (ONE, value) for key, value in {
        "mtu": 1500, "initial_window": 1, "send_buffer": "32KiB", "receive_buffer": "32KiB",
        "tso": "false", "gro": "false", "batch": "16KiB", "flow_steering": "false",
        "interrupt_interval": "100us", "cost_scale": 2, "interrupt_latency": "1us",
        **{f"{step}_cost": "5us"
           for step in ("system_call", "send", "receive", "transmit", "packet", "interrupt")},
        "send_copy_rate": "10Gbps", "receive_copy_rate": "10Gbps",
    }.items()},
    "host.tcp.congestion_control": (LOSSY, "cubic"),
    "host.tcp.rack": (LOSSY, "false"),
    "host.tcp.probe_slack": (LOSSY, "1us"),
    "host.tcp.min_rto": (CUT_OFF, "1ms"),
    "host.tcp.retries": (CUT_OFF, 1),
    "host.tcp.delayed_ack": (flow(transport="tcp", count=40, size=100, depth=1), "0us"),
    "host.tcp.transmit_queue": (FREE + ONE, "16KiB"),
    "host.tcp.interrupt_frames": ('host.tcp.interrupt_interval = "100us"\n' + ONE, 1),
    "host.tcp.rss_queues": (UNSTEERED, 1),
    "host.tcp.far_core_factor": (UNSTEERED, 3),
    **{f"workload.{kind}.transport": (text, "tcp")
       for kind, text in {**KINDS, "NVMEOF": STORAGE}.items()},
    **{f"workload.{kind}.handshake": (text, "true") for kind, text in OVER_TCP.items()},
    **{f"workload.{kind}.threads": (OVER_TCP[kind], 1) for kind in ("COLLECTIVE", "GRAPH")},
}
