#include "testbench/system/bottleneck/control_limits.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <boost/algorithm/string/case_conv.hpp>

#include "models/fabric/fabric.hpp"
#include "nim/sim/quantity_text.hpp"
#include "testbench/system/bottleneck/failure_limits.hpp"
#include "testbench/system/bottleneck/recovery_limits.hpp"

namespace nim::system::bottleneck {
namespace {

using rdma::cc::Algorithm;

/// HPCC and TIMELY heed no marks, so theirs is the busiest port of a switch.
std::optional<std::size_t> congested_link(Algorithm algorithm, const Survey& survey,
                                          const PathLimits& path) {
  const bool by_load = algorithm == Algorithm::hpcc || algorithm == Algorithm::timely;
  const auto signs = [&](std::size_t link) -> std::uint64_t {
    const LinkReading& seen = survey.link(link);
    if (!survey.bench.directions()[link].from_switch) {
      return 0;
    }
    return by_load ? seen.busy.value : seen.marks + seen.trims;
  };
  const auto most = std::ranges::max_element(path.way(), {}, signs);
  return most != path.way().end() && signs(*most) > 0 ? std::optional(*most) : std::nullopt;
}

std::vector<Key> keys_of_algorithm(const Survey& survey, std::uint32_t sender) {
  const rdma::cc::Config& config = survey.bench.scenario().nodes[sender].nim.cc;
  const Rate line_rate = survey.bench.scenario().link_of(sender).rate;
  const auto key = [&](const std::string& name, std::string present = "") {
    Key found = survey.keys.keys({"nim.cc." + name}, sender)[0];
    found.present = std::move(present);
    return found;
  };
  switch (config.own_algorithm ? Algorithm::none : config.algorithm) {
    case Algorithm::dcqcn:
      return {key("dcqcn.increase_period", to_text(config.dcqcn.time_between_increases()))};
    case Algorithm::qcn:
      return {key("qcn.increase_period")};
    case Algorithm::hpcc: {
      std::vector keys{key("hpcc.additive_step", to_text(config.hpcc.step_for(line_rate)))};
      if (config.hpcc.eta < 1) {
        keys.insert(keys.begin(), survey.keys.set_to("nim.cc.hpcc.eta", "1", sender));
      }
      return keys;
    }
    case Algorithm::timely:
      return {
          key("timely.additive_step", to_text(config.timely.step_for(line_rate))),
          survey.keys.set_to("nim.cc.timely.beta", fmt::to_string(config.timely.beta / 2), sender)};
    case Algorithm::nscc:
      return {key("nscc.max_window")};
    case Algorithm::none:
      break;
  }
  return {};
}

std::vector<Key> keys_at_the_queue(Algorithm algorithm, const Survey& survey, fabric::Place place) {
  if (algorithm == Algorithm::hpcc || algorithm == Algorithm::timely) {
    return {};
  }
  const fabric::Plan& plan = survey.bench.fabric()->plan();
  const fabric::PortPlan& port = plan.port_at(place);
  const bool is_qcn = algorithm == Algorithm::qcn;
  Key key = survey.keys.keys({is_qcn ? "switch.qcn.set_point" : "switch.ecn.kmin"})[0];
  key.present =
      to_text(is_qcn ? plan.config.qcn.set_point_for(port.link.rate) : plan.ecn_at(port).kmin);
  return {key};
}

/// A window is sized by these, so one that is set too short leaves an idle path unfilled.
std::vector<Key> keys_for_estimates(const Survey& survey, std::uint32_t sender) {
  const rdma::cc::Config& config = survey.bench.scenario().nodes[sender].nim.cc;
  std::vector<Key> keys;
  if (config.base_rtt) {
    keys.push_back(survey.keys.set_to("nim.cc.base_rtt", "auto", sender));
  }
  if (config.fetch_delay) {
    keys.push_back(survey.keys.set_to("nim.cc.fetch_delay", "auto", sender));
  }
  return keys;
}

}  // namespace

void describe_congestion_control(Limit& control, rdma::QpWait wait, const Survey& survey,
                                 const PathLimits& path) {
  const std::uint32_t sender = node_with_most(survey, wait);
  const rdma::cc::Config& config = survey.bench.scenario().nodes[sender].nim.cc;
  const bool is_window = wait == rdma::QpWait::window;
  const auto add_keys = [&control](const std::vector<Key>& keys, bool go_first = false) {
    control.keys.insert(go_first ? control.keys.begin() : control.keys.end(), keys.begin(),
                        keys.end());
  };
  control.words = config.own_algorithm
                      ? "the own algorithm"
                      : boost::to_upper_copy(std::string(name_of(config.algorithm)));
  control.words += is_window ? "'s window" : "'s rate, cut for congestion";
  control.keys = keys_of_algorithm(survey, sender);
  const std::optional<std::size_t> link = congested_link(config.algorithm, survey, path);
  if (const auto place = link ? survey.bench.directions()[*link].from_switch : std::nullopt;
      link && place) {
    control.place = path.place_of(*link);
    control.words += fmt::format("{} on the port to {}", is_window ? ", for the load" : "",
                                 path.far_end_of(*link));
    // Once it has been cut, NSCC's largest window matters little.
    add_keys(keys_at_the_queue(config.algorithm, survey, *place),
             config.algorithm == Algorithm::nscc);
  } else if (const auto node = node_that_counts(survey, NodeReading::Count::marks)) {
    control.place = {fmt::format("node {}", *node), "buffer"};
    control.words += is_window ? ", for the marks in its buffer" : " in its buffer";
    add_keys(survey.keys.keys({"nim.ecn.kmax"}, node));
  }
  if (is_window) {
    add_keys(keys_for_estimates(survey, sender), true);
  }
  add_keys(survey.keys.keys({"nim.cc.algorithm"}, sender));
  if (link) {
    // Flows that collide while other paths lie idle need not be slowed at all.
    const std::vector<Key> to_spread = path.keys_to_spread(*link);
    add_keys(to_spread, !to_spread.empty() && to_spread[0].name == "topology.routing");
    blame_for_load(control, survey, *link);
  }
}

}  // namespace nim::system::bottleneck
