"""For each key of HPCC, TIMELY and NSCC, a scenario in which changing it changes a result."""

from scenario_text import flow

STAR = 'sim.payload = "virtual"\ntopology = {kind = "star", nodes = 4}\n'
INCAST = STAR + flow(from_="1-2", to=0, count=1) + flow("g", from_=3, to=0, count=3)
HPCC, TIMELY, NSCC = (f'nim.cc.algorithm = "{name}"\n' + INCAST
                      for name in ("hpcc", "timely", "nscc"))
EAGER_TIMELY = 'nim.cc.timely.t_low = "5us"\n' + TIMELY

CONGESTION_CASES = {
    "nim.cc.sample_cycles": (HPCC, 1000),
    "nim.cc.hpcc.eta": (HPCC, 0.5),
    "nim.cc.hpcc.max_stage": (HPCC, 0),
    "nim.cc.hpcc.additive_step": (HPCC, "10G"),
    "nim.cc.hpcc.min_rate": (HPCC, "300G"),
    "nim.cc.timely.t_low": (TIMELY, "5us"),
    "nim.cc.timely.t_high": (EAGER_TIMELY, "5us"),
    "nim.cc.timely.min_rtt": (EAGER_TIMELY, "200us"),
    "nim.cc.timely.beta": (EAGER_TIMELY, 0.1),
    "nim.cc.timely.additive_step": (EAGER_TIMELY, "50G"),
    "nim.cc.timely.min_rate": (EAGER_TIMELY, "390G"),
    "nim.cc.nscc.target_delay": (NSCC, "500ns"),
    "nim.cc.nscc.max_window": (NSCC, 0.25),
}
