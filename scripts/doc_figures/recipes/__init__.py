"""The recipes, in a module for each subject."""

from . import (  # noqa: F401
    applications, bottleneck, congestion, controls, datasheet, fabric, host_costs, machine, nccl,
    peers, power, reorder, replay, samples, selective, studies, tcp_hosts, tcp_ns3,
    validation,
)
